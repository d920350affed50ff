package cli

import (
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/ops/snapshot"
)

func newCopySnapshotCommand(catalog *kind.Catalog) *cobra.Command {
	return &cobra.Command{
		Use:   "copy-snapshot FILE",
		Short: "Check a saved snapshot, and write it to standard output",
		Long: `Check a saved snapshot, and write it to standard output. This takes a scheduled
snapshot out of its pod, whose image lacks the tar that kubectl cp needs.`,
		Example: examples(catalog, `
			kubectl exec -n {name}-system deploy/{name}-snapshots -- {name} storage copy-snapshot /snapshots/latest.db > backup.db`),
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if isTerminal(cmd.OutOrStdout()) {
				return usageErrorf("a snapshot is binary, and standard output is a terminal: redirect it to a file, and run kubectl exec without -t")
			}
			checked, err := snapshot.Open(args[0])
			if err != nil {
				return err
			}
			checked.Close()
			file, err := os.Open(args[0])
			if err != nil {
				return err
			}
			defer func() { _ = file.Close() }()
			_, err = io.Copy(cmd.OutOrStdout(), file)
			return err
		},
	}
}
