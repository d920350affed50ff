package crdobjects

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/rest"
)

func TestEachPage(t *testing.T) {
	const expired = `{"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": 410, "reason": "Expired", "metadata": {"continue": "newer"}}`
	page := func(name, metadata string) string {
		return fmt.Sprintf(`{"metadata": {%s}, "items": [{"apiVersion": "example.com/v1", "metadata": {"namespace": "ns", "name": %q, "resourceVersion": "3"}}]}`, metadata, name)
	}
	first := page("a", `"resourceVersion": "7", "continue": "next", "remainingItemCount": 1`)
	for _, test := range []struct {
		name    string
		list    List
		answers map[string]string
		want    []string
	}{
		{"other versions are read at the same revision", List{AlsoAt: []string{"v2"}}, map[string]string{
			"v1?": first, "v2?&resourceVersion=7&resourceVersionMatch=Exact": first,
			"v1?continue=next&": page("b", `"resourceVersion": "7"`), "v2?continue=next&": page("b", `"resourceVersion": "7"`),
		}, []string{"ns/a at 7, 1 of 2, 1 other", "ns/b at 7, 2 of 2, 1 other"}},
		{"a list goes on after a compaction", List{MayOutlastCompaction: true}, map[string]string{
			"v1?": first, "v1?continue=next&": expired, "v1?continue=newer&": page("b", `"resourceVersion": "9"`),
		}, []string{"ns/a at 7, 1 of 2, 0 other", "ns/b at 9, 2 of 2, 0 other"}},
		{"a list of one revision does not", List{}, map[string]string{"v1?": first, "v1?continue=next&": expired},
			[]string{"ns/a at 7, 1 of 2, 0 other", "the cluster cannot list widgets.example.com at v1"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			cluster := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				answer, ok := test.answers[strings.NewReplacer("/apis/example.com/", "", "/widgets", "", "limit=500", "").Replace(r.URL.RequestURI())]
				if !ok {
					t.Errorf("the cluster got %s", r.URL)
				}
				if w.Header().Set("Content-Type", "application/json"); answer == expired {
					w.WriteHeader(http.StatusGone)
				}
				_, _ = w.Write([]byte(answer))
			}))
			defer cluster.Close()
			client, err := NewClient(&rest.Config{Host: cluster.URL})
			if err != nil {
				t.Fatal(err)
			}
			crd := &CRD{}
			crd.Name, crd.Spec.Group, crd.Spec.Names.Plural = "widgets.example.com", "example.com", "widgets"
			test.list.CRD, test.list.Version = crd, "v1"
			var got []string
			err = client.EachPage(t.Context(), test.list, func(p Page) error {
				id := p.Objects[0].ID
				got = append(got, fmt.Sprintf("%s at %d, %d of %d, %d other", id, p.Revision, p.Seen, p.Total, len(p.others[id])))
				return nil
			})
			if err != nil {
				got = append(got, strings.Split(err.Error(), ":")[0])
			}
			if diff := cmp.Diff(test.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}
