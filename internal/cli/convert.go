package cli

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/strata/strata/internal/authoring/manifestfile"
	"github.com/strata/strata/internal/kind"
)

type convertCommand struct {
	api    *apiFlag
	files  []string
	to     string
	format *outputFormat
}

func newConvertCommand(catalog *kind.Catalog) *cobra.Command {
	var c convertCommand
	cmd := &cobra.Command{
		Use:   "convert -f FILE --to VERSION",
		Short: "Rewrite manifests at another version, with no server",
		Long: `Rewrite manifests at another version, with no server, and print them. Other documents pass through.

It adds only the defaults without which the meaning would change. What the version cannot show goes into
a carrier annotation, which a create honours, and is named on standard error.`,
		Example: examples(catalog, `
			# Move a manifest to the newest version
			{name} convert -f old.yaml --to {newest} >new.yaml

			# Kinds from CRD files, in a pipe
			kubectl kustomize . | {name} convert -f - --to v1 --api crds/`),
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return c.run(cmd) },
	}
	cmd.Flags().StringArrayVarP(&c.files, "filename", "f", nil, "A YAML or JSON `file` of manifests, or - for standard input. Repeatable.")
	cmd.Flags().StringVar(&c.to, "to", "", "The `VERSION` to write, or GROUP/VERSION to leave other groups alone.")
	c.api = addAPIFlag(cmd, catalog)
	c.format = addOutputFlag(cmd, "yaml", "json")
	return cmd
}

func (c *convertCommand) run(cmd *cobra.Command) error {
	if len(c.files) == 0 {
		return usageErrorf("name a file of manifests with -f")
	}
	if c.to == "" {
		return usageErrorf("name the version to write with --to")
	}
	catalog, err := c.api.catalog()
	if err != nil {
		return err
	}
	converter, err := manifestfile.New(catalog, c.to)
	if err != nil {
		return usageError{err}
	}
	var problems []error
	for _, name := range c.files {
		problems = append(problems, addManifests(cmd, converter, name))
	}
	if err := errors.Join(problems...); err != nil {
		return err
	}
	if err := converter.Finish(); err != nil {
		return err
	}
	err = c.print(cmd.OutOrStdout(), converter)
	for _, line := range converter.Notes {
		note(cmd, "%s", line)
	}
	return err
}

func addManifests(cmd *cobra.Command, converter *manifestfile.Converter, name string) error {
	input, label, err := openInput(cmd, name)
	if err != nil {
		return err
	}
	defer func() { _ = input.Close() }()
	content, err := io.ReadAll(io.LimitReader(input, manifestfile.MaxBytes+1))
	if err != nil {
		return err
	}
	return converter.Add(cmd.Context(), label, content)
}

func (c *convertCommand) print(w io.Writer, converter *manifestfile.Converter) error {
	if c.format.String() == "json" {
		return printJSON(w, converter.JSON())
	}
	text, err := converter.YAML()
	if err == nil {
		_, err = w.Write(text)
	}
	return err
}
