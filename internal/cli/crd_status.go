package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/ops/livecrd"
)

func newCRDStatusCommand(builtIn *kind.Catalog) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status [NAME]",
		Short: "Count a CRD's objects and field managers, and say what to run next",
		Long: `Count the objects of one CRD, or of all, and their field managers by version.
Show storedVersions, and say which versions can be retired or what to run next.
Exits 1 if any CRD's objects cannot be listed.

With --api it looks at the CRDs of those files, and also reads each object as a
webhook with those files would. It then exits 1 if they would hide or change a
value that the cluster shows, or if they lack a version that is in use.`,
		Example: examples(builtIn, `
			{name} crd status
			{name} crd status widgets.example.com --context staging -o json

			# Before a rollout: what would these files change?
			{name} crd status --api config/crd/`),
		Args: cobra.MaximumNArgs(1),
	}
	flags := addCRDFlags(cmd, builtIn, "A file or folder of CRDs and Conversions to compare with the cluster.")
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		progress := newProgress(cmd.ErrOrStderr())
		report, err := readCRDStatus(cmd.Context(), flags, names, progress)
		progress.end()
		if err != nil {
			return err
		}
		return flags.format.print(cmd.OutOrStdout(), report, report.HasProblems())
	}
	return cmd
}

// readCRDStatus reads the named CRDs, or else those of --api, or else all.
func readCRDStatus(ctx context.Context, flags crdFlags, names []string, progress *progress) (*livecrd.StatusReport, error) {
	catalog, err := flags.api.catalog()
	if err != nil {
		return nil, err
	}
	cluster, err := flags.connect(catalog, progress)
	if err != nil {
		return nil, err
	}
	if len(names) == 0 && flags.api.given() {
		for _, k := range catalog.Kinds {
			names = append(names, k.GroupResource().String())
		}
	} else if len(names) == 0 {
		if names, err = cluster.CRDNames(ctx); err != nil {
			return nil, err
		}
	}
	report := &livecrd.StatusReport{Resources: []*livecrd.Status{}}
	for _, name := range names {
		crd, err := cluster.Find(ctx, name)
		if err != nil {
			return nil, err
		}
		var proposed *kind.Kind
		if flags.api.given() {
			if proposed, err = flags.kindOf(catalog, crd); err != nil {
				return nil, err
			}
		}
		if report.Resources = append(report.Resources, cluster.Status(ctx, crd, proposed)); ctx.Err() != nil {
			return nil, errors.New("interrupted")
		}
	}
	return report, nil
}
