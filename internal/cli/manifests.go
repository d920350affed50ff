package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/strata/strata/internal/cluster/manifests"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/server"
)

// allGroups is the value of --adopt without one.
const allGroups = "*"

func newManifestsCommand(catalog *kind.Catalog) *cobra.Command {
	var o manifests.Options
	var api *apiFlag
	cmd := &cobra.Command{
		Use:   "manifests --image IMAGE",
		Short: "Print everything that a cluster needs to run this server",
		Long: `Print everything that a cluster needs to run this server, for kubectl apply.

The text is the same each time and holds no private key. Without --etcd-servers
it includes an etcd of three members and a daily snapshot, on persistent volumes.
With --webhook it installs the webhook for the cluster's own CRDs instead, which
has no etcd. It needs Kubernetes 1.30 or later.

Give the same flags at each upgrade. The cluster refuses manifests that lack one
on which the API or its data depends, and names it.`,
		Example: examples(catalog, `
			# Install or upgrade
			{name} manifests --image example.com/{name}:v1 | kubectl apply -f -

			# Serve your own CRD files, which it ships in ConfigMaps
			{name} manifests --image example.com/{name}:v1 --api config/crd/ | kubectl apply -f -

			# Write a Helm chart, here as a subchart of your own
			{name} manifests --image example.com/{name}:v1 --api config/crd/ --chart chart/charts/{name}

			# Keep your CRDs, and install the webhook beside them
			{name} manifests --image example.com/{name}:v1 --api config/crd/ --webhook | kubectl apply -f -

			# Use your own etcd, and stop serving a version
			{name} manifests --image example.com/{name}:v1 --etcd-servers https://etcd.example.com:2379 --etcd-tls-secret etcd-client --serve-arg=--runtime-config={group}/{oldest}=false

			# Uninstall, and keep the data for the next installation
			{name} manifests --image example.com/{name}:v1 | kubectl delete -l '!strata.dev/keep' -f -`),
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if len(o.EtcdServers) > 0 && !cmd.Flags().Changed("snapshot-every") {
				o.SnapshotEvery = 0
			}
			readCatalog := api.catalog
			if o.Webhook {
				readCatalog = api.crdCatalog
				if !cmd.Flags().Changed("namespace") {
					o.Namespace = manifests.DefaultWebhookNamespace(catalog.Name)
				}
			}
			if err := cmp.Or(checkWebhookFlags(cmd.Flags(), o), o.Validate(), checkEachHasEffect(cmd.Flags(), o)); err != nil {
				return usageError{err}
			}
			// Kinds from files get no rights unless asked for, as with a CRD.
			if !cmd.Flags().Changed("user-roles") {
				o.UserRoles = !api.given()
			}
			catalog, err := readCatalog()
			if err != nil {
				return err
			}
			if slices.Contains(o.Adopt, allGroups) {
				o.Adopt = catalog.Groups()
			}
			for _, group := range o.Adopt {
				if err := checkGroup(catalog, group); err != nil {
					return err
				}
			}
			if err := checkServeArgs(catalog, o); err != nil {
				return usageErrorf("--serve-arg would keep the server from starting: %w", err)
			}
			if o.ChartDir != "" {
				if cmd.Flags().Changed("namespace") {
					note(cmd, "A chart installs into the namespace of its release: give --namespace to helm.")
				}
				return manifests.WriteChart(o.ChartDir, catalog, o)
			}
			for _, resource := range manifests.TooLargeToApply(catalog) {
				note(cmd, "The definition of %s is too large for the annotation of kubectl apply: add --server-side to it.", resource)
			}
			return manifests.Write(cmd.OutOrStdout(), catalog, o)
		},
	}
	api = addAPIFlag(cmd, catalog)
	fs := cmd.Flags()
	fs.StringVar(&o.Image, "image", "", "The image that has this binary on its PATH. Required.")
	fs.StringVarP(&o.Namespace, "namespace", "n", catalog.Name+"-system", "The namespace to create and run in. With --webhook the default is "+manifests.DefaultWebhookNamespace(catalog.Name)+".")
	fs.BoolVar(&o.Webhook, "webhook", false, "Install the webhook, which serves conversion and admission for the cluster's own CRDs, in place of the server.")
	fs.StringSliceVar(&o.EtcdServers, "etcd-servers", nil, "The URLs of an etcd cluster to use in place of the bundled one, separated by commas.")
	fs.StringVar(&o.ChartDir, "chart", "", "Write a Helm chart to this `DIR` in place of printing the manifests.")
	fs.IntVar(&o.EtcdReplicas, "etcd-replicas", 3, "The number of the bundled etcd's members: 3, or 1 for a trial.")
	fs.StringVar(&o.DataQuota, "data-quota", "", "The `SIZE` that the bundled etcd's database may reach, up to 8Gi. It keeps the last that it was given, or else 2Gi.")
	fs.StringVar(&o.DataSize, "data-size", manifests.DefaultDataSize, "The `SIZE` of each member's volume.")
	fs.StringVar(&o.StorageClass, "storage-class", "", "The StorageClass `NAME` of every volume, if not the cluster's default.")
	fs.BoolVar(&o.UserRoles, "user-roles", false, "Add the kinds of --api to the cluster's roles view, edit and admin.")
	fs.StringSliceVar(&o.Unset, "unset", nil, "A `SETTING` of the installation that this upgrade drops on purpose, such as encryption-secret. Repeatable.")
	fs.BoolVar(&o.OpenShift, "openshift", false, "Leave out runAsUser, runAsGroup and fsGroup, which OpenShift assigns itself.")
	fs.StringVar(&o.EtcdTLSSecret, "etcd-tls-secret", "", "A Secret in the namespace with ca.crt, tls.crt and tls.key for --etcd-servers.")
	fs.StringVar(&o.EncryptionSecret, "encryption-secret", "", "A Secret in the namespace with an EncryptionConfiguration as config.yaml.")
	fs.DurationVar(&o.SnapshotEvery, "snapshot-every", manifests.DefaultSnapshotEvery, "How often a snapshot is saved to a volume, or 0 for never. With --etcd-servers the default is 0.")
	fs.IntVar(&o.SnapshotKeep, "snapshot-keep", manifests.DefaultSnapshotKeep, "How many of those snapshots stay.")
	fs.StringVar(&o.SnapshotSize, "snapshot-size", manifests.DefaultSnapshotSize, "The size of their volume, which must hold one more than stay.")
	fs.StringArrayVar(&o.ServeArgs, "serve-arg", nil, "One more flag for the serve command, as --NAME=VALUE. Repeatable.")
	fs.StringSliceVar(&o.Adopt, "adopt", nil, "Let the adopt command run in the servers' pods: for every group that they have, or as --adopt=`GROUP` for one.")
	fs.Lookup("adopt").NoOptDefVal = allGroups
	_ = cmd.MarkFlagRequired("image")
	_ = cmd.MarkFlagDirname("chart")
	return cmd
}

