package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/storage"
	"github.com/strata/strata/internal/storage/identity"
	"github.com/strata/strata/internal/storage/layout"
	"github.com/strata/strata/internal/storage/snapshot"
	"github.com/strata/strata/internal/support/printable"
)

func newSnapshotCommand(catalog *kind.Catalog) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "snapshot FILE",
		Short: "Save a snapshot of the whole etcd",
		Long: `Save a standard snapshot of the whole etcd, with mode 0600. FILE may be - for
standard output. It holds neither the data folder's CA nor any encryption key.`,
		Example: examples(catalog, `
			{name} storage snapshot backup.db

			# From a cluster
			kubectl exec -n {name}-system deploy/{name} -- {name} storage snapshot - > backup.db`),
		Args: cobra.ExactArgs(1),
	}
	flags := addStorageFlags(cmd, catalog)
	force := cmd.Flags().Bool("force", false, "Save even a store that the servers refuse, as it is not the one that their cluster knows.")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		path, out := args[0], cmd.OutOrStdout()
		if path == "-" && isTerminal(out) {
			return usageErrorf("a snapshot is binary, and standard output is a terminal: redirect it to a file, and run kubectl exec without -t")
		}
		return flags.withEtcd(func(ctx context.Context, client *clientv3.Client) error {
			if !*force {
				if err := checkNotLost(ctx, client, layout.Prefix(flags.prefix)); err != nil {
					return err
				}
			}
			if path == "-" {
				_, err := snapshot.Stream(ctx, client, out)
				return err
			}
			size, err := snapshot.Save(ctx, client, path)
			if err == nil {
				_, err = fmt.Fprintf(out, "Saved %d bytes to %s\n", size, printable.Word(path))
			}
			return err
		})
	}
	return cmd
}

// checkNotLost keeps a scheduled snapshot of a lost volume from taking the place of the last good one.
func checkNotLost(ctx context.Context, client *clientv3.Client, prefix layout.Prefix) error {
	group, err := identity.Lost(ctx, storage.EtcdSource(client), prefix)
	if group != "" {
		return fmt.Errorf("nothing was saved: the servers of %s refuse this store, as their cluster knows another. Keep the earlier snapshots and recover from one, or add --force", printable.String(group))
	}
	// Whoever may take a snapshot may read too, and the snapshot's own error is the clearer one.
	if errors.Is(err, rpctypes.ErrPermissionDenied) {
		return nil
	}
	return err
}

func newRestoreCommand(catalog *kind.Catalog) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FILE --data-dir NEW",
		Short: "Make a standalone data folder from a snapshot",
		Long: `Make a standalone data folder from a snapshot. It never overwrites a database.
FILE may be - for standard input.

The revision is raised past all earlier ones and marked compacted, so watches from
before end with 410 and their clients list again. etcd's own logins are switched off.`,
		Example: examples(catalog, `
			{name} storage restore backup.db --data-dir restored
			{name} serve --data-dir restored`),
		Args: cobra.ExactArgs(1),
	}
	dir := cmd.Flags().String("data-dir", "", "The data folder to make. It must not hold a database.")
	_ = cmd.MarkFlagDirname("data-dir")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *dir == "" {
			return usageErrorf("give --data-dir a new folder to restore into")
		}
		var err error
		if args[0] == "-" {
			err = snapshot.RestoreStream(cmd.Context(), readStdin(cmd), *dir)
		} else {
			err = snapshot.Restore(cmd.Context(), args[0], *dir)
		}
		if err != nil {
			return err
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "Restored. Start it with: %s serve --data-dir %s\n", catalog.Name, printable.Word(*dir))
		return err
	}
	return cmd
}
