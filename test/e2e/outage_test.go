//go:build e2e

package e2e

import (
	"context"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/strata/strata/internal/servertest"
	"github.com/strata/strata/test/cluster"
)

func TestAServerStartsOnAFullEtcd(t *testing.T) {
	c := privateCluster(t)
	etcd, err := cluster.StartEtcd(t.Context(), t.TempDir())
	check(t, err)
	t.Cleanup(etcd.Kill)
	install, err := c.Install(t.Context(), cluster.InstallOptions{Binary: strata, EtcdURL: etcd.URL})
	check(t, err)
	server, err := install.Start(t.Context())
	check(t, err)
	pools := poolClient(c.Config, metav1.NamespaceDefault)
	create := func(ctx context.Context) error {
		_, err := pools.Create(ctx, newPool("pool"), metav1.CreateOptions{})
		return err
	}
	check(t, create(t.Context()))
	check(t, server.Stop())

	maintenance := pb.NewMaintenanceClient(servertest.Connect(t, etcd.URL).ActiveConnection())
	_, err = maintenance.Alarm(t.Context(), &pb.AlarmRequest{Action: pb.AlarmRequest_ACTIVATE, Alarm: pb.AlarmType_NOSPACE})
	check(t, err)
	_, err = install.Start(t.Context())
	check(t, err)
	check(t, pools.Delete(t.Context(), "pool", metav1.DeleteOptions{}))
	check(t, failsWith(create(t.Context()), "out of space"))

	_, err = maintenance.Alarm(t.Context(), &pb.AlarmRequest{Action: pb.AlarmRequest_DEACTIVATE, Alarm: pb.AlarmType_NOSPACE})
	check(t, err)
	eventually(t, create)
}
