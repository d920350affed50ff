package cli

import (
	"context"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/ops/adopt"
)

type adoptCommand struct {
	options    adopt.Options
	kubeconfig *kubeconfigFlags
	storage    *storageFlags
	format     *outputFormat
}

func newAdoptCommand(catalog *kind.Catalog) *cobra.Command {
	c := &adoptCommand{}
	cmd := &cobra.Command{
		Use:   "adopt GROUP",
		Short: "Take a group over from a cluster's CRDs, or hand it back",
		Long: `Take a group over from a cluster's CRDs, or hand it back.

Every object keeps all but its resourceVersion. Reads work throughout, and writes
pause for a few seconds. The servers must be running, with the same CRDs. If a run
is killed, run it again to finish, or with --undo to go back.

It finds the servers' etcd as the storage commands do.`,
		Example: examples(catalog, `
			# Compare the files with the cluster on every object, and change nothing
			{name} adopt example.com --api config/crd/ --dry-run

			# Move, from the pod of a server that was installed with 'manifests --adopt'
			kubectl -n {name}-system exec deploy/{name} -- {name} adopt example.com

			# Go back, with what was written since
			kubectl -n {name}-system exec deploy/{name} -- {name} adopt example.com --undo`),
		Args: cobra.ExactArgs(1),
		RunE: c.run,
	}
	fs := cmd.Flags()
	c.kubeconfig = addKubeconfigFlags(fs)
	fs.BoolVar(&c.options.DryRun, "dry-run", false, "Report where the answers would differ, and all else that would stop the move. The servers are checked only if their etcd is named.")
	fs.BoolVar(&c.options.AcceptDifferences, "accept-differences", false, "Go on although the cluster shows fields that the servers would not, or would show with other values.")
	fs.BoolVar(&c.options.Undo, "undo", false, "Hand the group back to its CRDs, with what was written since.")
	fs.BoolVar(&c.options.Force, "force", false, "With --undo: go on although objects get new UIDs, and so lose what they own.")
	fs.DurationVar(&c.options.SettleTime, "settle-time", 2*time.Second, "How long the cluster's other kube-apiservers get to notice the pause. Writes wait half as long again.")
	c.storage, c.format = addStorageFlags(cmd, catalog), addOutputFlag(cmd, "text", "json")
	return cmd
}

func (c *adoptCommand) run(cmd *cobra.Command, args []string) (err error) {
	o := &c.options
	switch {
	case o.Force && !o.Undo:
		return usageErrorf("--force has no effect without --undo: to adopt in spite of differences, give --accept-differences")
	case o.AcceptDifferences && o.Undo:
		return usageErrorf("--accept-differences has no effect with --undo")
	case o.SettleTime < 0:
		return usageErrorf("--settle-time cannot be negative")
	}
	if err := c.storage.complete(); err != nil {
		return err
	}
	o.Group = args[0]
	if !c.storage.given("etcd-servers") && !c.storage.given("data-dir") {
		if !o.DryRun || o.Undo {
			return usageErrorf("name the servers' etcd with --etcd-servers, or run this in one of their pods")
		}
		if o.Catalog, err = c.storage.api.catalog(); err != nil {
			return err
		}
		return c.move(cmd.Context(), cmd)
	}
	return c.storage.withLive(func(ctx context.Context, live etcd.Live) error {
		o.Catalog, o.Live = live.Catalog, &live
		return c.move(ctx, cmd)
	})
}

func (c *adoptCommand) move(ctx context.Context, cmd *cobra.Command) (err error) {
	o := c.options
	if err := checkGroup(o.Catalog, o.Group); err != nil {
		return err
	}
	if o.Cluster, err = c.kubeconfig.config(); err != nil {
		return err
	}

	progress := newProgress(cmd.ErrOrStderr())
	o.Step = func(title string) {
		progress.end()
		note(cmd, "%s", title)
		// A step that is soon over needs no count.
		progress.title, progress.done, progress.lastAt = title, 0, time.Now()
	}
	o.Progress = func(done, total int) { progress.step(progress.title, done, total) }
	report := adopt.Run(ctx, o)
	progress.end()
	if c.format.String() == "json" {
		err = printJSON(cmd.OutOrStdout(), report)
		note(cmd, "%s", report.Next)
	} else {
		_, err = io.WriteString(cmd.OutOrStdout(), report.String())
	}
	if err == nil && report.Failed() {
		return errFinding
	}
	return err
}

func checkGroup(catalog *kind.Catalog, group string) error {
	if groups := catalog.Groups(); !slices.Contains(groups, group) {
		return usageErrorf("no kind has the group %q: give its CRDs with --api, or use one of %s", group, strings.Join(groups, ", "))
	}
	return nil
}
