package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/strata/strata/internal/support/printable"
)

// outputFormat is the value of an -o flag.
type outputFormat struct {
	name    string
	allowed []string
}

// addOutputFlag adds -o to a command. The first format is the default.
func addOutputFlag(cmd *cobra.Command, formats ...string) *outputFormat {
	format := &outputFormat{name: formats[0], allowed: formats}
	cmd.Flags().VarP(format, "output", "o", "Output format: "+strings.Join(formats, " or ")+".")
	return format
}

func (f *outputFormat) String() string { return f.name }
func (f *outputFormat) Type() string   { return "format" }

func (f *outputFormat) Set(name string) error {
	if !slices.Contains(f.allowed, name) {
		return fmt.Errorf("use %s", strings.Join(f.allowed, " or "))
	}
	f.name = name
	return nil
}

// printJSON writes a report for -o json.
func printJSON(w io.Writer, report any) error {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(report); err != nil {
		return err
	}
	_, err := w.Write(printable.JSON(out.Bytes()))
	return err
}

// print writes a report in the chosen format. With hasFinding, the command then exits 1.
func (f *outputFormat) print(w io.Writer, report interface{ Print(io.Writer) error }, hasFinding bool) (err error) {
	if f.name == "json" {
		err = printJSON(w, report)
	} else {
		err = report.Print(w)
	}
	if err == nil && hasFinding {
		return errFinding
	}
	return err
}