// checkWebhookFlags refuses, with --webhook, a flag that is for the server.
func checkWebhookFlags(fs *pflag.FlagSet, o manifests.Options) (err error) {
	fs.Visit(func(flag *pflag.Flag) {
		if o.Webhook && !slices.Contains([]string{"webhook", "image", "api", "namespace", "chart", "openshift"}, flag.Name) {
			err = fmt.Errorf("--%s is for the server, and has no effect with --webhook: give only one of them", flag.Name)
		}
	})
	return err
}

// checkEachHasEffect refuses a flag for something that the other flags leave out.
func checkEachHasEffect(fs *pflag.FlagSet, o manifests.Options) error {
	ownEtcd, noSnapshots := len(o.EtcdServers) > 0, o.SnapshotEvery == 0
	for _, flag := range []string{"etcd-replicas", "data-quota", "data-size"} {
		if ownEtcd && fs.Changed(flag) {
			return fmt.Errorf("--%s is for the bundled etcd, which --etcd-servers replaces: give only one of them", flag)
		}
	}
	switch {
	case noSnapshots && (fs.Changed("snapshot-keep") || fs.Changed("snapshot-size")):
		return errors.New("--snapshot-keep and --snapshot-size have no effect without --snapshot-every")
	case ownEtcd && noSnapshots && o.StorageClass != "":
		return errors.New("--storage-class has no effect: with --etcd-servers and without --snapshot-every there is no volume")
	case fs.Changed("chart") && o.ChartDir == "":
		return errors.New("--chart needs the folder to write")
	}
	return nil
}

// checkServeArgs finds here the mistakes that would otherwise show as a pod that crashes.
func checkServeArgs(catalog *kind.Catalog, o manifests.Options) error {
	if o.Webhook {
		return nil
	}
	options := server.NewOptions(catalog.Name)
	fs := pflag.NewFlagSet("serve", pflag.ContinueOnError)
	fs.SetOutput(io.Discard)
	for _, group := range options.Flags().FlagSets {
		fs.AddFlagSet(group)
	}
	// One at a time, so that a flag without its value cannot swallow the next.
	for _, arg := range manifests.ServeArgs(catalog, o) {
		if err := fs.Parse([]string{arg}); err != nil {
			return err
		}
	}
	return options.Complete(catalog)
}
