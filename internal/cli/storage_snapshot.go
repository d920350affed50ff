package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/strata/strata/internal/cluster/manifests"
	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/layout"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/ops/snapshot"
	"github.com/strata/strata/internal/support/logging"
	"github.com/strata/strata/internal/support/printable"
)

func newSnapshotCommand(catalog *kind.Catalog) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "snapshot FILE",
		Short: "Save a snapshot of this API's objects",
		Long: `Save a snapshot, with mode 0600. FILE may be - for standard output. It holds
neither the data folder's CA nor any encryption key.

Of an etcd that this API has to itself, it is a standard etcd snapshot. Of one that
others share, or whose objects are encrypted, it holds only this API's present objects
and records, and etcdutl refuses it. So does the one file that it saves of several etcds.
The commands recover and restore take both forms.

With --every, FILE is a folder, and the command goes on saving snapshots to it.`,
		Example: examples(catalog, `
			{name} storage snapshot backup.db

			# Four a day, for a week
			{name} storage snapshot backups/ --every 6h --keep 28

			# All of a shared etcd, for etcdutl
			{name} storage snapshot etcd.db --whole-etcd --etcd-servers https://etcd:2379

			# From a cluster
			kubectl exec -n {name}-system deploy/{name} -- {name} storage snapshot - > backup.db`),
		Args: cobra.ExactArgs(1),
	}
	flags := addStorageFlags(cmd, catalog)
	force := cmd.Flags().Bool("force", false, "Save even a store that the servers refuse, as it is not the one that their cluster knows.")
	every := cmd.Flags().Duration("every", 0, "Keep running, and save a snapshot to the folder at this interval. "+snapshot.Latest+" links to the newest.")
	keep := cmd.Flags().Int("keep", manifests.DefaultSnapshotKeep, "With --every: how many snapshots stay.")
	wholeEtcd := cmd.Flags().Bool("whole-etcd", false, "Save a standard etcd snapshot even if it holds the keys of others, such as a cluster's Secrets.")
	origin := func(clients etcd.Clients) snapshot.Origin {
		o := snapshot.Origin{Clients: clients, Force: *force, Prefix: layout.Prefix(flags.prefix), WholeEtcd: *wholeEtcd}
		for _, k := range slices.Concat(catalog.Kinds, cmp.Or(flags.fromFiles, catalog).Kinds) {
			o.Resources = append(o.Resources, k.GroupResource())
		}
		o.OnExtract = func(reason string, resources []schema.GroupResource) {
			var names []string
			for _, resource := range resources {
				names = append(names, printable.String(resource.String()))
			}
			note(cmd, "This snapshot holds only the records and objects of %s, as %s.", strings.Join(names, ", "), reason)
		}
		return o
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		path, out := args[0], cmd.OutOrStdout()
		if flags.given("every") || flags.given("keep") {
			if *every < time.Second || *keep < 1 || path == "-" || *force {
				return usageErrorf("a schedule needs a folder, --every of 1s or more and --keep of 1 or more, and takes no --force")
			}
			// A data folder that this command had opened would stay closed to its server.
			if err := flags.complete(); err != nil {
				return err
			} else if !flags.given("etcd-servers") {
				return usageErrorf("--every needs --etcd-servers: for a data folder, run this command from cron without it")
			}
			return flags.withEtcd(func(ctx context.Context, clients etcd.Clients) error {
				return snapshot.Schedule{Origin: origin(clients), Dir: path, Every: *every, Keep: *keep, Log: logging.New(cmd.ErrOrStderr())}.Run(ctx)
			})
		}
		if path == "-" && isTerminal(out) {
			return usageErrorf("a snapshot is binary, and standard output is a terminal: redirect it to a file, and run kubectl exec without -t")
		}
		return flags.withEtcd(func(ctx context.Context, clients etcd.Clients) error {
			if path == "-" {
				_, err := origin(clients).Stream(ctx, out)
				return err
			}
			size, err := origin(clients).Save(ctx, path)
			if err == nil {
				_, err = fmt.Fprintf(out, "Saved %d bytes to %s\n", size, printable.Word(path))
			}
			return err
		})
	}
	return cmd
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
