package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/ops/quarantine"
	"github.com/strata/strata/internal/support/printable"
)

// onKey makes cmd run act on the key that is its argument, and then say what was done.
func onKey(cmd *cobra.Command, catalog *kind.Catalog, done string, act func(ctx context.Context, live etcd.Live, key string) error) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = cobra.ExactArgs(1), cobra.NoFileCompletions
	cmd.Example = examples(catalog, "{name} storage "+cmd.Name()+" /registry/{group}/{plural}/default/example")
	flags := addStorageFlags(cmd, catalog)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return flags.withLive(func(ctx context.Context, live etcd.Live) error {
			key := printable.Original(args[0])
			if err := act(ctx, live, key); err != nil {
				return err
			}
			_, err := fmt.Fprintln(cmd.OutOrStdout(), done, printable.Word(key))
			return err
		})
	}
	return cmd
}

func newQuarantineCommand(catalog *kind.Catalog) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "quarantine KEY",
		Short: "Move a stored value aside, with its bytes intact",
		Long: `Move a stored value aside, with its bytes intact. Lists that it broke work again
with no restart. KEY is as status prints it.

To the cluster this is a deletion, and the object's dependents may be collected.`,
	}
	force := cmd.Flags().Bool("force", false, "Quarantine a value even though it is readable.")
	return onKey(cmd, catalog, "Quarantined", func(ctx context.Context, live etcd.Live, key string) error {
		if err := quarantine.Add(ctx, live, key, *force); err != nil {
			return err
		}
		note(cmd, "To the cluster this is a deletion: the object's dependents may be collected. '%s storage release' puts the value back.", catalog.Name)
		return nil
	})
}

func newReleaseCommand(catalog *kind.Catalog) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "release KEY",
		Short: "Move a value back from quarantine",
		Long:  "Move a value back from quarantine to its key, unless that key exists again.",
	}
	return onKey(cmd, catalog, "Released", func(ctx context.Context, live etcd.Live, key string) error {
		released, err := quarantine.Release(ctx, live, key)
		if err == nil && released.Err != nil {
			note(cmd, "The value is unreadable here (%v). A server that cannot read it fails every list.", released.Err)
		}
		return err
	})
}

func newDiscardCommand(catalog *kind.Catalog) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "discard KEY",
		Short: "Delete a value in quarantine for good",
		Long:  "Delete a value in quarantine for good. An object that now has the same key is not touched.",
	}
	return onKey(cmd, catalog, "Discarded", func(ctx context.Context, live etcd.Live, key string) error {
		return quarantine.Discard(ctx, live, key)
	})
}
