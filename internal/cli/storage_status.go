package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/liveservers"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/ops/status"
)

func newStatusCommand(catalog *kind.Catalog) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Count what etcd holds, and say which versions can be retired",
		Long: `Read every stored object, and count them by version, field manager and
encryption key. List the live servers, and say which versions can be retired or
what to run next. Exits 1 if any value is unreadable.

With --api it reads the objects with those files in place of the servers' own,
and names each object and path that they would show otherwise. It then also exits
1 if they would hide or replace a value, or if their rules disagree with one.`,
		Example: examples(catalog, `
			{name} storage status
			{name} storage status --etcd-servers http://127.0.0.1:2379 -o json
			{name} storage status --snapshot backup.db

			# Before a rollout: what would these files change?
			{name} storage status --api config/crd/`),
		Args: cobra.NoArgs,
	}
	flags := addStorageFlags(cmd, catalog).withSnapshot()
	format := addOutputFlag(cmd, "text", "json")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return flags.withStore(func(ctx context.Context, store etcd.Store, servers *liveservers.Registry) error {
			if err := flags.checkHeld(ctx, store, store.Catalog.Kinds...); err != nil {
				return err
			}
			report, err := status.Read(ctx, store, servers)
			if err != nil {
				return err
			}
			needsAttention := false
			if flags.api.given() {
				if needsAttention, err = report.CompareWithRecorded(ctx); err != nil {
					return err
				}
			}
			return format.print(cmd.OutOrStdout(), report, report.Unreadable() || needsAttention)
		})
	}
	return cmd
}
