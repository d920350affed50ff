package cli

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apiserver/pkg/storage/storagebackend"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/definitions"
	"github.com/strata/strata/internal/etcd/embedded"
	"github.com/strata/strata/internal/etcd/encryption"
	"github.com/strata/strata/internal/etcd/layout"
	"github.com/strata/strata/internal/etcd/liveservers"
	"github.com/strata/strata/internal/etcd/overrides"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/ops/snapshot"
)

func newStorageCommand(catalog *kind.Catalog) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "storage",
		Short: "See, migrate, repair and back up what etcd holds",
		Long: `See, migrate, repair and back up what etcd holds.

These commands go straight to etcd: to that of a data folder, whether its server
runs or not, or to --etcd-servers. They take the defaults of their etcd and
encryption flags from the environment, such as STRATA_ETCD_SERVERS. Servers
record their CRD files in etcd, so --api is needed only to try other files.`,
		Example: examples(catalog, `
			# Count the stored versions, and learn what to do next
			{name} storage status

			# Rewrite every object to the version that the servers write
			{name} storage migrate`),
	}
	cmd.AddCommand(
		newStatusCommand(catalog), newGetCommand(catalog), newMigrateCommand(catalog), newRetireCommand(catalog),
		newQuarantineCommand(catalog), newReleaseCommand(catalog), newDiscardCommand(catalog),
		newSnapshotCommand(catalog), newCopySnapshotCommand(catalog), newRestoreCommand(catalog), newRecoverCommand(catalog), newAcceptCommand(catalog),
	)
	return cmd
}

// storageFlags say where a storage command finds the data.
type storageFlags struct {
	cmd *cobra.Command
	api *apiFlag
	// fromFiles is nil without --api.
	fromFiles *kind.Catalog

	dataDir, snapshot string
	etcd              storagebackend.TransportConfig
	overrideEntries   []string
	overrides         overrides.Servers
	prefix            string
	encryption        string
}

// environmentFlags take their defaults from variables, which the shipped pod sets.
var environmentFlags = []string{"etcd-servers", overrides.FlagName, "etcd-prefix", "etcd-cafile", "etcd-certfile", "etcd-keyfile", "encryption-provider-config"}

