//go:build e2e

package adopt

import (
	"path/filepath"
	"testing"

	"github.com/strata/strata/test/cluster"
)

// The widgets get an etcd whose revisions are far behind those of the main one, where the bins stay.
func TestMishapOfAResourceWithAnEtcdOfItsOwn(t *testing.T) {
	t.Parallel()
	c := startScenario(t, arrangement{oldCluster: true})
	own, err := cluster.StartEtcd(t.Context(), filepath.Join(c.Dir, "widgets-etcd"))
	c.check(err)
	t.Cleanup(own.Kill)
	c.etcdFlags = []string{"--etcd-servers-overrides=" + group + "/widgets#" + own.URL}
	c.thereAndBack()

	c.wantText(c.etcdctl("get", "--prefix", "--keys-only", c.install.EtcdPrefix+"/_strata/"), "/override/widgets")
	left, err := own.Etcdctl(t.Context(), "get", "--prefix", "--keys-only", c.install.EtcdPrefix+"/"+group)
	if err != nil || left != "" {
		t.Errorf("the undo left %q in the widgets' etcd: %v", left, err)
	}
}
