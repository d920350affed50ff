package storage

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/strata/strata/internal/authoring/draw"
	"github.com/strata/strata/internal/carrier"
	"github.com/strata/strata/internal/kind/crdfiles"
	"github.com/strata/strata/internal/objectpath"
	"github.com/strata/strata/internal/servertest"
	"github.com/strata/strata/internal/support/treediff"
)

var (
	drawnAPI     = flag.String("api", "../../artifacts/examples/crd,testdata/awkward.yaml,"+jobsAPI, "the files and folders, with commas between, that TestDrawnObjects serves")
	drawnObjects = flag.Int("objects", 4, "how many objects TestDrawnObjects draws at each version")
	drawnSeed    = flag.Uint64("seed", 1, "the seed of TestDrawnObjects")
)

// TestDrawnObjects holds any CRDs and rules to the rule, on a real server:
//
//	go test ./test/storage -run TestDrawnObjects -api $PWD/crds -objects 20
func TestDrawnObjects(t *testing.T) {
	t.Parallel()
	paths := strings.Split(*drawnAPI, ",")
	set, err := crdfiles.Read(paths...)
	check(t, err)
	flags := []string{"--runtime-config=api/all=true"}
	for _, path := range paths {
		flags = append(flags, "--api="+path)
	}
	s := newSite(t)
	running := s.serve(flags...)
	var kinds []*drawnKind
	mostVersions := 0
	for _, definition := range set.Definitions {
		k := &drawnKind{t: t, crd: definition.CRD, server: &running}
		kinds, mostVersions = append(kinds, k), max(mostVersions, len(k.crd.Spec.Versions))
		for _, v := range k.crd.Spec.Versions {
			k.populate(v)
		}
		k.want = k.answers()
		k.writeBack()
		k.exportAndCreate()
		k.applyAcrossVersions()
	}
	for n := range mostVersions {
		storing := slices.Clone(flags)
		for _, k := range kinds {
			storing = append(storing, "--storage-version="+k.crd.Name+"="+k.nthVersion(n))
		}
		running.Stop()
		running = s.serve(storing...)
		s.run("migrate").exits(0)
		for _, k := range kinds {
			k.unchanged("a migration to " + k.nthVersion(n))
			k.writeBack()
		}
	}
	for _, k := range kinds {
		k.runCheck(s)
	}
}

// drawnKind is one CRD and the objects that were drawn for it.
type drawnKind struct {
	t      *testing.T
	crd    *apiextensionsv1.CustomResourceDefinition
	server *server
	// samples has the largest object of each version, as JSON.
	samples []string
	// want is what each version showed once all were created.
	want map[objectAt]*unstructured.Unstructured
}

type objectAt struct{ name, version string }

func (k *drawnKind) nthVersion(n int) string {
	return k.crd.Spec.Versions[n%len(k.crd.Spec.Versions)].Name
}

func (k *drawnKind) path(version string, rest ...string) string {
	parts := []string{"/apis", k.crd.Spec.Group, version}
	if k.crd.Spec.Scope == apiextensionsv1.NamespaceScoped {
		parts = append(parts, "namespaces/default")
	}
	return strings.Join(slices.Concat(parts, []string{k.crd.Spec.Names.Plural}, rest), "/")
}

func (k *drawnKind) hasStatus(version string) bool {
	return slices.ContainsFunc(k.crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool {
		return v.Name == version && v.Subresources != nil && v.Subresources.Status != nil
	})
}

func (k *drawnKind) text(obj *unstructured.Unstructured) string {
	text, err := json.Marshal(obj)
	check(k.t, err)
	return string(text)
}

func (k *drawnKind) try(method, path string, obj *unstructured.Unstructured) (code int, answer string) {
	return k.server.Do(servertest.Request{Method: method, Path: path + "?fieldValidation=Strict", ContentType: "application/json", Body: k.text(obj)})
}

// write returns nil if the server refuses.
func (k *drawnKind) write(method, path string, obj *unstructured.Unstructured) *unstructured.Unstructured {
	code, answer := k.try(method, path, obj)
	if code >= http.StatusMultipleChoices {
		k.t.Errorf("%s %s of %s: %d: %.1000s", method, path, obj.GetName(), code, answer)
		return nil
	}
	return k.decode(answer)
}

func (k *drawnKind) decode(text string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	check(k.t, obj.UnmarshalJSON([]byte(text)))
	return obj
}

