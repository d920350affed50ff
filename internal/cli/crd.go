package cli

import (
	"github.com/spf13/cobra"

	"github.com/strata/strata/internal/cluster/crdobjects"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/ops/livecrd"
)

func newCRDCommand(catalog *kind.Catalog) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "crd",
		Short: "Count the objects of a cluster's CRDs, and retire their versions",
		Long: `Count the objects of a cluster's CRDs, and retire their versions.

These commands work through the Kubernetes API, on kinds that the cluster itself
serves. For the kinds that this program serves, use the storage commands.`,
		Example: examples(catalog, `
			{name} crd status
			{name} crd retire widgets.example.com v1alpha1 --api config/crd/`),
	}
	cmd.AddCommand(newCRDStatusCommand(catalog), newCRDRetireCommand(catalog))
	return cmd
}

// crdFlags are those that both crd commands have.
type crdFlags struct {
	kubeconfig *kubeconfigFlags
	api        *apiFlag
	format     *outputFormat
}

func addCRDFlags(cmd *cobra.Command, catalog *kind.Catalog, apiUsage string) crdFlags {
	f := crdFlags{kubeconfig: addKubeconfigFlags(cmd.Flags()), api: addAPIFlag(cmd, catalog), format: addOutputFlag(cmd, "text", "json")}
	cmd.Flags().Lookup("api").Usage = apiUsage + " Repeatable; give a `PATH` each time."
	return f
}

func (f crdFlags) connect(catalog *kind.Catalog, progress *progress) (livecrd.Cluster, error) {
	config, err := f.kubeconfig.config()
	if err != nil {
		return livecrd.Cluster{}, err
	}
	client, err := crdobjects.NewClient(config)
	return livecrd.Cluster{Client: client, Program: catalog.Name, Progress: progress.step}, err
}

// kindOf returns the catalog's kind for a CRD. It may be nil only without --api.
func (f crdFlags) kindOf(catalog *kind.Catalog, crd *crdobjects.CRD) (*kind.Kind, error) {
	for _, k := range catalog.Kinds {
		if k.GroupResource().String() == crd.Name {
			return k, nil
		}
	}
	if f.api.given() {
		return nil, usageErrorf("the files of --api lack the CRD %s", crd.Name)
	}
	return nil, nil
}