func variableOf(flag string) string {
	return "STRATA_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

func addStorageFlags(cmd *cobra.Command, catalog *kind.Catalog) *storageFlags {
	f := &storageFlags{cmd: cmd, api: addAPIFlag(cmd, catalog)}
	fs := cmd.Flags()
	fs.StringVar(&f.dataDir, "data-dir", "."+catalog.Name, "The data folder of a standalone server, running or stopped.")
	fs.StringSliceVar(&f.etcd.ServerList, "etcd-servers", nil, "The URLs of an external etcd cluster, separated by commas.")
	fs.StringSliceVar(&f.overrideEntries, overrides.FlagName, nil, overrides.FlagUsage)
	fs.StringVar(&f.prefix, "etcd-prefix", layout.DefaultPrefix, "The prefix of all keys, as the server is given it.")
	fs.StringVar(&f.etcd.TrustedCAFile, "etcd-cafile", "", "The CA of etcd's certificate.")
	fs.StringVar(&f.etcd.CertFile, "etcd-certfile", "", "A client certificate for etcd.")
	fs.StringVar(&f.etcd.KeyFile, "etcd-keyfile", "", "The key of that certificate.")
	fs.StringVar(&f.encryption, "encryption-provider-config", "", "The server's EncryptionConfiguration file.")
	for _, name := range environmentFlags {
		fs.Lookup(name).Usage += " ($" + variableOf(name) + ")"
	}
	_ = cmd.MarkFlagDirname("data-dir")
	return f
}

// withSnapshot adds --snapshot, for a command that only reads.
func (f *storageFlags) withSnapshot() *storageFlags {
	f.cmd.Flags().StringVar(&f.snapshot, "snapshot", "", "An etcd snapshot file to read in place of a running etcd. It is not changed.")
	return f
}

func (f *storageFlags) given(name string) bool { return f.cmd.Flags().Changed(name) }

// complete checks the flags, and fills those not given from the environment.
func (f *storageFlags) complete() (err error) {
	local := f.given("data-dir") || f.given("snapshot")
	switch {
	case f.given("snapshot") && (f.given("data-dir") || f.given("etcd-servers") || f.given(overrides.FlagName)):
		return usageErrorf("--snapshot is read in place of a data folder or an etcd: give only one of them")
	case f.given("data-dir") && f.given("etcd-servers"):
		return usageErrorf("--data-dir and --etcd-servers each name an etcd: give only one, and --etcd-servers if the server has both")
	case f.dataDir == "" || (f.given("snapshot") && f.snapshot == ""):
		return usageErrorf("--data-dir and --snapshot cannot be empty")
	}
	for _, name := range environmentFlags {
		// A folder or file on the command line outranks the environment's etcd.
		reachesEtcd := name != "etcd-prefix" && strings.HasPrefix(name, "etcd-")
		if value := os.Getenv(variableOf(name)); value != "" && !f.given(name) && (!local || !reachesEtcd) {
			if err := f.cmd.Flags().Set(name, value); err != nil {
				return usageErrorf("%s: %w", variableOf(name), err)
			}
		}
	}
	if f.overrides, err = overrides.Parse(f.overrideEntries); err == nil && f.given("etcd-servers") {
		err = etcd.CheckServers("etcd-servers", f.etcd.ServerList)
	}
	if err != nil {
		return usageError{err}
	}
	if !f.given("etcd-servers") && len(f.overrides) == 0 && f.etcd.TrustedCAFile+f.etcd.CertFile+f.etcd.KeyFile != "" {
		return usageErrorf("the TLS flags of etcd have no effect without --etcd-servers")
	}
	return nil
}

// withEtcd runs use on the running etcds that the flags name, for a command that needs no kinds.
func (f *storageFlags) withEtcd(use func(context.Context, etcd.Clients) error) error {
	return f.withFlags(func(ctx context.Context) error {
		if !f.given("etcd-servers") {
			endpoint, detach, err := embedded.Attach(ctx, f.dataDir)
			if err != nil {
				return err
			}
			defer detach()
			f.etcd.ServerList = []string{endpoint}
		}
		clients, err := f.overrides.Dial(ctx, f.etcd, layout.Prefix(f.prefix), !f.given("etcd-servers"))
		if err != nil {
			return err
		}
		defer clients.Close()
		return use(ctx, clients)
	})
}

// withLive runs use on the store in those etcds, unless the flags lead a resource to the wrong one. Look for kinds in its catalog.
func (f *storageFlags) withLive(use func(context.Context, etcd.Live) error) error {
	return f.withEtcd(func(ctx context.Context, clients etcd.Clients) error {
		live, err := f.openLive(ctx, clients)
		if err == nil {
			err = overrides.CheckAll(ctx, live)
		}
		if err != nil {
			return err
		}
		return use(ctx, live)
	})
}

// openLive is open for running etcds.
func (f *storageFlags) openLive(ctx context.Context, clients etcd.Clients, others ...etcd.Source) (etcd.Live, error) {
	store, err := f.open(ctx, clients.Source(layout.Prefix(f.prefix)), others...)
	if err != nil {
		return etcd.Live{}, err
	}
	// The files of --api may leave out a kind that the servers have.
	if err := f.overrides.CheckResources(store.Catalog); err != nil && !f.api.given() {
		return etcd.Live{}, usageError{err}
	}
	return clients.Live(store.Catalog, store.Prefix, store.Encryption), nil
}

// withStore is withLive for a command that can also read a snapshot, which has no servers.
func (f *storageFlags) withStore(use func(context.Context, etcd.Store, *liveservers.Registry) error) error {
	if !f.given("snapshot") {
		return f.withLive(func(ctx context.Context, live etcd.Live) error { return use(ctx, live.Store, live.Servers) })
	}
	return f.withFlags(func(ctx context.Context) error {
		file, err := snapshot.Open(f.snapshot)
		if err != nil {
			return err
		}
		defer file.Close()
		store, err := f.open(ctx, file)
		if err != nil {
			return err
		}
		return use(ctx, store, nil)
	})
}

// withFlags checks the flags and reads the files of --api, before any etcd is started or dialled.
func (f *storageFlags) withFlags(use func(context.Context) error) (err error) {
	if err := f.complete(); err != nil {
		return err
	}
	if f.api.given() {
		if f.fromFiles, err = f.api.catalog(); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithCancel(f.cmd.Context())
	defer cancel()
	return use(ctx)
}

// open returns a source as a store. Its kinds are those of --api, or else those
// that it and the others record. Connections to KMS plugins last until ctx is done.
func (f *storageFlags) open(ctx context.Context, source etcd.Source, others ...etcd.Source) (store etcd.Store, err error) {
	store = etcd.Store{Source: source, Prefix: layout.Prefix(f.prefix), Catalog: f.fromFiles}
	if store.Catalog == nil {
		if store.Catalog, err = definitions.Catalog(ctx, store.Prefix, f.api.builtIn, append([]etcd.Source{source}, others...)...); err != nil {
			return store, err
		}
	}
	store.Encryption, err = encryption.Load(ctx, f.encryption, store.Catalog)
	return store, err
}

// checkHeld refuses a --snapshot that was taken of another etcd than the kinds' own.
func (f *storageFlags) checkHeld(ctx context.Context, store etcd.Store, kinds ...*kind.Kind) error {
	if !f.given("snapshot") {
		return nil
	}
	return overrides.CheckSnapshot(ctx, store, kinds...)
}

// completeResources offers the plurals as a command's first argument.
func completeResources(catalog *kind.Catalog) cobra.CompletionFunc {
	return func(_ *cobra.Command, args []string, _ string) (plurals []string, _ cobra.ShellCompDirective) {
		for _, k := range catalog.Kinds {
			if len(args) == 0 {
				plurals = append(plurals, k.Plural)
			}
		}
		return plurals, cobra.ShellCompDirectiveNoFileComp
	}
}

// checkVersionFlag refuses a version that a kind lacks. It lets an empty one pass.
func checkVersionFlag(flag, version string, k *kind.Kind) error {
	if version != "" && k.Version(version) == nil {
		return usageErrorf("--%s %q is not a version of %s: use one of %s", flag, version, k.GroupResource(), strings.Join(k.VersionNames(), ", "))
	}
	return nil
}

// note tells the user something beside the result.
func note(cmd *cobra.Command, format string, args ...any) {
	_, _ = fmt.Fprintf(cmd.ErrOrStderr(), format+"\n", args...)
}