// same compares two objects, less some top-level fields.
func (k *drawnKind) same(what string, want, got *unstructured.Unstructured, except ...string) {
	k.t.Helper()
	for _, d := range treediff.Compare(want.Object, got.Object) {
		if !slices.ContainsFunc(except, func(parent string) bool { return objectpath.Within(d.Path, parent) }) {
			k.t.Errorf("%s %s at %s, after %s: %s was %.300s and is %.300s", want.GetKind(), want.GetName(), want.GetAPIVersion(), what, d.Path, fmt.Sprint(d.Before), fmt.Sprint(d.After))
			return
		}
	}
}

// populate creates objects at a version, each of which must read back as sent.
func (k *drawnKind) populate(v apiextensionsv1.CustomResourceDefinitionVersion) {
	schema, err := draw.Structural(&v)
	check(k.t, err)
	generator, r, largest := draw.New(schema), rand.New(rand.NewPCG(*drawnSeed, uint64(len(k.samples)))), ""
	for i := range *drawnObjects {
		content, err := generator.Object(r)
		check(k.t, err)
		mendCounts(content, v)
		sent := &unstructured.Unstructured{Object: content}
		sent.SetAPIVersion(k.crd.Spec.Group + "/" + v.Name)
		sent.SetKind(k.crd.Spec.Names.Kind)
		sent.SetName(fmt.Sprintf("%s-%d", v.Name, i))
		if text := k.text(sent); len(text) > len(largest) {
			largest = text
		}
		created := k.write(http.MethodPost, k.path(v.Name), sent)
		if created == nil {
			continue
		}
		if k.hasStatus(v.Name) && content["status"] != nil {
			sent.SetResourceVersion(created.GetResourceVersion())
			k.write(http.MethodPut, k.path(v.Name, sent.GetName(), "status"), sent)
		}
		want := k.decode(k.text(sent))
		defaulting.Default(want.Object, schema)
		k.same("its create", want, k.decode(k.server.get(k.path(v.Name, sent.GetName()))), "metadata")
	}
	k.samples = append(k.samples, largest)
}

// mendCounts meets the bounds that /scale adds to the schema's.
func mendCounts(content map[string]any, v apiextensionsv1.CustomResourceDefinitionVersion) {
	if v.Subresources == nil || v.Subresources.Scale == nil {
		return
	}
	for _, path := range []string{v.Subresources.Scale.SpecReplicasPath, v.Subresources.Scale.StatusReplicasPath} {
		fields := strings.Split(path, ".")[1:]
		if count, _, _ := unstructured.NestedInt64(content, fields...); count < 0 || count > math.MaxInt32 {
			// The count was found, so its parents are objects.
			_ = unstructured.SetNestedField(content, int64(1), fields...)
		}
	}
}

func (k *drawnKind) answers() map[objectAt]*unstructured.Unstructured {
	answers := map[objectAt]*unstructured.Unstructured{}
	for _, v := range k.crd.Spec.Versions {
		list, err := k.decode(k.server.get(k.path(v.Name))).ToList()
		check(k.t, err)
		for _, item := range list.Items {
			answers[objectAt{item.GetName(), v.Name}] = &item
		}
	}
	return answers
}

func (k *drawnKind) unchanged(after string) {
	got := k.answers()
	if len(got) != len(k.want) {
		k.t.Fatalf("%s has %d answers after %s, and had %d", k.crd.Name, len(got), after, len(k.want))
	}
	for at, want := range k.want {
		k.same(after, want, got[at], "metadata.resourceVersion")
	}
	k.want = got
}

// writeBack is a client that drops annotations, at every version.
func (k *drawnKind) writeBack() {
	for at, want := range k.want {
		obj := k.decode(k.server.get(k.path(at.version, at.name)))
		k.same("a get", want, obj)
		obj.SetAnnotations(nil)
		k.write(http.MethodPut, k.path(at.version, at.name), obj)
		if k.hasStatus(at.version) {
			k.write(http.MethodPut, k.path(at.version, at.name, "status"), obj)
		}
	}
	k.unchanged("a PUT without annotations at each version")
}

// exportAndCreate copies each object by way of each version whose own schema accepts its view.
func (k *drawnKind) exportAndCreate() {
	for at, view := range k.want {
		export := view.DeepCopy()
		export.Object["metadata"] = map[string]any{"name": "copy"}
		export.SetAnnotations(view.GetAnnotations())
		code, answer := k.try(http.MethodPost, k.path(at.version), export)
		if code == http.StatusUnprocessableEntity && !strings.HasPrefix(at.name, at.version+"-") {
			// That version may require a field that the object lacks, but its carrier must pass.
			if strings.Contains(answer, "carried-spec") {
				k.t.Errorf("%s %s cannot be created at %s: %.1000s", k.crd.Name, at.name, at.version, answer)
			}
			continue
		} else if code != http.StatusCreated {
			k.t.Errorf("a create of %s %s as exported at %s: %d: %.1000s", k.crd.Name, at.name, at.version, code, answer)
			continue
		}
		for _, v := range k.crd.Spec.Versions {
			k.same("an export and create at "+at.version, k.want[objectAt{at.name, v.Name}], k.decode(k.server.get(k.path(v.Name, "copy"))), "metadata", "status")
		}
		k.server.send(http.StatusOK, http.MethodDelete, k.path(at.version, "copy"), "", "")
	}
}

