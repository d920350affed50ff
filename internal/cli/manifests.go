package cli

import (
	"io"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/strata/strata/internal/cluster/manifests"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/server"
	"github.com/strata/strata/internal/storage/snapshot"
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
it includes an etcd of one member, or of three, on persistent volumes. It needs
Kubernetes 1.29 or later.`,
		Example: examples(catalog, `
			# Install or upgrade
			{name} manifests --image example.com/{name}:v1 | kubectl apply -f -

			# Serve your own CRD files, which it ships in ConfigMaps
			{name} manifests --image example.com/{name}:v1 --api config/crd/ | kubectl apply -f -

			# Stay up while any one pod or volume is lost
			{name} manifests --image example.com/{name}:v1 --etcd-replicas 3 | kubectl apply -f -

			# Use your own etcd, and stop serving a version
			{name} manifests --image example.com/{name}:v1 --etcd-servers https://etcd.example.com:2379 --etcd-tls-secret etcd-client --serve-arg=--runtime-config={group}/{oldest}=false

			# Uninstall, which also deletes the namespace and the bundled etcd's data
			{name} manifests --image example.com/{name}:v1 | kubectl delete -f -`),
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := o.Validate(); err != nil {
				return usageError{err}
			}
			if o.SnapshotEvery == 0 && (cmd.Flags().Changed("snapshot-keep") || cmd.Flags().Changed("snapshot-size")) {
				return usageErrorf("--snapshot-keep and --snapshot-size have no effect without --snapshot-every")
			}
			catalog, err := api.catalog()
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
			for _, resource := range manifests.TooLargeToApply(catalog) {
				note(cmd, "The definition of %s is too large for the annotation of kubectl apply: add --server-side to it.", resource)
			}
			return manifests.Write(cmd.OutOrStdout(), catalog, o)
		},
	}
	api = addAPIFlag(cmd, catalog)
	fs := cmd.Flags()
	fs.StringVar(&o.Image, "image", "", "The image that has this binary on its PATH. Required.")
	fs.StringVarP(&o.Namespace, "namespace", "n", catalog.Name+"-system", "The namespace to create and run in.")
	fs.StringSliceVar(&o.EtcdServers, "etcd-servers", nil, "The URLs of an etcd cluster to use in place of the bundled one, separated by commas.")
	fs.IntVar(&o.EtcdReplicas, "etcd-replicas", 1, "The number of the bundled etcd's members: 1 or 3.")
	fs.BoolVar(&o.OpenShift, "openshift", false, "Leave out runAsUser, runAsGroup and fsGroup, which OpenShift assigns itself.")
	fs.StringVar(&o.EtcdTLSSecret, "etcd-tls-secret", "", "A Secret in the namespace with ca.crt, tls.crt and tls.key for --etcd-servers.")
	fs.StringVar(&o.EncryptionSecret, "encryption-secret", "", "A Secret in the namespace with an EncryptionConfiguration as config.yaml.")
	fs.DurationVar(&o.SnapshotEvery, "snapshot-every", 0, "Add a pod that saves a snapshot to a volume at this interval, such as 6h.")
	fs.IntVar(&o.SnapshotKeep, "snapshot-keep", snapshot.DefaultKeep, "How many of those snapshots stay.")
	fs.StringVar(&o.SnapshotSize, "snapshot-size", "16Gi", "The size of their volume, which must hold one more than stay.")
	fs.StringArrayVar(&o.ServeArgs, "serve-arg", nil, "One more flag for the serve command, as --NAME=VALUE. Repeatable.")
	fs.StringSliceVar(&o.Adopt, "adopt", nil, "Let the adopt command run in the servers' pods: for every group that they have, or as --adopt=`GROUP` for one.")
	fs.Lookup("adopt").NoOptDefVal = allGroups
	_ = cmd.MarkFlagRequired("image")
	return cmd
}

// checkServeArgs finds here the mistakes that would otherwise show as a pod that crashes.
func checkServeArgs(catalog *kind.Catalog, o manifests.Options) error {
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
