package cli

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/overrides"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/ops/recovery"
	"github.com/strata/strata/internal/ops/snapshot"
	"github.com/strata/strata/internal/support/printable"
)

type recoverCommand struct {
	*cobra.Command
	from    string
	options recovery.Options
	format  *outputFormat
}

func newRecoverCommand(catalog *kind.Catalog) *cobra.Command {
	c := &recoverCommand{Command: &cobra.Command{
		Use:   "recover [RESOURCE [NAME]] --from SNAPSHOT",
		Short: "Copy objects from a snapshot into the etcd that is in use",
		Long: `Copy objects from a snapshot into the etcd that is in use, with their UIDs,
status and owners, while the servers run. It writes only this API's keys.

It brings back the objects that are absent or unreadable, owners first, and counts
those that differ. It checks the snapshot before it writes anything, and can be
stopped at any moment and run again. With NAME the namespace defaults to "default".`,
		Example: examples(catalog, `
			# Bring back one object, or all that is missing
			{name} storage recover {plural} example -n team-a --from backup.db
			{name} storage recover --from backup.db

			# See what it takes to put a namespace back as it was
			{name} storage recover -n team-a --from backup.db --overwrite --prune --dry-run

			# With the servers stopped, move a resource to an etcd of its own
			{name} storage recover {plural} --from backup.db --new-etcd --etcd-servers-overrides '{group}/{plural}#https://big:2379'

			# In a cluster
			kubectl exec -i -n {name}-system deploy/{name} -- {name} storage recover --from - < backup.db`),
		Args:              cobra.MaximumNArgs(2),
		ValidArgsFunction: completeResources(catalog),
	}}
	flags, fs, o := addStorageFlags(c.Command, catalog), c.Flags(), &c.options
	c.format = addOutputFlag(c.Command, "text", "json")
	fs.StringVar(&c.from, "from", "", "The snapshot to copy from, or - for standard input. It is not changed.")
	fs.StringVarP(&o.Namespace, "namespace", "n", "", "Recover only this namespace.")
	fs.BoolVar(&o.Overwrite, "overwrite", false, "Also replace the objects that differ. Generation never goes down.")
	fs.BoolVar(&o.Prune, "prune", false, "Also delete the objects that the snapshot lacks, whatever their finalizers.")
	fs.BoolVar(&o.DryRun, "dry-run", false, "Count, but write nothing.")
	fs.BoolVar(&o.Force, "force", false, "Copy from a snapshot of another installation, or one that was taken during an adoption.")
	fs.BoolVar(&o.NewEtcd, "new-etcd", false, "Recover into the etcd that --"+overrides.FlagName+" now gives a resource, or no longer gives it, and make that the resource's etcd.")
	fs.StringVar(&o.To, "to", "", "The version to write if no server is running. By default, each object's own.")
	fs.Float64Var(&o.Rate, "rate", 0, "The most objects to write in a second. 0 is no limit.")
	c.RunE = func(_ *cobra.Command, args []string) error {
		if err := c.check(args); err != nil {
			return err
		}
		return flags.withEtcd(func(ctx context.Context, clients etcd.Clients) error {
			file, err := c.openSnapshot()
			if err != nil {
				return err
			}
			defer file.Close()
			// An etcd that is new has no definitions yet.
			live, err := flags.openLive(ctx, clients, file)
			if err != nil {
				return err
			}
			if err := c.choose(live.Catalog, args); err != nil {
				return err
			}
			return c.run(ctx, live, file)
		})
	}
	return c.Command
}

func (c *recoverCommand) check(args []string) error {
	if len(args) == 2 {
		c.options.Name = args[1]
	}
	// An empty variable in a script must not widen the choice to everything.
	switch o := c.options; {
	case c.from == "":
		return usageErrorf("give --from the snapshot to copy from")
	case len(args) == 2 && o.Name == "", c.Flags().Changed("namespace") && o.Namespace == "", strings.Contains(o.Namespace+o.Name, "/"):
		return usageErrorf("NAME and -n cannot be empty or hold a slash: leave them out to recover every object")
	case o.NewEtcd && o.Namespace+o.Name != "":
		return usageErrorf("--new-etcd needs every object of a resource: leave out NAME and -n")
	}
	return checkRateFlag(c.options.Rate)
}

func (c *recoverCommand) choose(catalog *kind.Catalog, args []string) error {
	kinds := slices.Clone(catalog.Kinds)
	if len(args) > 0 {
		k, err := catalog.Find(args[0])
		if err != nil {
			return usageError{err}
		}
		kinds = []*kind.Kind{k}
	}
	if first := kinds[0]; c.options.Namespace != "" {
		if kinds = slices.DeleteFunc(kinds, func(k *kind.Kind) bool { return k.ClusterScoped }); len(kinds) == 0 {
			return usageErrorf("%s have no namespace: leave out -n", first.Plural)
		}
	}
	for _, k := range kinds {
		if err := checkVersionFlag("to", c.options.To, k); err != nil {
			return err
		}
	}
	c.options.Kinds = kinds
	return nil
}

func (c *recoverCommand) openSnapshot() (*snapshot.File, error) {
	if c.from == "-" {
		return snapshot.OpenStream(readStdin(c.Command))
	}
	return snapshot.Open(c.from)
}

func (c *recoverCommand) run(ctx context.Context, live etcd.Live, file *snapshot.File) error {
	progress := newProgress(c.ErrOrStderr())
	c.options.Progress = progress.step
	report, err := recovery.Run(ctx, live, file, c.options)
	progress.end()
	if err != nil {
		return err
	}
	differing := 0
	for _, result := range report.Resources {
		differing += result.Differing
		if c.format.String() == "text" {
			result.Print(c.OutOrStdout(), c.options.DryRun)
		}
		if len(result.Warnings) > 0 {
			note(c.Command, "Warnings for %s:", result.Resource)
			printable.List(c.ErrOrStderr(), result.Warnings)
		}
	}
	if c.format.String() == "json" {
		err = printJSON(c.OutOrStdout(), report)
	}
	if differing > 0 {
		note(c.Command, "Those that differ were left as they are. --overwrite replaces them.")
	}
	for _, resource := range report.LeftOut {
		note(c.Command, "The snapshot also holds %s, which this build or --api lacks.", printable.String(resource.String()))
	}
	if report.Refused {
		note(c.Command, "The servers still refuse this store. Recover the whole snapshot, or run '%s storage accept' to take the store as it is.", live.Catalog.Name)
	}
	return cmp.Or(err, report.Err())
}