// apply sends all of an object but its metadata and status, as the object named copy.
func (k *drawnKind) apply(manager, version string, content map[string]any) (code int, answer string) {
	obj := &unstructured.Unstructured{Object: map[string]any{"apiVersion": k.crd.Spec.Group + "/" + version, "kind": k.crd.Spec.Names.Kind}}
	maps.Copy(obj.Object, content)
	delete(obj.Object, "status")
	obj.Object["metadata"] = map[string]any{"name": "copy"}
	return k.server.Do(servertest.Request{Method: http.MethodPatch, Path: k.path(version, "copy?fieldManager="+manager), ContentType: applyPatch, Body: k.text(obj)})
}

// applyAcrossVersions applies a copy of each object at its own version, and then what another version shows of it.
func (k *drawnKind) applyAcrossVersions() {
	for at := range k.want {
		if home, _, _ := strings.Cut(at.name, "-"); home != at.version {
			k.applyAt(at, home, "author")
			k.applyAt(at, home, "visitor")
		}
	}
}

var holdsHidden = regexp.MustCompile(`"hidden":|"\+\d+":`)

func (k *drawnKind) applyAt(at objectAt, home, manager string) {
	original, view := k.want[objectAt{at.name, home}], k.want[at]
	what := fmt.Sprintf("an apply of %s by the %s at %s", at.name, manager, at.version)
	if code, answer := k.apply("author", home, original.Object); code != http.StatusCreated {
		k.t.Errorf("an apply of %s %s: %d: %.1000s", k.crd.Name, at.name, code, answer)
		return
	}
	defer k.server.send(http.StatusOK, http.MethodDelete, k.path(home, "copy"), "", "")
	code, answer := k.apply(manager, at.version, view.Object)
	// A list whose keys repeat or are missing at this version cannot be applied there, but must not be in the way.
	misfit := code == http.StatusBadRequest && strings.Contains(answer, "does not fit the schema")
	if misfit {
		code, answer = k.apply("bystander", at.version, nil)
	}
	if code != http.StatusOK {
		k.t.Errorf("%s, %s: %d: %.1000s", k.crd.Name, what, code, answer)
	}
	// A manifest that moves gives up what its new version hides.
	if manager == "visitor" || !holdsHidden.MatchString(view.GetAnnotations()[carrier.SpecKey(k.crd.Spec.Group)]) {
		k.keeps(what, original, home)
	}
	if manager == "visitor" && !misfit {
		// This may leave the object without a field that the author's version requires.
		if code, answer := k.apply("author", home, nil); code != http.StatusOK && code != http.StatusUnprocessableEntity {
			k.t.Errorf("%s, an empty apply after %s: %d: %.1000s", k.crd.Name, what, code, answer)
		}
		what += ", and an empty one by the author"
	}
	k.keeps(what, view, at.version)
}

// keeps expects the copy to have want's values. As in Kubernetes, an apply may state an empty list and not own it.
func (k *drawnKind) keeps(after string, want *unstructured.Unstructured, version string) {
	k.t.Helper()
	got, except := k.decode(k.server.get(k.path(version, "copy"))), []string{"metadata", "status"}
	for _, d := range treediff.Only(treediff.Compare(want.Object, got.Object), treediff.Removed) {
		if !hasScalar(d.Before) {
			except = append(except, d.Path)
		}
	}
	k.same(after, want, got, except...)
}

func hasScalar(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		return slices.ContainsFunc(slices.Collect(maps.Values(value)), hasScalar)
	case []any:
		return slices.ContainsFunc(value, hasScalar)
	}
	return true
}

func (k *drawnKind) runCheck(s site) {
	for _, sample := range k.samples {
		if stdout, stderr, err := servertest.Run(k.t, s.api, "check", "--kubeconfig", k.server.Kubeconfig, "--yes", "-f", tempFile(k.t, sample)); err != nil {
			k.t.Errorf("check: %v\n%.3000s%s", err, stdout, stderr)
		}
	}
}
