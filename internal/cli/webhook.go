package cli

import (
	"github.com/spf13/cobra"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/server/webhookserver"
)

func newWebhookCommand(catalog *kind.Catalog) *cobra.Command {
	options := webhookserver.NewOptions()
	var api *apiFlag
	cmd := &cobra.Command{
		Use:   "webhook",
		Short: "Serve conversion and admission for a cluster's own CRDs",
		Long: `Serve conversion and admission for a cluster's own CRDs, until SIGINT or SIGTERM.

The objects stay in the cluster, so it needs no etcd. With --service it keeps its
own certificate, each CRD's spec.conversion and its webhook configurations.
Without --service it changes nothing in the cluster. With no cluster at all it
takes the files to be the live CRDs, and does not check writes to /scale.`,
		Example: examples(catalog, `
			# Install it in a cluster
			{name} manifests --webhook --image example.com/{name}:v1 --api config/crd/ | kubectl apply -f -

			# Run it behind a Service that leads to this machine
			{name} webhook --api config/crd/ --kubeconfig ~/.kube/config --service default/{name}-webhook:8443 --bind-address 0.0.0.0

			# Answer reviews with a certificate of your own, and register nothing
			{name} webhook --api config/crd/ --tls-cert-file tls.crt --tls-private-key-file tls.key`),
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := options.Validate(); err != nil {
				return usageError{err}
			}
			served, err := api.crdCatalog()
			if err != nil {
				return err
			}
			return webhookserver.Run(cmd.Context(), options, served, cmd.ErrOrStderr())
		},
	}
	groups := options.Flags()
	api = addAPIFlagTo(groups.FlagSet("API"), cmd, catalog)
	addFlagGroups(cmd, groups)
	return cmd
}

// crdCatalog is catalog for the webhook, which serves only kinds that have a CRD.
func (f *apiFlag) crdCatalog() (*kind.Catalog, error) {
	catalog, err := f.catalog()
	if err != nil {
		return nil, err
	}
	for _, k := range catalog.Kinds {
		if k.CRD == nil {
			return nil, usageErrorf("the webhook serves CRDs, and %s is built from Go types: give the CRDs and their Conversions with --api", k.GroupResource())
		}
	}
	return catalog, nil
}
