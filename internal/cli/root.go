// Package cli is the command line of every binary that is built on Strata.
//
// A command lives in its own file, as a function from the catalog to a
// *cobra.Command, and is listed in newRoot. That catalog is the built-in one: a
// command that works on kinds takes its own from addAPIFlag. It writes results to
// cmd.OutOrStdout() and all else to cmd.ErrOrStderr(). The error that its RunE
// returns is printed once and exits 1; see usageErrorf and errFinding for the
// other outcomes.
package cli

import (
	"context"
	"fmt"
	"io"
	"strings"
	_ "time/tzdata" // CEL rules may name a time zone, and an image may have no database of them.

	"github.com/spf13/cobra"

	"github.com/strata/strata/internal/kind"
)

// Streams are a command's standard streams. A nil one is the process's own.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

func newRoot(catalog *kind.Catalog) *cobra.Command {
	root := &cobra.Command{
		Use:   catalog.Name,
		Short: "A Kubernetes API server for " + strings.Join(catalog.Groups(), ", "),
		Example: examples(catalog, `
			# Start a server that needs nothing else, then follow the line that it prints
			{name} serve`),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(newServeCommand(catalog), newWebhookCommand(catalog))
	root.AddCommand(newLintCommand(catalog), newConvertCommand(catalog), newCheckCommand(catalog))
	root.AddCommand(newStorageCommand(catalog), newAdoptCommand(catalog), newCRDCommand(catalog))
	root.AddCommand(newManifestsCommand(catalog), newEtcdCommand(catalog))
	root.AddCommand(newVersionCommand(catalog))
	return root
}

// Run runs one command line.
func Run(ctx context.Context, catalog *kind.Catalog, args []string, streams Streams) error {
	root := newRoot(catalog)
	// Cobra reads os.Args in place of a nil slice.
	root.SetArgs(append([]string{}, args...))
	root.SetIn(streams.In)
	root.SetOut(streams.Out)
	root.SetErr(streams.Err)
	root.InitDefaultCompletionCmd()
	root.InitDefaultHelpCmd()
	if help, _, err := root.Find([]string{"help"}); err == nil {
		help.Args = knownTopic
	}

	started := false
	prepare(root, &started)
	// Cobra would answer the flags first: --help with help, and any other as unknown.
	if group, rest, _ := root.Find(args); group.HasSubCommands() && !isCompletionRequest(args) {
		if err := knownSubcommand(group, firstWord(rest)); err != nil {
			return usageErrorf("%w (see '%s --help')", err, group.CommandPath())
		}
	}
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !started {
		// Whatever cobra refuses before a command starts is wrong usage.
		err = usageError{err}
	}
	if isUsageError(err) {
		return fmt.Errorf("%w (see '%s --help')", err, cmd.CommandPath())
	}
	return err
}

// prepare makes every command note that it has started, and makes those that
// only group others refuse an unknown word, which cobra would answer with help
// and exit code 0.
func prepare(cmd *cobra.Command, started *bool) {
	if !cmd.Runnable() {
		cmd.Args = knownSubcommand
		cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			*started = true
			return run(cmd, args)
		}
	}
	for _, child := range cmd.Commands() {
		prepare(child, started)
	}
}

// isCompletionRequest reports whether a shell is calling the command that cobra adds as it runs.
func isCompletionRequest(args []string) bool {
	return len(args) > 0 && (args[0] == cobra.ShellCompRequestCmd || args[0] == cobra.ShellCompNoDescRequestCmd)
}

// firstWord returns the arguments from the one that stands where a command should, if any does.
func firstWord(args []string) []string {
	for len(args) > 0 && (args[0] == "--help" || args[0] == "-h") {
		args = args[1:]
	}
	if len(args) > 0 && strings.HasPrefix(args[0], "-") {
		return nil
	}
	return args
}

func knownTopic(help *cobra.Command, args []string) error {
	topic, rest, err := help.Root().Find(args)
	if err != nil {
		return err
	}
	return knownSubcommand(topic, rest)
}

func knownSubcommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	cmd.SuggestionsMinimumDistance = 2
	if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
		return fmt.Errorf("unknown command %q: did you mean %q?", args[0], near[0])
	}
	return fmt.Errorf("unknown command %q", args[0])
}
