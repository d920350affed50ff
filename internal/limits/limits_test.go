package limits_test

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/rest"

	"github.com/strata/strata/internal/extent"
	"github.com/strata/strata/internal/limits"
	"github.com/strata/strata/internal/servertest"
	"github.com/strata/strata/internal/servertest/pooltest"
	v1 "github.com/strata/strata/pkg/apis/workloads/v1"
	"github.com/strata/strata/pkg/apis/workloads/v1alpha1"
)

const (
	pools = "/apis/workloads.strata.dev/v1alpha1/namespaces/default/workerpools"

	asJSON      = "application/json"
	asYAML      = "application/yaml"
	asProtobuf  = "application/vnd.kubernetes.protobuf"
	asApply     = "application/apply-patch+yaml"
	asMerge     = "application/merge-patch+json"
	asStrategic = "application/strategic-merge-patch+json"
	asJSONPatch = "application/json-patch+json"
)

func post(contentType, body string) servertest.Request {
	return servertest.Request{Method: http.MethodPost, Path: pools + "?dryRun=All", ContentType: contentType, Body: body}
}

func patch(contentType, body string) servertest.Request {
	return servertest.Request{Method: http.MethodPatch, Path: pools + "/pool?dryRun=All&fieldManager=test", ContentType: contentType, Body: body}
}

// object returns a pool with more members in its spec.
func object(name, members string) string {
	return `{"apiVersion":"workloads.strata.dev/v1alpha1","kind":"WorkerPool","metadata":{"name":"` + name + `"},"spec":{"image":"image",` + members + `}}`
}

func yamlObject(name, lines string) string {
	return "apiVersion: workloads.strata.dev/v1alpha1\nkind: WorkerPool\nmetadata: {name: " + name + "}\nspec:\n  image: image\n  " + lines + "\n"
}

// everyWay returns the requests that write a member of the spec, in each text format.
func everyWay(field, value string) map[string]servertest.Request {
	member := fmt.Sprintf("%q: %s", field, value)
	return map[string]servertest.Request{
		"JSON":          post(asJSON, object("new", member)),
		"YAML":          post(asYAML, yamlObject("new", member)),
		"apply of JSON": patch(asApply, object("pool", member)),
		"apply of YAML": patch(asApply, yamlObject("pool", member)),
		"merge":         patch(asMerge, `{"spec":{`+member+`}}`),
		"strategic":     patch(asStrategic, `{"spec":{`+member+`}}`),
		"JSON patch":    patch(asJSONPatch, `[{"op":"add","path":"/spec/`+field+`","value":`+value+`}]`),
	}
}

// inProtobuf encodes a pool, and puts other texts in place of its cpu and image.
func inProtobuf(t *testing.T, cpu, image string) servertest.Request {
	standIn := resource.MustParse(strings.Repeat("7", len(cpu)))
	pool := &v1alpha1.WorkerPool{Spec: v1alpha1.WorkerPoolSpec{Image: image, CPU: &standIn}}
	pool.Name, pool.APIVersion, pool.Kind = "new", "workloads.strata.dev/v1alpha1", "WorkerPool"
	return post(asProtobuf, strings.Replace(encodeProtobuf(t, pool), standIn.String(), cpu, 1))
}

func encodeProtobuf(t *testing.T, obj runtime.Object) string {
	encoded, err := runtime.Encode(protobuf.NewSerializer(nil, nil), obj)
	if err != nil {
		t.Fatal(err)
	}
	return string(encoded)
}

