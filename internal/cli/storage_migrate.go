package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/liveservers"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/ops/migrate"
	"github.com/strata/strata/internal/support/printable"
)

type migrateCommand struct {
	*cobra.Command
	options migrate.Options
	format  *outputFormat
}

func newMigrateCommand(catalog *kind.Catalog) *cobra.Command {
	c := &migrateCommand{Command: &cobra.Command{
		Use:   "migrate [RESOURCE]",
		Short: "Rewrite objects to the storage version and the current encryption key",
		Long: `Rewrite objects to the storage version and the current encryption key, while
servers take writes. Clients see only a new resourceVersion.

It refuses unless every live server writes that version and key. It can be
stopped at any moment and run again. It ends by counting again, and exits 0 only
if nothing is left.`,
		Example: examples(catalog, `
			# To what the running servers write
			{name} storage migrate

			# With no server running, and only to see what would happen
			{name} storage migrate {plural} --to {newest} --dry-run

			# Name and count the fields that a changed schema has left behind, then remove them
			{name} storage migrate --drop-unknown-fields --dry-run
			{name} storage migrate --drop-unknown-fields`),
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeResources(catalog),
	}}
	flags := addStorageFlags(c.Command, catalog)
	c.format = addOutputFlag(c.Command, "text", "json")
	c.Flags().StringVar(&c.options.To, "to", "", "The version to write. It is needed only when no server is running.")
	c.Flags().BoolVar(&c.options.DryRun, "dry-run", false, "Convert and count, but write nothing.")
	c.Flags().BoolVar(&c.options.DropUnknown, "drop-unknown-fields", false, "Also remove, for good, the stored fields that the definitions no longer have.")
	c.Flags().Float64Var(&c.options.Rate, "rate", 0, "The most objects to write in a second. 0 is no limit.")
	c.RunE = func(_ *cobra.Command, args []string) error {
		if err := checkRateFlag(c.options.Rate); err != nil {
			return err
		}
		return flags.withLive(func(ctx context.Context, live etcd.Live) error {
			kinds, err := c.choose(ctx, live, args)
			if err != nil {
				return err
			}
			return c.run(ctx, live, kinds)
		})
	}
	return c.Command
}

// choose returns the kinds to migrate.
func (c *migrateCommand) choose(ctx context.Context, live etcd.Live, args []string) ([]*kind.Kind, error) {
	kinds := live.Catalog.Kinds
	if len(args) == 0 && c.options.To == "" {
		return c.served(ctx, live)
	}
	if len(args) == 1 {
		k, err := live.Catalog.Find(args[0])
		if err != nil {
			return nil, usageError{err}
		}
		kinds = []*kind.Kind{k}
	}
	for _, k := range kinds {
		if err := checkVersionFlag("to", c.options.To, k); err != nil && len(kinds) > 1 {
			return nil, fmt.Errorf("%w, or name the RESOURCE that it is for", err)
		} else if err != nil {
			return nil, err
		}
	}
	return kinds, nil
}

func checkRateFlag(rate float64) error {
	if !(rate >= 0) {
		return usageErrorf("--rate %v is out of range: give a number of objects per second, or 0 for no limit", rate)
	}
	return nil
}

// served leaves out the kinds that the running servers no longer have, unless that is all of them.
func (c *migrateCommand) served(ctx context.Context, live etcd.Live) ([]*kind.Kind, error) {
	servers, _, err := live.Servers.List(ctx)
	var served []*kind.Kind
	var others []string
	for _, k := range live.Catalog.Kinds {
		if resource := k.GroupResource().String(); len(liveservers.Having(servers, resource)) > 0 {
			served = append(served, k)
		} else {
			others = append(others, resource)
		}
	}
	if len(served) == 0 {
		return live.Catalog.Kinds, err
	}
	for _, resource := range others {
		note(c.Command, "%s is left as it is, as no live server has it. To migrate it, name it and give --to.", resource)
	}
	return served, nil
}

func (c *migrateCommand) run(ctx context.Context, live etcd.Live, kinds []*kind.Kind) error {
	progress := newProgress(c.ErrOrStderr())
	c.options.Progress = progress.show
	// Every resource is checked before any is written.
	var migrations []*migrate.Migration
	for _, k := range kinds {
		migration, err := migrate.Prepare(ctx, live, k, c.options)
		if err != nil {
			return err
		}
		migrations = append(migrations, migration)
	}
	var report struct {
		Resources []migrate.Result `json:"resources"`
	}
	var left error
	for _, migration := range migrations {
		result, err := migration.Run(ctx)
		progress.end()
		if err != nil {
			return err
		}
		report.Resources, left = append(report.Resources, result), cmp.Or(left, result.Err())
		if c.format.String() == "text" {
			result.Print(c.OutOrStdout())
		}
	}
	if !slices.ContainsFunc(migrations, (*migrate.Migration).Watched) && !slices.ContainsFunc(report.Resources, func(r migrate.Result) bool { return r.Objects > 0 }) {
		left = fmt.Errorf("no objects and no live servers were found under %s: etcd is empty, or --etcd-prefix is wrong", printable.Word(live.Prefix.Root()))
	}
	if c.format.String() == "json" {
		return cmp.Or(printJSON(c.OutOrStdout(), report), left)
	}
	return left
}
