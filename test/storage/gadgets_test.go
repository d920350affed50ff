package storage

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

// A Gadget is a kind whose versions each test defines for itself.
const (
	gadgetGroup = "history.example.com"
	gadgetKey   = "/registry/" + gadgetGroup + "/gadgets/default/"
)

// gadgetFiles is one release of the kind's files.
type gadgetFiles struct {
	// specs holds the properties of the spec at v1, v2 and so on. The files lack a version whose entry is empty.
	specs []string
	steps string
}

func (f gadgetFiles) versions() (names []string) {
	for i, spec := range f.specs {
		if spec != "" {
			names = append(names, fmt.Sprint("v", i+1))
		}
	}
	return names
}

func (f gadgetFiles) text() string {
	var versions []string
	for i, spec := range f.specs {
		if spec != "" {
			versions = append(versions, fmt.Sprintf("{name: v%d, served: true, storage: %t, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {%s}}}}}}",
				i+1, len(versions) == 0, spec))
		}
	}
	return fmt.Sprintf("---\n{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: gadgets.%[1]s}, "+
		"spec: {group: %[1]s, scope: Namespaced, names: {plural: gadgets, kind: Gadget}, versions: [%[2]s]}}\n"+
		"---\n{apiVersion: strata.dev/v1, kind: Conversion, metadata: {name: gadgets.%[1]s}, spec: {steps: [%[3]s]}}\n",
		gadgetGroup, strings.Join(versions, ", "), f.steps)
}

func (f gadgetFiles) flag(t *testing.T) string { return "--api=" + tempFile(t, f.text()) }

func storingGadgets(version string) string { return "--storage-version=gadgets=" + version }

func gadgetPath(version, rest string) string {
	return "/apis/" + gadgetGroup + "/" + version + "/namespaces/default/gadgets" + rest
}

func gadgetManifest(version, name, spec string) string {
	return fmt.Sprintf("{apiVersion: %s/%s, kind: Gadget, metadata: {name: %s}, spec: {%s}}", gadgetGroup, version, name, spec)
}

// createGadget applies a new gadget, whose manager is named after the version.
func (s server) createGadget(version, name, spec string) {
	s.t.Helper()
	s.send(http.StatusCreated, http.MethodPatch, gadgetPath(version, "/"+name+"?fieldManager=at-"+version), applyPatch, gadgetManifest(version, name, spec))
}

// editGadget sends a merge patch of the spec.
func (s server) editGadget(version, name, spec string) {
	s.t.Helper()
	s.patch(gadgetPath(version, "/"+name), `{"spec":`+specJSON(s.t, spec)+`}`)
}

func specJSON(t *testing.T, spec string) string {
	t.Helper()
	text, err := yaml.YAMLToJSON([]byte("{" + spec + "}"))
	check(t, err)
	return string(text)
}

// gadgets returns the spec of every gadget as JSON, by "NAME at VERSION".
func (s server) gadgets(versions ...string) map[string]string {
	s.t.Helper()
	specs := map[string]string{}
	for _, version := range versions {
		var list unstructured.UnstructuredList
		check(s.t, list.UnmarshalJSON([]byte(s.get(gadgetPath(version, "")))))
		for _, gadget := range list.Items {
			spec, err := json.Marshal(gadget.Object["spec"])
			check(s.t, err)
			specs[gadget.GetName()+" at "+version] = string(spec)
		}
	}
	return specs
}

func (s server) showsGadget(version, name, spec string) {
	s.t.Helper()
	shown, err := json.Marshal(parse(s.t, s.get(gadgetPath(version, "/"+name))).Object["spec"])
	check(s.t, err)
	same(s.t, name+" at "+version, string(shown), specJSON(s.t, spec))
}

// atEachStorageVersion runs a test on a new etcd for each version, with the flag that makes a server store it.
func atEachStorageVersion(t *testing.T, versions []string, test func(s site, storing string)) {
	t.Parallel()
	for _, version := range versions {
		t.Run("stored at "+version, func(t *testing.T) {
			t.Parallel()
			test(newSite(t), storingGadgets(version))
		})
	}
}
