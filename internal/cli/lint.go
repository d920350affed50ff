package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/strata/strata/internal/authoring/lint"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/crdfiles"
)

type lintCommand struct {
	api            *apiFlag
	against, allow []string
	strict, draft  bool
	format         *outputFormat

	webhook, webhookCAFile, webhookServerName string
}

func newLintCommand(catalog *kind.Catalog) *cobra.Command {
	var c lintCommand
	cmd := &cobra.Command{
		Use:   "lint --api PATH",
		Short: "Check CRDs and their conversion rules, with no server",
		Long: `Check CRDs and their conversion rules, with no server, and convert random objects there and back.

An error is something that serve would refuse, or with --against something that breaks clients or stored
data. A warning is a likely oversight, such as a renamed field that no rule names. Advice fails nothing.
It exits 1 on an error.`,
		Example: examples(catalog, `
			# Before each commit
			{name} lint --api crds/ --strict

			# Start the rules for a new version
			{name} lint --api crds/ --draft >conversion.yaml

			# Before a release
			{name} lint --api crds/ --against git:v1.4.0 --allow lint-allow.yaml

			# Compare the rules with the webhook that they replace
			{name} lint --api crds/ --webhook https://localhost:9443/convert --webhook-ca-file ca.crt`),
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return c.run(cmd) },
	}
	c.api = addAPIFlag(cmd, catalog)
	cmd.Flags().StringArrayVar(&c.against, "against", nil, "The `PATH` of the released files, to find what the new ones break. Repeatable. Or git:REF, for the paths of --api at that commit.")
	cmd.Flags().StringArrayVar(&c.allow, "allow", nil, "A YAML `FILE` that lists accepted findings as {check, resource, version, path, reason}. Repeatable.")
	cmd.Flags().StringVar(&c.webhook, "webhook", "", "The `URL` of a running conversion webhook, whose answers to compare with the rules'.")
	cmd.Flags().StringVar(&c.webhookCAFile, "webhook-ca-file", "", "A PEM `FILE` with the authority of the webhook's certificate, in place of the system's.")
	cmd.Flags().StringVar(&c.webhookServerName, "webhook-server-name", "", "The `NAME` in the webhook's certificate, if it is not the URL's host, as behind a port-forward.")
	cmd.Flags().BoolVar(&c.strict, "strict", false, "Exit 1 on a warning too.")
	cmd.Flags().BoolVar(&c.draft, "draft", false, "Print a Conversion to start from, with the likely renames, in place of the findings.")
	c.format = addOutputFlag(cmd, "text", "json", "github", "sarif")
	return cmd
}

func (c *lintCommand) run(cmd *cobra.Command) error {
	if err := c.checkFlags(cmd); err != nil {
		return err
	}
	if c.draft {
		return c.printDraft(cmd)
	}
	options := lint.Options{AllowFiles: c.allow}
	if cmd.Flags().Changed("webhook") {
		var err error
		if options.Webhook, err = lint.NewWebhook(c.webhook, c.webhookCAFile, c.webhookServerName); err != nil {
			return usageError{err}
		}
	}
	options.Released, options.ReleasedMistakes = c.readReleased(cmd)
	options.Files, options.Mistakes = c.api.readWith(crdfiles.ReadLean)
	report, err := lint.Run(cmd.Context(), options)
	if err != nil {
		return err
	}
	switch out := cmd.OutOrStdout(); c.format.String() {
	case "json":
		err = printJSON(out, report)
	case "sarif":
		err = printJSON(out, report.SARIF())
	case "github":
		_, err = io.WriteString(out, report.GitHub())
	default:
		_, err = io.WriteString(out, report.String())
	}
	if err == nil && (report.Count(lint.Error) > 0 || c.strict && len(report.Findings) > 0) {
		return errFinding
	}
	return err
}

const gitPrefix = "git:"

func (c *lintCommand) checkFlags(cmd *cobra.Command) error {
	webhook := cmd.Flags().Changed("webhook")
	switch {
	case !c.api.given():
		return usageErrorf("name the CRDs and Conversions with --api")
	case len(c.against) > 1 && slices.ContainsFunc(c.against, func(path string) bool { return strings.HasPrefix(path, gitPrefix) }):
		return usageErrorf("--against git:REF stands for all paths of --api: give no other --against")
	case !webhook && c.webhookCAFile+c.webhookServerName != "":
		return usageErrorf("--webhook-ca-file and --webhook-server-name need --webhook")
	case c.draft && (webhook || len(c.allow) > 0):
		return usageErrorf("--draft prints only a Conversion: leave out --webhook and --allow")
	}
	return nil
}

// readReleased returns what --against names, as crdfiles.ReadLean does. Without that flag the set is nil.
func (c *lintCommand) readReleased(cmd *cobra.Command) (*crdfiles.Set, error) {
	if len(c.against) == 0 {
		return nil, nil
	}
	if ref, isCommit := strings.CutPrefix(c.against[0], gitPrefix); isCommit {
		return crdfiles.ReadCommit(cmd.Context(), ref, c.api.paths...)
	}
	return crdfiles.ReadLean(c.against...)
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
	if old, err := c.readReleased(cmd); err != nil {
		return fmt.Errorf("--against: %w", err)
	} else if old != nil {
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
