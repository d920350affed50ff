package references

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/strata/strata/internal/kind"
)

// forbidden stands for the objects of a resource that the user may not list.
const forbidden = "forbidden"

// fakeCluster has one resource at v1, whose objects are a YAML list.
type fakeCluster struct {
	resource schema.GroupResource
	objects  string
	patches  []string
}

func (c *fakeCluster) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	gv := c.resource.WithVersion("v1").GroupVersion().String()
	listType := "apiVersion: " + gv + ", kind: ThingList"
	if strings.Contains(r.Header.Get("Accept"), "PartialObjectMetadata") {
		listType = "apiVersion: meta.k8s.io/v1, kind: PartialObjectMetadataList"
	}
	var answer string
	w.Header().Set("Content-Type", "application/json")
	switch last := path.Base(r.URL.Path); {
	case r.Method == http.MethodPatch:
		body, _ := io.ReadAll(r.Body)
		c.patches, answer = append(c.patches, r.URL.Path+" "+string(body)), "apiVersion: meta.k8s.io/v1, kind: PartialObjectMetadata"
	case last == "api" && c.resource.Group == "":
		answer = "kind: APIVersions, versions: [v1]"
	case last == "apis" && c.resource.Group != "":
		answer = fmt.Sprintf("kind: APIGroupList, groups: [{name: %s, versions: [{groupVersion: %s, version: v1}]}]", c.resource.Group, gv)
	case last == "v1":
		answer = fmt.Sprintf("kind: APIResourceList, groupVersion: %s, resources: [{name: %s, verbs: [list]}]", gv, c.resource.Resource)
	case last == c.resource.Resource && c.objects == forbidden:
		w.WriteHeader(http.StatusForbidden)
	case last == c.resource.Resource:
		answer = listType + ", items: [" + c.objects + "]"
	}
	encoded, err := yaml.YAMLToJSON([]byte("{" + answer + "}"))
	if err != nil {
		panic(err)
	}
	_, _ = w.Write(encoded)
}

// find searches the cluster for example.com/v1alpha1 Widgets.
func (c *fakeCluster) find(t *testing.T, servedByCRD bool, moveTo string) (found []string) {
	t.Helper()
	server := httptest.NewServer(c)
	defer server.Close()
	widgets := &kind.Kind{Group: "example.com", Name: "Widget", Plural: "widgets"}
	finder, err := NewFinder(&rest.Config{Host: server.URL, QPS: -1}, &kind.Catalog{Name: "strata", Kinds: []*kind.Kind{widgets}}, func(string, int, int) {})
	if err != nil {
		t.Fatal(err)
	}
	finder.ServedByCRD = servedByCRD
	references, err := finder.Find(t.Context(), widgets, "v1alpha1", moveTo)
	if err != nil {
		t.Fatal(err)
	}
	for _, reference := range references {
		text := strings.TrimPrefix(reference.What, c.resource.String()+" ")
		for mark, is := range map[string]bool{" (harmless)": reference.Harmless, " (moved)": reference.Moved} {
			if is {
				text += mark
			}
		}
		found = append(found, text)
	}
	return found
}

// release returns one revision of the Helm release ns/app, as a Secret holds it.
func release(revision int, status, manifest string) string {
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	if err := json.NewEncoder(w).Encode(map[string]string{"manifest": manifest}); err != nil || w.Close() != nil {
		panic(err)
	}
	encoded := base64.StdEncoding.EncodeToString([]byte(base64.StdEncoding.EncodeToString(zipped.Bytes())))
	return fmt.Sprintf(`{metadata: {namespace: ns, name: app.v%d, labels: {owner: helm, name: app, version: "%[1]d", status: %s}}, data: {release: %q}},`, revision, status, encoded)
}

const (
	oldWidget = "apiVersion: example.com/v1alpha1, kind: Widget, name: w"
	newWidget = "apiVersion: example.com/v1, kind: Widget, name: w"
)

