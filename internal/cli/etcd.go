package cli

import (
	"net"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/strata/strata/internal/cluster/aggregation"
	"github.com/strata/strata/internal/cluster/bundledetcd"
	"github.com/strata/strata/internal/cluster/certsecret"
	"github.com/strata/strata/internal/etcd/embedded"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/support/logging"
)

// newEtcdCommand is hidden because only the manifests of the same build run it.
func newEtcdCommand(catalog *kind.Catalog) *cobra.Command {
	cmd := &cobra.Command{
		Use:    "etcd --service NAMESPACE/NAME:PORT --data-dir DIR --members A,B,C --member A",
		Short:  "Run the etcd that the manifests bundle",
		Hidden: true,
		Example: examples(catalog, `
			{name} etcd --service {name}-system/{name}-etcd:2379 --data-dir /var/lib/{name}/data --members a,b,c --member a`),
		Args: cobra.NoArgs,
	}
	var service aggregation.Service
	var quota resource.QuantityValue
	fs := cmd.Flags()
	fs.Var(&service, "service", "The Service that leads here, and the port to listen on. The certificate is kept in the Secret of the same name.")
	fs.Var(&quota, "data-quota", "The size that the database may reach, from 16Mi to 8Gi. By default it is the last that was given, or else 2Gi.")
	dataDir := fs.String("data-dir", "", "The folder that holds the database.")
	address := fs.IP("bind-address", net.IPv4(127, 0, 0, 1), "The IP address to listen on.")
	kubeconfig := fs.String("kubeconfig", "", "The cluster that holds the Secret, if not that of this pod.")
	var members bundledetcd.Members
	fs.StringSliceVar(&members.Hosts, "members", nil, "The host names of three members, in the same order for each.")
	fs.StringVar(&members.Self, "member", "", "Which of --members this is.")
	fs.BoolVar(&members.Alone, "alone", false, "The other two members do not exist yet, so start without asking them.")
	fs.Uint16Var(&members.PeerPort, "peer-port", 2380, "The port on which members replicate.")
	fs.Uint16Var(&members.StatePort, "state-port", 2381, "The port on which members ask each other what they hold and do.")
	_ = cmd.MarkFlagRequired("service")
	_ = cmd.MarkFlagRequired("data-dir")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if fs.Changed("data-quota") && (quota.CmpInt64(embedded.MinQuota) < 0 || quota.CmpInt64(embedded.MaxQuota) > 0) {
			return usageErrorf("--data-quota must be from 16Mi to 8Gi")
		}
		if err := members.Validate(); err != nil {
			return usageError{err}
		}
		client, err := aggregation.NewClient(*kubeconfig)
		if err != nil {
			return err
		}
		log := logging.New(cmd.ErrOrStderr())
		return bundledetcd.Run(cmd.Context(), bundledetcd.Config{
			DataDir: *dataDir,
			Quota:   quota.Value(),
			Address: *address,
			Port:    uint16(service.Port),
			Members: members,
			Keeper:  certsecret.Keeper{Client: client, Namespace: service.Namespace, Name: service.Name, DNSName: service.DNSName(), Log: log},
			Log:     log,
		})
	}
	return cmd
}