func TestBodies(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, pooltest.API())
	if code, body := s.Do(servertest.Request{Method: http.MethodPost, Path: pools, Body: object("pool", `"size":1`)}); code != http.StatusCreated {
		t.Fatal(body)
	}
	// expect takes the first digit of a status code.
	expect := func(t *testing.T, way string, request servertest.Request, class int, phrase string) {
		t.Helper()
		if code, body := servertest.Do(t, s.Config, request); code/100 != class || !strings.Contains(body, phrase) {
			t.Errorf("%s: got %d, want %dxx and %q: %.400s", way, code, class, phrase, body)
		}
	}
	expectEveryWay := func(t *testing.T, field, value string, class int, phrase string) {
		t.Helper()
		for way, request := range everyWay(field, value) {
			expect(t, fmt.Sprintf("%s with %.30s", way, value), request, class, phrase)
		}
	}

	t.Run("size", func(t *testing.T) {
		expectEveryWay(t, "command", `["`+strings.Repeat("x", limits.MaxBodyBytes)+`"]`, 4, "limit of 3 MiB")
		expect(t, "object", everyWay("command", `["`+strings.Repeat("x", 1<<20)+`"]`)["JSON"], 4, "limit is 1 MiB")
	})

	t.Run("malformed parameters of the type", func(t *testing.T) {
		for _, parameters := range []string{"; a=1; a=2", "; a", `; a="`, ";;"} {
			expect(t, parameters, patch(asApply+parameters, yamlObject("pool", "")+"---\na: b\n"), 4, "several YAML documents")
			expect(t, parameters, patch(asStrategic+parameters, `{"a": [`+strings.Repeat("1,", 10_000)+`1]}`), 4, "limit of 10000 entries")
			expect(t, parameters, patch(asApply+parameters, yamlObject("pool", "")), 2, "")
		}
	})

	t.Run("nesting", func(t *testing.T) {
		nested := func(depth int) string { return strings.Repeat(`{"a":`, depth) + "1" + strings.Repeat("}", depth) }
		expectEveryWay(t, "unknown", nested(extent.MaxDepth), 4, "limit of 100 levels")
		expectEveryWay(t, "unknown", strings.Repeat("[", 1<<20), 4, "")
		expect(t, "at the limit", everyWay("unknown", nested(extent.MaxDepth-2))["YAML"], 2, "")
		expectEveryWay(t, "command", `["\"`+strings.Repeat("[{", extent.MaxDepth)+`"]`, 2, "[{[{")
	})

	t.Run("entries", func(t *testing.T) {
		list := func(count int, item string) string { return "[" + strings.Repeat(item+", ", count-1) + item + "]" }
		expectEveryWay(t, "command", list(100_001, `""`), 4, "entries in lists and maps")
		expectEveryWay(t, "unknown", list(20_001, "{}"), 4, "objects in lists")
		expect(t, "strategic", everyWay("command", list(10_001, `""`))["strategic"], 4, "limit of 10000 entries")
		expect(t, "strategic", everyWay("unknown", list(4_001, "{}"))["strategic"], 4, "limit of 4000 objects")
		expect(t, "within the limit", everyWay("command", list(94_900, `""`))["JSON"], 2, "")
		// Such an object could be created, but not sent back with its metadata.
		expect(t, "an object", everyWay("command", list(99_990, `""`))["JSON"], 4, "the object at v1 has more than the limit of 95000 entries")
		expect(t, "within the limit", everyWay("unknown", list(20_000, "{}"))["JSON"], 2, "")
	})

	t.Run("entries in protobuf", func(t *testing.T) {
		commands := func(count int) runtime.Object {
			return &v1alpha1.WorkerPool{ObjectMeta: metav1.ObjectMeta{Name: "new"}, Spec: v1alpha1.WorkerPoolSpec{Image: "image", Command: make([]string, count)}}
		}
		owners := metav1.ObjectMeta{OwnerReferences: make([]metav1.OwnerReference, 20_001)}
		containers := &v1.WorkerPool{TypeMeta: metav1.TypeMeta{APIVersion: "workloads.strata.dev/v1", Kind: "WorkerPool"}}
		containers.Spec.Template.Containers = []v1.Container{{Env: make([]v1.EnvVar, 20_000)}}
		scale := post(asProtobuf, encodeProtobuf(t, &autoscalingv1.Scale{ObjectMeta: owners}))
		scale.Method, scale.Path = http.MethodPut, pools+"/pool/scale"

		expect(t, "strings", post(asProtobuf, encodeProtobuf(t, commands(100_001))), 4, "the body has more than the limit of 100000 entries")
		expect(t, "metadata", post(asProtobuf, encodeProtobuf(t, &v1alpha1.WorkerPool{ObjectMeta: owners})), 4, "the body has more than the limit of 20000 objects")
		expect(t, "another version", post(asProtobuf, encodeProtobuf(t, containers)), 4, "the body has more than the limit of 20000 objects")
		expect(t, "a Scale", scale, 4, "the body has more than the limit of 20000 objects")
		expect(t, "within the limit", post(asProtobuf, encodeProtobuf(t, commands(25_000))), 2, "")
		expect(t, "a text that reads like a list", inProtobuf(t, "1", "a"+strings.Repeat("\x1a\x00", 25_000)+"z"), 2, "")
	})

	t.Run("errors", func(t *testing.T) {
		var members []string
		for i := range 1000 {
			members = append(members, fmt.Sprintf(`"=%d":""`, i))
		}
		invalid := "{" + strings.Join(members, ",") + "}"
		expect(t, "env", everyWay("env", invalid)["JSON"], 4, "800 more errors are not listed")
		expect(t, "labels", patch(asMerge, `{"metadata":{"labels":`+invalid+`}}`), 4, "800 more errors are not listed")
	})

	t.Run("aliases", func(t *testing.T) {
		doubling := "a0: &a0 [x, x]"
		for i := range 60 {
			doubling += fmt.Sprintf("\n  a%d: &a%[1]d [*a%d, *a%[2]d]", i+1, i)
		}
		for lines, phrase := range map[string]string{
			doubling: "aliases expanded",
			"command: [&a " + strings.Repeat("x", 1<<20) + strings.Repeat(", *a", 10000) + "]": "aliases expanded",
			"command: &a [*a]": "limit of 100 levels",
		} {
			expect(t, "YAML", post(asYAML, yamlObject("new", lines)), 4, phrase)
			expect(t, "apply", patch(asApply, yamlObject("pool", lines)), 4, phrase)
		}
		expect(t, "in earnest", post(asYAML, yamlObject("new", "command: [&a twice, *a]")), 2, `["twice","twice"]`)
	})

	t.Run("quantities", func(t *testing.T) {
		const phrase = "exponent of 999"
		for _, absurd := range []string{"1e999999999", "1E-999999999", "0.0e+999999999", strings.Repeat("9", 100000)} {
			expectEveryWay(t, "cpu", `"`+absurd+`"`, 4, phrase)
			expect(t, "a bare number", everyWay("cpu", absurd)["JSON"], 4, phrase)
			expectEveryWay(t, "command", `["`+absurd+`"]`, 2, absurd)
		}
		expectEveryWay(t, "cpu", `"1\u0065-\u003999999999"`, 4, "quantit")
		expect(t, "protobuf", inProtobuf(t, "1e-999999999", "image"), 4, phrase)
		expect(t, "protobuf text", inProtobuf(t, "1", "1e-999999999"), 2, "1e-999999999")
		expect(t, "moved by a patch", patch(asJSONPatch,
			`[{"op":"add","path":"/spec/command","value":["1e-999999999"]},{"op":"move","from":"/spec/command/0","path":"/spec/cpu"}]`), 4, phrase)

		s.Do(servertest.Request{Method: http.MethodPost, Path: strings.Replace(pools, "v1alpha1", "v1", 1), Body: `{"metadata":{"name":"limited"},
			"spec":{"template":{"containers":[{"name":"worker","image":"image","resources":{"limits":{"cpu":"7777m"}}}]}}}`})
		_, export := s.Do(servertest.Request{Method: http.MethodGet, Path: pools + "/limited"})
		expect(t, "in a carrier", post(asJSON, strings.NewReplacer("7777m", "1e-999999999", "resourceVersion", "ignored").Replace(export)), 4, phrase)

		// The handlers meet the fields in another order than the body has them.
		const badTime = `"status":{"conditions":[{"type":"A","lastTransitionTime":"bad"}]},"spec":{"image":"a","cpu":"1e-999999999"}}`
		expect(t, "after a bad time, applied", patch(asApply, `{"apiVersion":"workloads.strata.dev/v1alpha1","kind":"WorkerPool",`+badTime), 4, phrase)
		expect(t, "after a bad time, merged", patch(asStrategic, "{"+badTime), 4, phrase)
		lastApplied := strconv.Quote(object("annotated", `"cpu":"1e-999999999"`))
		s.Do(servertest.Request{Method: http.MethodPost, Path: pools, Body: `{"metadata":{"name":"annotated",
			"annotations":{"kubectl.kubernetes.io/last-applied-configuration":` + lastApplied + `}},"spec":{"image":"first"}}`})
		if code, answer := s.Do(servertest.Request{Method: http.MethodPatch, Path: pools + "/annotated?fieldManager=kubectl", ContentType: asApply, Body: object("annotated", `"size":1`)}); code != http.StatusConflict {
			t.Errorf("in the last-applied annotation: want a conflict, got %d %s", code, answer)
		}
		expect(t, "malformed, in a JSON patch", patch(asJSONPatch, `[{"op":"add","path":"/spec/cpu","value":"lots"}]`), 4, `"field":"spec.cpu"`)

		// Past 2^63-1, a quantity may not read back as it was written.
		expectEveryWay(t, "memory", `"7Ei"`, 2, `"7Ei"`)
		expectEveryWay(t, "memory", `"16Ei"`, 4, "spec.memory")
		expectEveryWay(t, "cpu", `"1000E"`, 4, "spec.cpu")
		expectEveryWay(t, "cpu", `"1000e999"`, 4, "spec.cpu")
	})

	t.Run("files as people save them", func(t *testing.T) {
		clean := yamlObject("pool", "command: [größe]")
		for name, body := range map[string]string{
			"CRLF":            strings.ReplaceAll(clean, "\n", "\r\n"),
			"byte order mark": "\ufeff" + clean,
			"JSON with one":   "\ufeff" + object("pool", `"command":["größe"]`),
			"empty documents": "---\n# nothing\n---\n---\n" + clean + "---\n\n---\n",
			"both":            "\ufeff---\r\n---\r\n" + strings.ReplaceAll(clean, "\n", "\r\n"),
		} {
			expect(t, name, patch(asApply, body), 2, `"command":["größe"]`)
			expect(t, name, post(asYAML, strings.Replace(body, "pool", "new", 1)), 2, `"command":["größe"]`)
		}
		expect(t, "JSON", post(asJSON, "\ufeff"+object("new", `"size":1`)), 2, "")
		expect(t, "two objects", patch(asApply, clean+"---\n"+clean), 4, "several YAML documents")
		expect(t, "Latin-1", post(asJSON, object("new", "\"command\":[\"gr\xf6\xdfe\"]")), 4, "UTF-8")
	})
}

func TestRequestsInFlight(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, pooltest.API(), "--max-mutating-requests-inflight", "1")
	client, err := rest.HTTPClientFor(s.Config)
	if err != nil {
		t.Fatal(err)
	}
	// Of two writes whose bodies never end, one is let in, and the other is answered.
	answers := make(chan string, 2)
	for range 2 {
		body, sender := io.Pipe()
		defer func() { _ = sender.Close() }()
		go func() {
			response, err := client.Post(s.Config.Host+pools, asJSON, body)
			if err != nil {
				answers <- err.Error()
				return
			}
			defer func() { _ = response.Body.Close() }()
			text, _ := io.ReadAll(response.Body)
			answers <- response.Status + ": " + string(text)
		}()
	}
	if answer := <-answers; !strings.HasPrefix(answer, "429") || !strings.Contains(answer, "1 writes in flight") {
		t.Errorf("got %s", answer)
	}
	if code, body := s.Do(servertest.Request{Method: http.MethodGet, Path: pools}); code != http.StatusOK {
		t.Errorf("a read beside the write: got %d: %s", code, body)
	}
}
