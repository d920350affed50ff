package limits_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/strata/strata/internal/servertest"
	"github.com/strata/strata/internal/servertest/pooltest"
)

var versions = []string{"v1", "v1beta1", "v1alpha1"}

func poolsAt(version string) string { return strings.Replace(pools, "v1alpha1", version, 1) }

// twoContainers is a pool at v1 whose containers both have the given members.
func twoContainers(name, members string) string {
	return fmt.Sprintf(`{"apiVersion":"workloads.strata.dev/v1","kind":"WorkerPool","metadata":{"name":%q,"finalizers":["example.com/hold"]},
		"spec":{"template":{"containers":[{"name":"shown","image":"i",%s},{"name":"hidden","image":"i",%[2]s}]}}}`, name, members)
}

func succeed(t testing.TB, s *servertest.Server, method, path, contentType, body string) string {
	t.Helper()
	code, answer := servertest.Do(t, s.Config, servertest.Request{Method: method, Path: path, ContentType: contentType, Body: body})
	if code/100 != 2 {
		t.Fatalf("%s %s: got %d: %.400s", method, path, code, answer)
	}
	return answer
}

func TestWhatWasAcceptedSurvivesAndCanBeRemoved(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, pooltest.API())
	const text = `"command":["crème brûlée","日本語","مرحبا","é 🙂","1e999999999"],`
	succeed(t, s, http.MethodPost, poolsAt("v1"), asJSON, twoContainers("text", text+`"resources":{"requests":{"cpu":0.5,"memory":"1e3"},"limits":{"cpu":"500m"}}`))
	const kept = text + `"resources":{"requests":{"cpu":"500m","memory":"1e3"},"limits":{"cpu":"500m"}}`

	// A quotation mark grows most when it is carried: one in each container takes
	// six bytes. Find the most that is accepted, to within 16.
	large := func(count int) string { return twoContainers("large", `"command":["`+strings.Repeat(`\"`, count)+`"]`) }
	count := 1<<20/6 - 512
	for step := 256; step >= 16; step /= 2 {
		if code, _ := s.Do(servertest.Request{Method: http.MethodPost, Path: poolsAt("v1") + "?dryRun=All", Body: large(count + step)}); code == http.StatusCreated {
			count += step
		}
	}
	succeed(t, s, http.MethodPost, poolsAt("v1"), asJSON, large(count))
	if size := len(succeed(t, s, http.MethodGet, pools+"/large", "", "")); size < 1<<20-1024 {
		t.Fatalf("the largest pool has only %d bytes", size)
	}

	for _, stored := range []string{"v1alpha1", "v1beta1"} {
		s.Restart("--storage-version", "workerpools="+stored)
		if stdout, _, err := servertest.Run(t, pooltest.API(), "storage", "migrate", "--data-dir", s.DataDir); err != nil || !strings.Contains(stdout, "migrated 2 of 2") {
			t.Fatalf("migrating to %s: %v: %s", stored, err, stdout)
		}
		for _, version := range versions {
			for _, name := range []string{"/text", "/large"} {
				path := poolsAt(version) + name
				succeed(t, s, http.MethodPut, path, asJSON, succeed(t, s, http.MethodGet, path, "", ""))
			}
		}
		if got := succeed(t, s, http.MethodGet, poolsAt("v1")+"/text", "", ""); strings.Count(got, kept) != 2 {
			t.Errorf("stored at %s, the pool is %s", stored, got)
		}
	}
	succeed(t, s, http.MethodDelete, pools+"/large", "", "")
	succeed(t, s, http.MethodPatch, pools+"/large?fieldManager=another", asMerge, `{"spec":{"command":["`+strings.Repeat(`\"`, count-200)+`"]}}`)
	succeed(t, s, http.MethodPatch, pools+"/large", asMerge, `{"metadata":{"finalizers":null}}`)
	if code, _ := s.Do(servertest.Request{Method: http.MethodGet, Path: pools + "/large"}); code != http.StatusNotFound {
		t.Errorf("after its deletion the pool gives %d", code)
	}
}

// BenchmarkGrowth shows how the cost of a write grows with the object. Client,
// server and etcd share the process, and all count.
func BenchmarkGrowth(b *testing.B) {
	s := servertest.Start(b, pooltest.API())
	for _, variables := range []int{10, 100, 1000} {
		var env []string
		for i := range variables {
			env = append(env, fmt.Sprintf(`{"name":"VARIABLE_%d","value":"the value of this variable"}`, i))
		}
		name := fmt.Sprint("pool", variables)
		body := twoContainers(name, `"env":[`+strings.Join(env, ",")+`]`)
		apply := poolsAt("v1") + "/" + name + "?fieldManager=bench&force=true"
		succeed(b, s, http.MethodPatch, apply, asApply, body)
		export := succeed(b, s, http.MethodGet, pools+"/"+name, "", "")
		export = strings.Replace(export, `"resourceVersion"`, `"ignored"`, 1)
		serial := 0
		for _, write := range []struct{ name, method, path, contentType, body string }{
			{"apply-v1", http.MethodPatch, apply, asApply, body},
			{"put-v1alpha1", http.MethodPut, pools + "/" + name, asJSON, export},
		} {
			b.Run(fmt.Sprintf("%s/env=%d", write.name, variables), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					serial++
					succeed(b, s, write.method, write.path, write.contentType, strings.Replace(write.body, `"image":"i"`, fmt.Sprintf(`"image":"i%d"`, serial), 1))
				}
			})
		}
	}
}
