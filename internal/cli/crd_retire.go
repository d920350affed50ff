package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/ops/livecrd"
)

type crdRetireCommand struct {
	crdFlags
	options livecrd.RetireOptions
}

func newCRDRetireCommand(builtIn *kind.Catalog) *cobra.Command {
	c := &crdRetireCommand{}
	cmd := &cobra.Command{
		Use:   "retire NAME VERSION",
		Short: "Do all that must be done before a version can leave a CRD",
		Long: `Do all that must be done before a version can leave a CRD: rewrite every object
at the storage version, move each field manager there with the fields that it owns,
and take the version out of storedVersions. Values and ownership do not change.

It changes no object while that is the storage version, or is named by a webhook,
policy, autoscaler, owner reference or Helm release in the cluster. It can be
stopped at any moment and run again. Its last line says what to do next.`,
		Example: examples(builtIn, `
			# See what it would do, and what is in the way
			{name} crd retire widgets.example.com v1alpha1 --api config/crd/ --dry-run

			{name} crd retire widgets.example.com v1alpha1 --api config/crd/ --fix-references`),
		Args: cobra.ExactArgs(2),
		RunE: c.run,
	}
	c.crdFlags = addCRDFlags(cmd, builtIn, "A file or folder with the CRD and its Conversion, which still have the version. A CRD with no conversion webhook needs none.")
	fs, o := cmd.Flags(), &c.options
	fs.BoolVar(&o.DryRun, "dry-run", false, "Change nothing, and list what it would do and what is in the way.")
	fs.BoolVar(&o.FixReferences, "fix-references", false, "Move the autoscalers and owner references that name the version to the preferred version.")
	fs.BoolVar(&o.AcceptDifferences, "accept-differences", false, "Go on although the cluster shows fields that the files would not. A rewrite may lose those.")
	fs.Float64Var(&o.Rate, "rate", 0, "The most objects to write in a second. 0 is no limit.")
	return cmd
}

func (c *crdRetireCommand) run(cmd *cobra.Command, args []string) error {
	if err := checkRateFlag(c.options.Rate); err != nil {
		return err
	}
	progress := newProgress(cmd.ErrOrStderr())
	report, err := c.retire(cmd.Context(), args[0], args[1], progress)
	progress.end()
	if err != nil {
		return err
	}
	return c.format.print(cmd.OutOrStdout(), report, report.Unfinished())
}

func (c *crdRetireCommand) retire(ctx context.Context, name, version string, progress *progress) (*livecrd.RetireReport, error) {
	catalog, err := c.api.catalog()
	if err != nil {
		return nil, err
	}
	cluster, err := c.connect(catalog, progress)
	if err != nil {
		return nil, err
	}
	crd, err := cluster.Find(ctx, name)
	if err != nil {
		return nil, err
	}
	versions := livecrd.Versions(crd)
	switch {
	case !slices.Contains(versions, version):
		return nil, usageErrorf("%q is not a version of the CRD %s: use one of %s", version, crd.Name, strings.Join(versions, ", "))
	case len(versions) == 1:
		return nil, usageErrorf("%s is the only version of %s: add the one that is to take its place first", version, crd.Name)
	}
	k, err := c.kindOf(catalog, crd)
	if err != nil {
		return nil, err
	}
	if k != nil && !slices.Equal(k.VersionNames(), versions) {
		return nil, usageErrorf("the CRD %s has the versions %s in the cluster, and %s here: give --api the files that the cluster has now",
			crd.Name, strings.Join(versions, ", "), strings.Join(k.VersionNames(), ", "))
	}
	c.options.Kind = k
	return cluster.Retire(ctx, crd, version, c.options)
}
