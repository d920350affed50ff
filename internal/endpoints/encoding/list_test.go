package encoding_test

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"testing"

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
