package main

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/strata/strata/internal/authoring/arbitrary"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/crdfiles"
	"github.com/strata/strata/internal/support/treediff"
)

// The sizes of drawn objects as sent, and how many draws may be spent on finding one.
const (
	minDrawnBytes, maxDrawnBytes = 5 << 10, 10 << 10
	maxDraws                     = 1000
)

// shapes are the objects of a user's kind: samples, or drawn ones.
type shapes struct {
	objects   []*unstructured.Unstructured
	teamField string
}

// loadUsersKind returns the subject of -drawn or -sample.
func (s settings) loadUsersKind() (result subject, err error) {
	var source shapes
	kindName := s.drawn
	if s.sample != "" {
		if source.objects, err = readSamples(s.sample); err != nil {
			return result, fmt.Errorf("-sample: %w", err)
		}
		source.objects = source.objects[:min(len(source.objects), s.shapes)]
		kindName, result.version = source.objects[0].GetKind(), source.objects[0].GroupVersionKind().Version
	}
	set, err := crdfiles.Read(s.api...)
	if err != nil {
		return result, err
	}
	i := slices.IndexFunc(set.Definitions, func(d crdfiles.Definition) bool { return d.CRD.Spec.Names.Kind == kindName })
	if i < 0 {
		return result, fmt.Errorf("-api has no CRD of the kind %q: give it the path of that CRD", kindName)
	}
	definition := set.Definitions[i]
	version, err := clientVersion(definition.CRD, result.version)
	if err != nil {
		return result, err
	}
	result.version, result.teamField = version.Name, addSelectableField(version)
	text, err := withRules(definition)
	if err != nil {
		return result, err
	}
	if definition, err = result.setFile(s.dir, text); err != nil {
		return result, err
	}
	source.teamField = result.teamField
	if s.sample == "" {
		source.objects, err = source.draw(definition, result.version, s.shapes)
	}
	if err == nil && s.save != "" {
		err = os.WriteFile(s.save, toJSON(map[string]any{"apiVersion": "v1", "kind": "List", "items": source.objects}), 0o644)
	}
	result.objectSource = source
	return result, err
}

// readSamples reads one object, or a List of them as kubectl get prints it.
func readSamples(path string) (objects []*unstructured.Unstructured, err error) {
	var file unstructured.Unstructured
	text, err := os.ReadFile(path)
	if err == nil {
		text, err = yaml.ToJSON(text)
	}
	if err == nil {
		err = utiljson.Unmarshal(text, &file.Object)
	}
	if err != nil || !file.IsList() {
		return []*unstructured.Unstructured{&file}, err
	}
	list, err := file.ToList()
	if err != nil || len(list.Items) == 0 {
		return nil, errors.Join(errors.New("the list has no objects"), err)
	}
	for i := range list.Items {
		objects = append(objects, &list.Items[i])
	}
	return objects, nil
}

// clientVersion returns the served version of that name. With no name, it prefers one that is not stored.
func clientVersion(crd *apiextensionsv1.CustomResourceDefinition, name string) (found *apiextensionsv1.CustomResourceDefinitionVersion, err error) {
	for i, v := range crd.Spec.Versions {
		if v.Served && (v.Name == name || name == "" && (found == nil || found.Storage)) {
			found = &crd.Spec.Versions[i]
		}
	}
	if found == nil {
		return nil, fmt.Errorf("%s serves no version %s", crd.Name, name)
	}
	return found, nil
}

// addSelectableField makes the uppermost field of the spec that takes any string
// selectable, as few CRDs have such a field. It returns "" if there is none.
func addSelectableField(v *apiextensionsv1.CustomResourceDefinitionVersion) string {
	type field struct {
		path   string
		schema apiextensionsv1.JSONSchemaProps
	}
	for queue := []field{{"spec", v.Schema.OpenAPIV3Schema.Properties["spec"]}}; len(queue) > 0; queue = queue[1:] {
		path, s := queue[0].path, queue[0].schema
		if s.Type == "string" && s.Format+s.Pattern == "" && len(s.Enum)+len(s.XValidations) == 0 {
			v.SelectableFields = []apiextensionsv1.SelectableField{{JSONPath: "." + path}}
			return path
		}
		for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
			// A sample may lack an optional object, and could not gain one without its required fields.
			if inner := s.Properties[name]; len(inner.Required) == 0 || slices.Contains(s.Required, name) {
				queue = append(queue, field{path + "." + name, inner})
			}
		}
	}
	return ""
}

