package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/support/buildinfo"
)

func newVersionCommand(catalog *kind.Catalog) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print the version of this build",
		Example: examples(catalog, `
			{name} version
			{name} version -o json`),
		Args: cobra.NoArgs,
	}
	format := addOutputFlag(cmd, "text", "json")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		build := buildinfo.Read()
		if format.String() == "json" {
			return printJSON(cmd.OutOrStdout(), build)
		}
		_, err := fmt.Fprintf(cmd.OutOrStdout(), "%s %s (Kubernetes libraries %s, %s, %s)\n",
			catalog.Name, build.Version, build.Kubernetes, build.GoVersion, build.Platform)
		return err
	}
	return cmd
}
