package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	cliflag "k8s.io/component-base/cli/flag"

	"github.com/strata/strata/internal/kind"
)

const helpWidth = 120

// examples lays out a command's examples. It fills in {name}, the binary, and
// from the first kind {plural}, {group}, {newest} and {oldest}.
func examples(catalog *kind.Catalog, text string) string {
	k := catalog.Kinds[0]
	text = strings.NewReplacer(
		"{name}", catalog.Name,
		"{plural}", k.Plural,
		"{group}", k.Group,
		"{newest}", k.Versions[0].Name,
		"{oldest}", k.Versions[len(k.Versions)-1].Name,
	).Replace(strings.TrimSpace(text))
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		if lines[i] = strings.TrimLeft(line, "\t"); lines[i] != "" {
			lines[i] = "  " + lines[i]
		}
	}
	return strings.Join(lines, "\n")
}

// addFlagGroups gives a command its flags, and help that lists them by group.
func addFlagGroups(cmd *cobra.Command, groups cliflag.NamedFlagSets) {
	for _, name := range groups.Order {
		cmd.Flags().AddFlagSet(groups.FlagSets[name])
	}
	cmd.SetUsageFunc(func(cmd *cobra.Command) error {
		usage := fmt.Sprintf("Usage:\n  %s\n\nExamples:\n%s\n", cmd.UseLine(), cmd.Example)
		for _, name := range groups.Order {
			usage += fmt.Sprintf("\n%s flags:\n%s", strings.ToUpper(name[:1])+name[1:], groups.FlagSets[name].FlagUsagesWrapped(helpWidth))
		}
		_, err := fmt.Fprint(cmd.OutOrStderr(), usage)
		return err
	})
}
