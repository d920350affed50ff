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

// BenchmarkCommands reports each storage command's CPU time for one object, with that of its etcd
// and of any server, at two sizes. A figure that grows with the size shows a path that is not linear.
func BenchmarkCommands(b *testing.B) {
	const spec = `{replicas: 1, podLabels: {app: pool, tier: batch}, autoscaling: {minReplicas: 1, maxReplicas: 20, metrics: [{resource: cpu, averageUtilization: 70}]},
		container: {name: worker, image: a, command: [worker, --serve], env: [{name: A, value: a}, {name: B, value: b}, {name: C, value: c}, {name: D, value: d}],
		resources: {requests: {cpu: 250m, memory: 256Mi}, limits: {memory: 1Gi}}}}`
	for _, objects := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(objects), func(b *testing.B) {
			spent := map[string]time.Duration{}
			for b.Loop() {
				running := servertest.StartEtcd(b)
				flags := []string{running.Flag()}
				server := servertest.Start(b, pooltest.API(), running.Flag(), storing(v1beta1))
				server.Do(servertest.Request{Method: http.MethodPatch, Path: path(v1beta1, "/sample?fieldManager=creator"), ContentType: applyPatch, Body: manifest(v1beta1, "sample", spec)})
				server.Stop()
				store := etcdtest.On(b, etcd.Clients{Main: running.Client})
				sample := store.Raw("sample")
				store.Delete("sample")
				store.PlantValues(objects, func(i int) string { return strings.Replace(sample, "sample", poolName(i), 1) })
				run := func(name string, args ...string) {
					runtime.GC()
					before := cpuTime(b)
					pprof.Do(b.Context(), pprof.Labels("command", name), func(context.Context) {
						if _, stderr, err := servertest.Run(b, pooltest.API(), slices.Concat([]string{"storage"}, args, flags)...); err != nil {
							b.Fatal(name, err, stderr)
						}
					})
					spent[name] += cpuTime(b) - before
				}
				file := filepath.Join(b.TempDir(), "backup.db")
				run("status", "status")
				run("get", "get", "wp")
				run("snapshot", "snapshot", file)
				server.Restart(running.Flag())
				run("migrate-live", "migrate")
				server.Stop()
				run("migrate", "migrate", "--to", v1beta1)
				server.Restart(running.Flag())
				run("retire-live", "retire", "wp", v1beta1, askNobody)
				server.Stop()
				store.Delete("")
				run("recover", "recover", "--prune", "--from", file)
				flags = nil
				run("restore", "restore", file, "--data-dir", filepath.Join(b.TempDir(), "new"))
			}
			for name, cpu := range spent {
				b.ReportMetric(float64(cpu.Microseconds())/float64(b.N*objects), name+"-µs/object")
			}
		})
	}
}
