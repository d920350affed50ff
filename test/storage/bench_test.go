package storage

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/etcdtest"
	"github.com/strata/strata/internal/servertest"
	"github.com/strata/strata/internal/servertest/pooltest"
)

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	check(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkCommands reports each storage command's time for one object, at two sizes. A figure that grows with the
// size shows a path that is not linear. CPU time includes any server, and the etcd unless -store names a program.
func BenchmarkCommands(b *testing.B) {
	const spec = `{replicas: 1, podLabels: {app: pool, tier: batch}, autoscaling: {minReplicas: 1, maxReplicas: 20, metrics: [{resource: cpu, averageUtilization: 70}]},
		container: {name: worker, image: a, command: [worker, --serve], env: [{name: A, value: a}, {name: B, value: b}, {name: C, value: c}, {name: D, value: d}],
		resources: {requests: {cpu: 250m, memory: 256Mi}, limits: {memory: 1Gi}}}}`
	for _, objects := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(objects), func(b *testing.B) {
			spent := map[string]time.Duration{}
			for b.Loop() {
				client := startStore(b, *storeTool)
				flags := []string{"--etcd-servers=" + client.Endpoints()[0]}
				server := servertest.Start(b, pooltest.API(), flags[0], storing(v1beta1))
				server.Do(servertest.Request{Method: http.MethodPatch, Path: path(v1beta1, "/sample?fieldManager=creator"), ContentType: applyPatch, Body: manifest(v1beta1, "sample", spec)})
				server.Stop()
				pools := etcdtest.On(b, etcd.Clients{Main: client})
				sample := pools.Raw("sample")
				pools.Delete("sample")
				pools.PlantValues(objects, func(i int) string { return strings.Replace(sample, "sample", poolName(i), 1) })
				measure := func(name string, work func()) {
					runtime.GC()
					began, before := time.Now(), cpuTime(b)
					pprof.Do(b.Context(), pprof.Labels("command", name), func(context.Context) { work() })
					spent[name+"-cpu"] += cpuTime(b) - before
					spent[name+"-wall"] += time.Since(began)
				}
				run := func(name string, args ...string) {
					measure(name, func() {
						if _, stderr, err := servertest.Run(b, pooltest.API(), slices.Concat([]string{"storage"}, args, flags)...); err != nil {
							b.Fatal(name, err, stderr)
						}
					})
				}
				file := filepath.Join(b.TempDir(), "backup.db")
				run("status", "status")
				run("get", "get", "wp")
				run("snapshot", "snapshot", file)
				server.Restart(flags[0])
				run("migrate-live", "migrate")
				server.Stop()
				run("migrate", "migrate", "--to", v1beta1)
				server.Restart(flags[0])
				run("retire-live", "retire", "wp", v1beta1, askNobody)
				if *storeTool != "" {
					// Requests through the API, one at a time, show the store's own latency.
					measure("api-patch", func() {
						for i := range objects {
							request := servertest.Request{Method: http.MethodPatch, Path: path(v1, "/"+poolName(i)), ContentType: mergePatch, Body: `{"spec":{"replicas":2}}`}
							if code, body := server.Do(request); code != http.StatusOK {
								b.Fatal(code, body)
							}
						}
					})
				}
				server.Stop()
				pools.Delete("")
				run("recover", "recover", "--prune", "--from", file)
				flags = nil
				run("restore", "restore", file, "--data-dir", filepath.Join(b.TempDir(), "new"))
			}
			for name, total := range spent {
				b.ReportMetric(float64(total.Microseconds())/float64(b.N*objects), name+"-µs/object")
			}
		})
	}
}
