package cli

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/crdfiles"
)

// apiFlag is --api, which puts kinds from CRD files in place of the built-in ones.
type apiFlag struct {
	cmd     *cobra.Command
	builtIn *kind.Catalog
	paths   []string
}

func addAPIFlag(cmd *cobra.Command, builtIn *kind.Catalog) *apiFlag {
	return addAPIFlagTo(cmd.Flags(), cmd, builtIn)
}

func addAPIFlagTo(fs *pflag.FlagSet, cmd *cobra.Command, builtIn *kind.Catalog) *apiFlag {
	f := &apiFlag{cmd: cmd, builtIn: builtIn}
	fs.StringArrayVar(&f.paths, "api", nil, "A file or folder of CRDs and Conversions, whose kinds take the place of the built-in ones. Repeatable; give a `PATH` each time.")
	return f
}

func (f *apiFlag) given() bool { return len(f.paths) > 0 }

// read returns what the files hold, with the error of crdfiles.Read.
func (f *apiFlag) read() (*crdfiles.Set, error) { return f.readWith(crdfiles.Read) }

func (f *apiFlag) readWith(read func(paths ...string) (*crdfiles.Set, error)) (*crdfiles.Set, error) {
	set, err := read(f.paths...)
	if skipped := set.DescribeSkipped(); skipped != "" {
		note(f.cmd, "%s", skipped)
	}
	return set, err
}

// catalog returns the kinds of the files, or without the flag the built-in ones.
func (f *apiFlag) catalog() (*kind.Catalog, error) {
	if !f.given() {
		return f.builtIn, nil
	}
	set, readErr := f.read()
	kinds, err := set.Kinds()
	if err := crdfiles.Join(readErr, err); err != nil {
		return nil, err
	}
	return kind.Collect(f.builtIn.Name, kinds), nil
}

// complete offers a shell the choices of the catalog that the flags so far name.
func (f *apiFlag) complete(choices func(*kind.Catalog) []string) cobra.CompletionFunc {
	return func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		catalog, err := f.catalog()
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		return choices(catalog), cobra.ShellCompDirectiveNoFileComp
	}
}
