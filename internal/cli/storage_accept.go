package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/identity"
	"github.com/strata/strata/internal/etcd/overrides"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/support/printable"
)

func newAcceptCommand(catalog *kind.Catalog) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "accept [RESOURCE]",
		Short: "Let the servers take an etcd that is not the store that their cluster knows",
		Long: `Let the servers take an etcd that is not the store that their cluster knows.
With RESOURCE, make the etcd that the flags give it the etcd of that resource.

To the cluster, every object that this store lacks is then deleted, and the garbage
collector deletes what those objects owned. If there is a snapshot, use recover.`,
		Example: examples(catalog, `
			kubectl exec -n {name}-system deploy/{name} -- {name} storage accept

			# The resource's own etcd is lost, and there is no snapshot
			{name} storage accept {plural} --etcd-servers-overrides '{group}/{plural}#https://new:2379'`),
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeResources(catalog),
	}
	flags := addStorageFlags(cmd, catalog)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 1 {
			return flags.withEtcd(func(ctx context.Context, clients etcd.Clients) error {
				live, err := flags.openLive(ctx, clients)
				if err != nil {
					return err
				}
				return acceptResource(ctx, cmd.OutOrStdout(), live, args[0])
			})
		}
		return flags.withLive(func(ctx context.Context, live etcd.Live) error {
			if err := identity.Accept(ctx, live); err != nil {
				return err
			}
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "Accepted the store of %s under %s. Servers on it take it within seconds, or when they start.\n",
				strings.Join(live.Catalog.Groups(), ", "), printable.Word(live.Prefix.Root()))
			return err
		})
	}
	return cmd
}

func acceptResource(ctx context.Context, out io.Writer, live etcd.Live, resource string) error {
	k, err := live.Catalog.Find(resource)
	if err != nil {
		return usageError{err}
	}
	placement := overrides.PlacementOf(live, k)
	if err = placement.Check(ctx); errors.As(err, &overrides.MisplacedError{}) {
		if err = placement.CheckServers(ctx, ""); err == nil {
			err = placement.Accept(ctx)
		}
	}
	if err == nil {
		_, err = fmt.Fprintf(out, "Accepted %s as the etcd of %s.\n", printable.Word(strings.Join(live.For(k).Client.Endpoints(), ";")), k.GroupResource())
	}
	return err
}
