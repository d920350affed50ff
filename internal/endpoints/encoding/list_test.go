package encoding_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/strata/strata/internal/servertest"
	"github.com/strata/strata/internal/servertest/pooltest"
)

// Past 32 MiB, a list is encoded as it is sent.
func TestALongListIsByteIdentical(t *testing.T) {
	const count = 40
	etcd := servertest.StartEtcd(t)
	plain := newClient(t, servertest.Start(t, pooltest.API(), etcd.Flag(), "--encoding-cache-size=0").Config)
	caching := newClient(t, servertest.Start(t, pooltest.API(), etcd.Flag(), "--encoding-cache-size=8Mi").Config)
	for i := range count {
		plain.send(http.MethodPost, poolsAt("v1alpha1", "a"), asJSON,
			fmt.Appendf(nil, `{"metadata": {"name": "p%d"}, "spec": {"image": "a", "command": [%q]}}`, i, strings.Repeat("x", 900<<10)))
	}
	now, err := etcd.Client.Get(t.Context(), "any")
	if err != nil {
		t.Fatal(err)
	}
	at := fmt.Sprint(poolsAt("v1", "a"), "?resourceVersionMatch=Exact&resourceVersion=", now.Header.Revision)
	for _, accept := range []string{asJSON, asProtobuf} {
		want := plain.send(http.MethodGet, at, accept, nil)
		if got := caching.send(http.MethodGet, at, accept, nil); len(want) < count*900<<10 || !bytes.Equal(got, want) {
			t.Errorf("as %s, the list of %d bytes differs from the plain one of %d", accept, len(got), len(want))
		}
	}
}

func TestTheCachedCellsOfACRDKindFollowTheObject(t *testing.T) {
	etcd := servertest.StartEtcd(t)
	start := func(size string) client {
		return newClient(t, servertest.Start(t, pooltest.API(), etcd.Flag(), "--api=../../../artifacts/examples/crd", "--encoding-cache-size="+size).Config)
	}
	plain, caching := start("0"), start("8Mi")
	queues := func(version string) string { return "/apis/messaging.example.com/" + version + "/namespaces/a/queues" }
	plain.send(http.MethodPost, queues("v1"), asJSON, []byte(`{"apiVersion": "messaging.example.com/v1", "kind": "Queue", "metadata": {"name": "q"}, "spec": {}}`))
	for consumers := range 2 {
		var written metav1.PartialObjectMetadata
		if err := json.Unmarshal(plain.send(http.MethodPatch, queues("v1")+"/q", asJSON, fmt.Appendf(nil, `{"spec": {"consumers": %d}}`, consumers)), &written); err != nil {
			t.Fatal(err)
		}
		for version, cells := range map[string]string{"v1": fmt.Sprintf(`["q",%d,"AtLeastOnce",null]`, consumers), "v1alpha1": `["q","AGE"]`} {
			table := func(c client) string {
				body := c.send(http.MethodGet, queues(version)+"?resourceVersionMatch=Exact&resourceVersion="+written.ResourceVersion, asTable, nil)
				return regexp.MustCompile(`"[0-9ms]+s"]`).ReplaceAllString(string(body), `"AGE"]`)
			}
			if want := table(plain); !strings.Contains(want, cells) || table(caching) != want || table(caching) != want {
				t.Errorf("want %s in both\n%s\n%s", cells, want, table(caching))
			}
		}
	}
}
