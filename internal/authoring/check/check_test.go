package check_test

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/strata/strata/internal/authoring/check"
	"github.com/strata/strata/internal/servertest"
	"github.com/strata/strata/internal/servertest/pooltest"
	"github.com/strata/strata/pkg/generated/clientset/versioned"
)

const (
	fullStatus = "status: {replicas: 3, readyReplicas: 2, updatedReplicas: 1}\n"
	// allChecks is ten at each of three versions, and one create.
	allChecks = 31
)

func TestCheck(t *testing.T) {
	server := servertest.Start(t, pooltest.API())
	b := bench{server, versioned.NewForConfigOrDie(server.Config)}
	t.Run("a sound kind passes", b.testSoundKind)
	t.Run("faults are found", b.testFaults)
	t.Run("the changes of others are no loss", b.testOtherWriters)
	t.Run("what cannot be tested is skipped", b.testSkips)
	t.Run("bad input", b.testBadInput)
	t.Run("an interrupt leaves nothing", b.testInterrupt)
}

func (b bench) testSoundKind(t *testing.T) {
	o := b.run(t.Context(), t, noFault, example(t, "v1")+fullStatus+"---\n"+example(t, "v1beta1")+"---\n"+example(t, "v1alpha1"))
	for _, want := range []string{
		"WorkerPool.workloads.strata.dev \"render\", as seen at v1\n\nCHECK            v1     v1beta1   v1alpha1\nschema           pass   pass      pass\n",
		"\"thumbnails\", as seen at v1alpha1",
		fmt.Sprintf("\n%d passed, 0 failed, 0 skipped\n", 3*allChecks),
	} {
		if o.code != 0 || !strings.Contains(o.stdout, want) {
			t.Errorf("want exit 0 and %q, got %+v", want, o)
		}
	}
	if !strings.HasPrefix(o.stderr, "This creates copies of WorkerPool") {
		t.Errorf("the first words are not a notice: %s", o.stderr)
	}
}