// withRules returns a file with the definition's CRD as it is now, followed by its Conversion.
func withRules(d crdfiles.Definition) ([]byte, error) {
	unpacked, err := gzip.NewReader(bytes.NewReader(d.Pack()))
	if err != nil {
		return nil, err
	}
	// A packed definition begins with the CRD, as JSON.
	documents := json.NewDecoder(unpacked)
	if err := documents.Decode(new(json.RawMessage)); err != nil {
		return nil, err
	}
	rules, err := io.ReadAll(io.MultiReader(documents.Buffered(), unpacked))
	return append(toJSON(creatable(d.CRD)), rules...), err
}

// draw returns valid objects of the wanted size. They are the same each time.
func (s shapes) draw(d crdfiles.Definition, version string, count int) ([]*unstructured.Unstructured, error) {
	k, err := d.Kind()
	if err != nil {
		return nil, err
	}
	source := arbitrary.NewCRDSource(k)
	log.Printf("drawing %d objects", count)
	objects := make([]*unstructured.Unstructured, count)
	var group errgroup.Group
	group.SetLimit(runtime.NumCPU())
	for i := range objects {
		group.Go(func() error {
			random := rand.New(rand.NewPCG(1, uint64(i)))
			for range maxDraws {
				drawn, err := source.Draw(random, version, func(obj kind.Object) {
					object := obj.(*unstructured.Unstructured)
					s.stamp(object, i, state{})
					// This spares converting and validating one that is too large anyway.
					if len(toJSON(object)) > maxDrawnBytes {
						object.Object = map[string]any{"apiVersion": object.GetAPIVersion(), "kind": object.GetKind()}
					}
				})
				if err != nil || len(drawn.Problems) > 0 {
					continue
				}
				text, err := json.Marshal(drawn.View)
				if err == nil && len(text) >= minDrawnBytes && len(text) <= maxDrawnBytes {
					objects[i] = &unstructured.Unstructured{}
					return objects[i].UnmarshalJSON(text)
				}
			}
			return fmt.Errorf("%d draws gave no valid %s of %d to %d bytes: choose a kind with a larger schema, or use -sample", maxDraws, k.Name, minDrawnBytes, maxDrawnBytes)
		})
		// The first object tells whether the kind will do at all.
		if i == 0 && group.Wait() != nil {
			break
		}
	}
	return objects, group.Wait()
}

// stamp gives an object the metadata and the team of number i, and no status.
func (s shapes) stamp(object *unstructured.Unstructured, i int, at state) {
	delete(object.Object, "metadata")
	delete(object.Object, "status")
	object.SetName(objectName(i))
	object.SetLabels(map[string]string{"team": team(i), "release": fmt.Sprint(at.release)})
	if s.teamField != "" {
		// This fails only where a parent is null, and the check of a list by field then shows that.
		_ = unstructured.SetNestedField(object.Object, team(i), strings.Split(s.teamField, ".")...)
	}
}

func (s shapes) object(i int, at state) *unstructured.Unstructured {
	object := s.objects[i%len(s.objects)].DeepCopy()
	s.stamp(object, i, at)
	return object
}

func (s shapes) shapeCount() int                 { return len(s.objects) }
func (s shapes) ownValues(int) []string          { return nil }
func (s shapes) manifest(i int, at state) []byte { return toJSON(s.object(i, at)) }

func (s shapes) releasePatch(at state) string {
	return fmt.Sprintf(`{"metadata":{"labels":{"release":"%d"}}}`, at.release)
}

// check allows defaults, and what else a server adds.
func (s shapes) check(i int, at state, body []byte) error {
	var got unstructured.Unstructured
	if err := got.UnmarshalJSON(body); err != nil {
		return err
	}
	if lost := treediff.Only(treediff.Compare(s.object(i, at).Object, got.Object), treediff.Removed, treediff.Changed); len(lost) > 0 {
		return fmt.Errorf("wrong answer for %s at %v", objectName(i), treediff.Paths(lost))
	}
	return nil
}
