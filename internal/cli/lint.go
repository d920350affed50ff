package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/strata/strata/internal/authoring/lint"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/crdfiles"
)

type lintCommand struct {
	api           *apiFlag
	against       []string
	strict, draft bool
	format        *outputFormat
}

func newLintCommand(catalog *kind.Catalog) *cobra.Command {
	var c lintCommand
	cmd := &cobra.Command{
		Use:   "lint --api PATH",
		Short: "Check CRDs and their conversion rules, with no server",
		Long: `Check CRDs and their conversion rules, with no server, and convert random objects there and back.

An error is something that serve would refuse, or with --against something that breaks clients or stored
data. A warning is a likely oversight, such as a renamed field that no rule names. It exits 1 on an error.`,
		Example: examples(catalog, `
			# Before each commit
			{name} lint --api crds/ --strict

			# Start the rules for a new version
			{name} lint --api crds/ --draft >conversion.yaml

			# Before a release
			{name} lint --api crds/ --against released/crds/`),
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return c.run(cmd) },
	}
	c.api = addAPIFlag(cmd, catalog)
	cmd.Flags().StringArrayVar(&c.against, "against", nil, "The `PATH` of the released files, to find what the new ones break. Repeatable.")
	cmd.Flags().BoolVar(&c.strict, "strict", false, "Exit 1 on a warning too.")
	cmd.Flags().BoolVar(&c.draft, "draft", false, "Print a Conversion to start from, with the likely renames, in place of the findings.")
	c.format = addOutputFlag(cmd, "text", "json")
	return cmd
}

func (c *lintCommand) run(cmd *cobra.Command) error {
	if !c.api.given() {
		return usageErrorf("name the CRDs and Conversions with --api")
	}
	if c.draft {
		return c.printDraft(cmd)
	}
	var old []crdfiles.Definition
	if len(c.against) > 0 {
		set, err := crdfiles.Read(c.against...)
		if err != nil {
			return fmt.Errorf("--against: %w", err)
		}
		old = set.Definitions
	}
	set, mistakes := c.api.read()
	report, err := lint.Run(cmd.Context(), set.Definitions, mistakes, old)
	if err != nil {
		return err
	}
	if c.format.String() == "json" {
		err = printJSON(cmd.OutOrStdout(), report)
	} else {
		_, err = io.WriteString(cmd.OutOrStdout(), report.String())
	}
	if err == nil && (report.Count(lint.Error) > 0 || c.strict && len(report.Findings) > 0) {
		return errFinding
	}
	return err
}

func (c *lintCommand) printDraft(cmd *cobra.Command) error {
	if c.strict || c.format.String() != "text" {
		return usageErrorf("--draft prints only a Conversion, as YAML: leave out --strict and -o")
	}
	set, err := c.api.read()
	if err != nil {
		return err
	}
	var released []crdfiles.Definition
	if len(c.against) > 0 {
		old, err := crdfiles.Read(c.against...)
		if err != nil {
			return fmt.Errorf("--against: %w", err)
		}
		released = old.Definitions
	}
	drafted, err := lint.Draft(set.Definitions, released)
	if err != nil {
		return err
	}
	for _, note := range drafted.Notes {
		cmd.PrintErrln(note)
	}
	_, err = cmd.OutOrStdout().Write(drafted.YAML)
	return err
}