// wantOnly fails unless exactly the wanted checks are among got, each with its text.
func wantOnly(t *testing.T, got, want map[string]string) {
	t.Helper()
	if !maps.EqualFunc(got, want, strings.Contains) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func putAt(version string) func(*http.Request) bool {
	return func(r *http.Request) bool {
		return is(r, http.MethodPut, "/"+version+"/") && path.Base(path.Dir(r.URL.Path)) == "workerpools"
	}
}

func (b bench) testFaults(t *testing.T) {
	everyPut := func(version, detail string) map[string]string {
		return map[string]string{"write-back " + version: detail, "no-annotations " + version: detail, "apply " + version: detail}
	}
	for name, c := range map[string]struct {
		fault fault
		want  map[string]string
	}{
		"a dropped field": {
			editing(putAt("v1beta1"), func(obj map[string]any) { unstructured.RemoveNestedField(obj, "spec", "podLabels") }),
			everyPut("v1beta1", "lost spec.template.labels.tier"),
		},
		"a reordered list": {
			editing(putAt("v1beta1"), func(obj map[string]any) {
				metrics, _, _ := unstructured.NestedFieldNoCopy(obj, "spec", "autoscaling", "metrics")
				slices.Reverse(metrics.([]any))
			}),
			everyPut("v1beta1", "reordered spec.autoscaling.metrics"),
		},
		"a field lost on create": {
			editing(func(r *http.Request) bool { return is(r, http.MethodPost, "/workerpools") }, func(obj map[string]any) {
				unstructured.RemoveNestedField(obj, "spec", "autoscaling", "scaleDownStabilizationSeconds")
			}),
			map[string]string{"create v1": "lost spec.autoscaling.scaleDownStabilizationSeconds"},
		},
		"a lossy status": {
			editing(func(r *http.Request) bool { return is(r, http.MethodPut, "/v1alpha1/", "/status") }, func(obj map[string]any) {
				unstructured.RemoveNestedField(obj, "status", "readySize")
			}),
			map[string]string{"status v1alpha1": "lost status.readyReplicas"},
		},
		"a scale that does something else": {
			editing(func(r *http.Request) bool { return is(r, http.MethodPut, "/v1alpha1/", "/scale") }, func(obj map[string]any) {
				obj["spec"] = map[string]any{"replicas": 3}
			}),
			map[string]string{"scale v1alpha1": "asked for 2 replicas, and /scale answered 3"},
		},
		"lost owners": {
			editing(putAt("v1alpha1"), func(obj map[string]any) {
				obj["metadata"].(map[string]any)["managedFields"] = []any{map[string]any{}}
			}),
			map[string]string{"apply v1alpha1": "lost the owner of metadata.annotations.description"},
		},
		"a list in another version": {
			func(w http.ResponseWriter, r *http.Request, server http.Handler) {
				if r.URL.Query().Has("fieldSelector") {
					r.URL.Path = strings.Replace(r.URL.Path, "/v1beta1/", "/v1/", 1)
				}
				server.ServeHTTP(w, r)
			},
			map[string]string{"list v1beta1": "the answer is in workloads.strata.dev/v1,", "watch v1beta1": "the answer is in workloads.strata.dev/v1,"},
		},
		"an empty schema": {
			rewriting(func(r *http.Request) bool { return is(r, http.MethodGet, "/openapi/", "/v1beta1") }, `"properties"`, `"x-properties"`),
			map[string]string{"schema v1beta1": "the schema is empty"},
		},
		"a dangling reference": {
			rewriting(func(r *http.Request) bool { return is(r, http.MethodGet, "/openapi/", "/v1beta1") }, `v1beta1.EnvVar":`, `v1beta1.Other":`),
			map[string]string{"schema v1beta1": "not published: dev.strata.workloads.v1beta1.EnvVar"},
		},
		"a subresource at only some versions": {
			rewriting(func(r *http.Request) bool { return r.URL.Path == "/apis/workloads.strata.dev/v1alpha1" }, "workerpools/scale", "others/scale"),
			map[string]string{"subresources v1alpha1": "/scale is served at v1 and v1beta1 but not here"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			o := b.run(t.Context(), t, c.fault, example(t, "v1")+fullStatus, "-o", "json")
			wantOnly(t, o.with(t, check.Fail), c.want)
			if o.code != 1 {
				t.Errorf("exit %d, want 1", o.code)
			}
		})
	}
}

func (b bench) testOtherWriters(t *testing.T) {
	var writes atomic.Int64
	// The controller removes a part of the status right after each put, and gets in before every third.
	control := func(r *http.Request) {
		parts := strings.Split(r.URL.Path, "/")
		patch := fmt.Appendf(nil, `{"status": {"readyReplicas": null, "replicas": %d}}`, 10+writes.Add(1))
		if _, err := b.client.WorkloadsV1().WorkerPools(parts[5]).Patch(r.Context(), parts[7], types.MergePatchType, patch, metav1.PatchOptions{}, "status"); err != nil {
			t.Error(err)
		}
	}
	controller := func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Method != http.MethodPut {
			server.ServeHTTP(w, r)
			return
		}
		if writes.Load()%3 == 0 {
			control(r)
		}
		answer := httptest.NewRecorder()
		server.ServeHTTP(answer, r)
		control(r)
		maps.Copy(w.Header(), answer.Header())
		w.WriteHeader(answer.Code)
		_, _ = answer.Body.WriteTo(w)
	}
	webhook := editing(func(r *http.Request) bool { return putAt("v1")(r) || putAt("v1beta1")(r) }, func(obj map[string]any) {
		obj["spec"].(map[string]any)["replicas"] = 10 + writes.Add(1)
	})
	for name, f := range map[string]fault{"a controller": controller, "a webhook": webhook} {
		o := b.run(t.Context(), t, f, example(t, "v1")+fullStatus, "-o", "json")
		passed := o.with(t, check.Pass)
		if o.code != 0 || len(passed) != allChecks {
			t.Errorf("%s: exit %d, failed %q, skipped %q", name, o.code, o.with(t, check.Fail), o.with(t, check.Skip))
		}
		if name == "a webhook" && !strings.HasSuffix(passed["write-back v1"], "spec.replicas") {
			t.Errorf("the report does not say what was left out: %q", passed["write-back v1"])
		}
	}
}

