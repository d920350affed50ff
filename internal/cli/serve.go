package cli

import (
	"github.com/spf13/cobra"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/server"
)

func newServeCommand(catalog *kind.Catalog) *cobra.Command {
	options := server.NewOptions(catalog.Name)
	var api *apiFlag
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the API server",
		Long: `Run the API server until SIGINT or SIGTERM.

With no flags it stands alone: it runs its own etcd and CA, and prints the line
that points kubectl at it. With --kubeconfig or --in-cluster it serves behind
that cluster.`,
		Example: examples(catalog, `
			# Stand alone, with all state in ./.{name}
			{name} serve

			# Serve the kinds of your own CRD files
			{name} serve --api config/crd/

			# Use an external etcd, and write objects at another version
			{name} serve --etcd-servers http://127.0.0.1:2379 --storage-version {plural}={oldest}

			# Stop serving a version
			{name} serve --runtime-config {group}/{oldest}=false`),
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			served, err := api.catalog()
			if err != nil {
				return err
			}
			if err := options.Complete(served); err != nil {
				return usageError{err}
			}
			return server.Run(cmd.Context(), options, cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	groups := options.Flags()
	api = addAPIFlagTo(groups.FlagSet("API"), cmd, catalog)
	addFlagGroups(cmd, groups)
	_ = cmd.MarkFlagDirname("data-dir")
	_ = cmd.RegisterFlagCompletionFunc("storage-version", api.complete(storageVersionChoices))
	_ = cmd.RegisterFlagCompletionFunc("runtime-config", api.complete(runtimeConfigChoices))
	return cmd
}

func storageVersionChoices(catalog *kind.Catalog) (choices []string) {
	for _, k := range catalog.Kinds {
		for _, version := range k.VersionNames() {
			choices = append(choices, catalog.ShortestName(k)+"="+version)
		}
	}
	return choices
}

func runtimeConfigChoices(catalog *kind.Catalog) (choices []string) {
	for _, group := range catalog.Groups() {
		for _, gv := range catalog.GroupVersions(group) {
			choices = append(choices, gv.String()+"=false")
		}
	}
	return choices
}
