//go:build e2e

package adopt

import (
	"fmt"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// BenchmarkPause measures how long a writer is held up, at two sizes.
func BenchmarkPause(b *testing.B) {
	for _, size := range []int{100, 10_000} {
		b.Run(fmt.Sprint("objects=", size), func(b *testing.B) {
			f := newFixture(b, arrangement{ownEtcd: true, noControllers: true})
			f.apply(widget("v1", "name: counter", "replicas: 0"))
			widgets := widgetsAt(f.Config, "v1")
			var creators errgroup.Group
			creators.SetLimit(32)
			for i := range size - 1 {
				creators.Go(func() error {
					_, err := widgets.Create(b.Context(), &unstructured.Unstructured{Object: map[string]any{
						"apiVersion": group + "/v1", "kind": "Widget", "metadata": map[string]any{"name": fmt.Sprint("widget-", i)},
						"spec": map[string]any{"replicas": int64(i), "colour": "red", "tags": []any{"a", "b", "c"}},
					}}, metav1.CreateOptions{})
					return err
				})
			}
			f.check(creators.Wait())
			f.startServers()
			c := f.startClients()

			totals := map[string]time.Duration{}
			for b.Loop() {
				for _, move := range []string{"adopt", "undo"} {
					c.takePause()
					began := time.Now()
					f.wantText(f.adopt(fmt.Sprint("--undo=", move == "undo")), fmt.Sprintf("widgets.%s: %d objects", group, size))
					totals[move+"-s"] += time.Since(began)
					pause, _ := c.takePause()
					totals[move+"-pause-s"] += pause
				}
			}
			c.wantNoFaults()
			for unit, total := range totals {
				b.ReportMetric(total.Seconds()/float64(b.N), unit)
			}
		})
	}
}
