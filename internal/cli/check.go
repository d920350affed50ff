package cli

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/strata/strata/internal/authoring/check"
	"github.com/strata/strata/internal/kind"
)

type checkCommand struct {
	files      []string
	kubeconfig kubeconfigFlags
	options    check.Options
	format     *outputFormat
}

func newCheckCommand(catalog *kind.Catalog) *cobra.Command {
	var c checkCommand
	cmd := &cobra.Command{
		Use:   "check -f FILE",
		Short: "Test the versioning of any kind on any cluster, from a sample object",
		Long: `Test the versioning of any kind on any cluster: built-in, custom or aggregated.

This creates objects. It makes uniquely named copies of each sample in a temporary namespace, writes to
them at every served version, and removes them. It exits 1 if a write lost, changed or reordered a field.
A sample at the kind's richest version, with every field and a status, tests the most.

Controllers act on the copies. If a sample names something real, such as a disk or a database, removing
a copy may delete it: change such names first. A sample with finalizers needs --yes for that reason.`,
		Example: examples(catalog, `
			# Test the kind of each object in a file
			{name} check -f sample.yaml

			# Use a live object as the sample
			kubectl get hpa web -o yaml | {name} check -f -

			# A cluster-scoped kind, with a report for scripts
			{name} check -f policy.yaml --yes -o json`),
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return c.run(cmd) },
	}
	flags := cmd.Flags()
	flags.StringArrayVarP(&c.files, "filename", "f", nil, "A YAML or JSON `file` of sample objects, or - for standard input. Repeatable.")
	flags.StringVar(&c.kubeconfig.path, "kubeconfig", "", "The kubeconfig `file`. Defaults to $KUBECONFIG, then ~/.kube/config.")
	flags.StringVar(&c.kubeconfig.context, "context", "", "The kubeconfig context to use in place of the current one.")
	flags.StringVarP(&c.options.Namespace, "namespace", "n", "", "Make the copies in this existing namespace, where its Services and controllers may select them.")
	flags.BoolVar(&c.options.ClusterScoped, "yes", false, "Allow copies of a cluster-scoped kind, which are live for the whole cluster, and of a sample that has finalizers.")
	c.format = addOutputFlag(cmd, "text", "json")
	return cmd
}

func (c *checkCommand) run(cmd *cobra.Command) error {
	if len(c.files) == 0 {
		return usageErrorf("name a file of sample objects with -f")
	}
	if namespace := c.options.Namespace; namespace != "" && len(validation.IsDNS1123Label(namespace)) > 0 {
		return usageErrorf("%q cannot be a namespace: use lower-case letters, digits and '-'", namespace)
	}
	var samples []*unstructured.Unstructured
	for _, name := range c.files {
		read, err := readSampleFile(cmd, name)
		if err != nil {
			return err
		}
		samples = append(samples, read...)
	}
	config, err := c.kubeconfig.config()
	if err != nil {
		return err
	}

	c.options.Notices, c.options.Finalized = cmd.ErrOrStderr(), c.options.ClusterScoped
	report, err := check.Run(cmd.Context(), config, samples, c.options)
	if errors.Is(err, check.ErrClusterScoped) {
		return usageErrorf("%w: allow that with --yes", err)
	}
	if errors.Is(err, check.ErrFinalized) {
		return usageErrorf("%w: change whatever names something real, and then give --yes", err)
	}
	if len(report.Checks) > 0 {
		err = errors.Join(err, c.print(cmd.OutOrStdout(), report))
	}
	if err == nil && report.Count(check.Fail) > 0 {
		return errFinding
	}
	return err
}

func (c *checkCommand) print(w io.Writer, report check.Report) error {
	if c.format.String() == "json" {
		return printJSON(w, report)
	}
	_, err := io.WriteString(w, report.String())
	return err
}

func readSampleFile(cmd *cobra.Command, name string) ([]*unstructured.Unstructured, error) {
	input, label, err := openInput(cmd, name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = input.Close() }()
	samples, err := check.ReadSamples(input)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", label, err)
	}
	return samples, nil
}