func (b bench) testSkips(t *testing.T) {
	const denial = `User "ann" cannot update resource "workerpools/scale"`
	o := b.run(t.Context(), t, refusing(func(r *http.Request) bool { return is(r, http.MethodPut, "/scale") }, http.StatusForbidden, denial), example(t, "v1"), "-o", "json")
	wantOnly(t, o.with(t, check.Skip), map[string]string{"scale v1": denial, "scale v1beta1": denial, "scale v1alpha1": denial})
	if o.code != 0 {
		t.Errorf("exit %d with only skips", o.code)
	}

	down := refusing(func(r *http.Request) bool { return strings.Contains(r.URL.Path, "/v1alpha1") }, http.StatusServiceUnavailable, "down")
	if skipped := b.run(t.Context(), t, down, example(t, "v1"), "-o", "json").with(t, check.Skip); len(skipped) != 10 || !strings.Contains(skipped["get v1alpha1"], "discovery of") {
		t.Errorf("with a version down, skipped: %q", skipped)
	}

	for method, want := range map[string]string{http.MethodPost: "cannot create a copy", http.MethodDelete: "nothing was created, as it could not be removed"} {
		denied := refusing(func(r *http.Request) bool { return is(r, method, "/workerpools") }, http.StatusForbidden, "no \x1b[2J way")
		o := b.run(t.Context(), t, denied, example(t, "v1"))
		if o.code != 1 || !strings.Contains(o.stderr, want) || !strings.HasSuffix(o.stdout, "6 passed, 0 failed, 25 skipped\n") || strings.Contains(o.stdout+o.stderr, "\x1b") {
			t.Errorf("without %s: %+v", method, o)
		}
	}
}

func (b bench) testBadInput(t *testing.T) {
	pool := example(t, "v1")
	clusterScoped := rewriting(func(r *http.Request) bool { return r.URL.Path == "/apis/workloads.strata.dev/v1" }, `"namespaced":true`, `"namespaced":false`)
	for _, c := range []struct {
		fault  fault
		sample string
		args   []string
		code   int
		want   string
	}{
		{noFault, pool + "---\napiVersion: example.com/v1\nkind: Sign\n", nil, 1, `does not serve the kind "Sign" in "example.com/v1"`},
		{noFault, strings.Replace(pool, "/v1", "/v2", 1), nil, 1, "give a sample at workloads.strata.dev/v1 or workloads.strata.dev/v1beta1"},
		{noFault, strings.Replace(pool, "strategy:", "stratgy:", 1), nil, 1, `unknown field "spec.stratgy"`},
		{noFault, strings.Replace(pool, "replicas: 3", "replicas: -3", 1), nil, 1, "spec.replicas: Invalid value"},
		{noFault, "", nil, 1, "cannot read standard input: it holds no object"},
		{noFault, pool, []string{"-n", "Not/One"}, 2, "cannot be a namespace"},
		{noFault, pool, []string{"--context", "other"}, 1, `context "other" does not exist`},
		{clusterScoped, pool, nil, 2, "allow that with --yes"},
	} {
		if o := b.run(t.Context(), t, c.fault, c.sample, c.args...); o.code != c.code || !strings.Contains(o.stderr, c.want) {
			t.Errorf("want exit %d and %q, got %+v", c.code, c.want, o)
		}
	}
}

func (b bench) testInterrupt(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	// The interrupt comes while a create is on its way to the server.
	o := b.run(ctx, t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if is(r, http.MethodPost, "/namespaces/mine/workerpools") {
			interrupt()
		}
		server.ServeHTTP(w, r)
	}, example(t, "v1"), "-n", "mine", "-o", "json")
	if skipped := o.with(t, check.Skip); o.code != 1 || len(skipped) != 25 || !strings.Contains(o.stderr, "interrupted") {
		t.Errorf("got %+v", o)
	}
}