func TestWhatNamesAVersion(t *testing.T) {
	const (
		webhooks = "validatingwebhookconfigurations." + admissionGroup
		policies = "validatingadmissionpolicies." + admissionGroup
		oldChart = "kind: Service\n---\n{" + oldWidget + "}"
		newChart = "{" + newWidget + "}"
		inHelm   = "the Helm release ns/app has a Widget at v1alpha1 in revision "
	)
	rule := func(groups, versions, resources string) string {
		return fmt.Sprintf("[{apiGroups: [%q], apiVersions: [%q], resources: [%q]}]", groups, versions, resources)
	}
	webhook := func(rules string) string {
		return "{metadata: {name: x}, webhooks: [{name: hook, rules: " + rules + "}]}"
	}
	for _, test := range []struct{ name, resource, objects, want string }{
		{"an owner", "pods", "{metadata: {namespace: ns, name: x, ownerReferences: [{" + oldWidget + "}]}}", "ns/x is owned by Widget w"},
		{"an owner at another version", "pods", "{metadata: {name: x, ownerReferences: [{" + newWidget + "}]}}", ""},
		{"an owner of another kind", "pods", "{metadata: {name: x, ownerReferences: [{apiVersion: example.com/v1alpha1, kind: Bin}]}}", ""},
		{"an owner of one of the catalog's own objects", "widgets.example.com", "{metadata: {name: x, ownerReferences: [{" + oldWidget + "}]}}", ""},
		{"a resource that may not be listed", "pods", forbidden, "may not be listed"},

		{"a webhook", webhooks, webhook(rule("example.com", "v1alpha1", "widgets")), "x matches v1alpha1 in the webhook hook"},
		{"a webhook for a subresource in any group", webhooks, webhook(rule("*", "v1alpha1", "*/status")), "x matches v1alpha1 in the webhook hook"},
		{"a webhook for every version", webhooks, webhook(rule("example.com", "*", "widgets")), ""},
		{"a webhook for another resource", webhooks, webhook(rule("example.com", "v1alpha1", "bins")), ""},
		{"a policy's exclusion", policies, "{metadata: {name: x}, spec: {matchConstraints: {excludeResourceRules: " + rule("example.com", "v1alpha1", "widgets") + "}}}", "x matches v1alpha1"},
		{"a policy's parameters", policies, "{metadata: {name: x}, spec: {paramKind: {" + oldWidget + "}}}", "x takes its parameters at v1alpha1"},
		{"a binding", "mutatingadmissionpolicybindings." + admissionGroup, "{metadata: {name: x}, spec: {matchResources: {resourceRules: " + rule("example.com", "v1alpha1", "*") + "}}}", "x matches v1alpha1"},

		{"an autoscaler", "horizontalpodautoscalers.autoscaling", "{metadata: {name: x}, spec: {scaleTargetRef: {" + oldWidget + "}}}", "x scales Widget w"},
		{"an autoscaler's metric", "horizontalpodautoscalers.autoscaling", "{metadata: {name: x}, spec: {metrics: [{}, {object: {describedObject: {" + oldWidget + "}}}]}}", "x measures Widget w"},
		{"a vertical autoscaler", "verticalpodautoscalers.autoscaling.k8s.io", "{metadata: {name: x}, spec: {targetRef: {" + oldWidget + "}}}", "x scales Widget w"},

		{"a deployed release", "secrets", release(1, "deployed", oldChart), inHelm + "1"},
		{"a release with a List", "secrets", release(1, "deployed", "{kind: List, items: [{"+oldWidget+"}]}"), inHelm + "1"},
		{"a release whose upgrade failed", "secrets", release(1, "deployed", oldChart) + release(2, "failed", newChart), inHelm + "1"},
		{"a release whose last revision failed", "secrets", release(1, "deployed", newChart) + release(2, "failed", oldChart), inHelm + "2"},
		{"a release that has been upgraded", "secrets", release(9, "superseded", oldChart) + release(10, "deployed", newChart), inHelm + "9 (harmless)"},
		{"an uninstalled release", "secrets", release(1, "uninstalled", oldChart), inHelm + "1 (harmless)"},
		{"a release at another version", "secrets", release(1, "deployed", newChart), ""},
		{"a damaged release", "secrets", "{metadata: {name: x}, data: {release: ''}}", "x is a Helm release that cannot be read (EOF)"},
	} {
		t.Run(test.name, func(t *testing.T) {
			cluster := &fakeCluster{resource: schema.ParseGroupResource(test.resource), objects: test.objects}
			if got := strings.Join(cluster.find(t, false, ""), "; "); got != test.want || cluster.patches != nil {
				t.Errorf("found %q and sent %q, want %q and no patch", got, cluster.patches, test.want)
			}
		})
	}
}

func TestOnlyACRDThatWasLeftBehindIsInTheWay(t *testing.T) {
	for _, test := range []struct{ served, servedByCRD, want bool }{{true, false, true}, {false, false, false}, {true, true, false}} {
		cluster := &fakeCluster{
			resource: schema.ParseGroupResource("customresourcedefinitions.apiextensions.k8s.io"),
			objects:  fmt.Sprintf("{metadata: {name: widgets.example.com}, spec: {versions: [{name: v1alpha1, served: %t}, {name: v1, served: true}]}}", test.served),
		}
		if found := cluster.find(t, test.servedByCRD, ""); (found != nil) != test.want {
			t.Errorf("%+v: found %q", test, found)
		}
	}
}

func TestAMoveChangesOnlyThatReference(t *testing.T) {
	cluster := &fakeCluster{
		resource: schema.GroupResource{Resource: "pods"},
		objects:  "{metadata: {namespace: ns, name: x, ownerReferences: [{" + newWidget + "}, {" + oldWidget + "}]}}",
	}
	got := append(cluster.find(t, false, "v1"), cluster.patches...)
	want := []string{"ns/x is owned by Widget w (moved)", `/api/v1/namespaces/ns/pods/x [` +
		`{"op":"test","path":"/metadata/ownerReferences/1/apiVersion","value":"example.com/v1alpha1"},` +
		`{"op":"test","path":"/metadata/ownerReferences/1/kind","value":"Widget"},` +
		`{"op":"replace","path":"/metadata/ownerReferences/1/apiVersion","value":"example.com/v1"}]`}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
