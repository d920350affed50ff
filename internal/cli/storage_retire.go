package cli

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/strata/strata/internal/cluster/aggregation"
	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/callers"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/ops/references"
	"github.com/strata/strata/internal/ops/retire"
)

type retireCommand struct {
	*cobra.Command
	kubeconfig string
	options    retire.Options
	format     *outputFormat
}

func newRetireCommand(catalog *kind.Catalog) *cobra.Command {
	c := &retireCommand{Command: &cobra.Command{
		Use:   "retire RESOURCE VERSION",
		Short: "Do all that must be done to stored objects before a version can leave",
		Long: `Do all that must be done to stored objects before a version can leave: migrate
them, move each field manager to the storage version with the fields that it owns,
and update the owner references to that version in this API's own objects.
Values, generation and ownership do not change.

Run it before unserving the version. It changes no object while that is a live
server's storage version, has callers, or is named by something in the cluster.
It can be stopped at any moment and run again. Its last line says what to do next.`,
		Example: examples(catalog, `
			# See what it would do, and what is in the way
			{name} storage retire {plural} {oldest} --kubeconfig ~/.kube/config --dry-run

			{name} storage retire {plural} {oldest} --kubeconfig ~/.kube/config --fix-references`),
		Args:              cobra.ExactArgs(2),
		ValidArgsFunction: completeResources(catalog),
	}}
	flags, fs, o := addStorageFlags(c.Command, catalog), c.Flags(), &c.options
	c.format = addOutputFlag(c.Command, "text", "json")
	fs.BoolVar(&o.DryRun, "dry-run", false, "Change nothing, and list what it would do and what is in the way.")
	fs.DurationVar(&o.QuietFor, "quiet-for", 24*time.Hour, "Refuse if anybody called the version within this time. 0 does not ask.")
	fs.StringVar(&c.kubeconfig, "kubeconfig", "", "Also find the webhooks, policies, autoscalers, owner references and Helm releases that name the version in this cluster.")
	fs.BoolVar(&o.FixReferences, "fix-references", false, "With --kubeconfig: move those autoscalers and owner references to the preferred version.")
	fs.StringVar(&o.To, "to", "", "The storage version. It is needed only when no server is running.")
	fs.Float64Var(&o.Rate, "rate", 0, "The most objects to write in a second. 0 is no limit.")
	c.RunE = func(_ *cobra.Command, args []string) error {
		if err := c.check(args[1]); err != nil {
			return err
		}
		return flags.withLive(func(ctx context.Context, live etcd.Live) error { return c.run(ctx, live, args[0], args[1]) })
	}
	return c.Command
}

func (c *retireCommand) check(version string) error {
	switch o := c.options; {
	case o.QuietFor < 0 || o.QuietFor > callers.Memory:
		return usageErrorf("--quiet-for %v is out of range: give from 0 to %.0fh, which is how long callers are remembered", o.QuietFor, callers.Memory.Hours())
	case c.kubeconfig == "" && (o.FixReferences || c.Flags().Changed("kubeconfig")):
		return usageErrorf("give --kubeconfig the file of the cluster to search, which --fix-references needs too")
	case o.To != "" && o.To == version:
		return usageErrorf("--to %q is the version to retire: give the one that is to take its place", version)
	}
	return checkRateFlag(c.options.Rate)
}

func (c *retireCommand) run(ctx context.Context, live etcd.Live, resource, version string) error {
	k, err := live.Catalog.Find(resource)
	switch {
	case err != nil:
		return usageError{err}
	case k.Version(version) == nil:
		return usageErrorf("%q is not a version of %s: use one of %s, or the build that still has it", version, k.GroupResource(), strings.Join(k.VersionNames(), ", "))
	case len(k.Versions) == 1:
		return usageErrorf("%s is the only version of %s: add the one that is to take its place first", version, k.GroupResource())
	}
	if err := checkVersionFlag("to", c.options.To, k); err != nil {
		return err
	}
	progress := newProgress(c.ErrOrStderr())
	c.options.Progress = progress.step
	if c.kubeconfig != "" {
		config, err := aggregation.ClientConfig(c.kubeconfig)
		if err != nil {
			return err
		}
		finder, err := references.NewFinder(config, live.Catalog, progress.step)
		if err != nil {
			return err
		}
		c.options.Cluster = finder.Find
	}
	report, err := retire.Run(ctx, live, k, version, c.options)
	progress.end()
	if err != nil {
		return err
	}
	return c.format.print(c.OutOrStdout(), report, report.Unfinished())
}
