package typed

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/kube-openapi/pkg/util"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/objectpath"
)

// mistakes collects what is wrong with one declaration.
type mistakes []string

func (m *mistakes) addf(format string, args ...any) { *m = append(*m, fmt.Sprintf(format, args...)) }

// check returns the mistakes of a declaration whose defaults are filled in.
func (m *Model) check() (found mistakes) {
	k, d := m.kind, &m.Declared
	for _, name := range slices.Concat([]string{k.Plural, k.Singular}, k.ShortNames, k.Categories) {
		if len(validation.IsDNS1035Label(name)) > 0 {
			found.addf("%q cannot be a Plural, Singular, short name or category: use lower-case letters, digits and '-'", name)
		}
	}
	if len(validation.IsDNS1123Subdomain(k.Group)) > 0 || !strings.Contains(k.Group, ".") {
		found.addf("%q cannot be a group: use a domain name, such as apps.example.com", k.Group)
	}
	if !m.scheme.Recognizes(k.GroupVersion(runtime.APIVersionInternal).WithKind(k.ListName)) {
		found.addf("the hub type %s is not in the scheme", k.ListName)
	}
	if len(k.Versions) == 0 {
		found.addf("Versions is empty")
	} else if k.Version(k.StorageVersion) == nil {
		found.addf("StorageVersion %q is not one of its versions (%s)", k.StorageVersion, strings.Join(k.VersionNames(), ", "))
	}
	if _, ok := d.HubType.FieldByName(statusField); d.HasStatus && !ok {
		found.addf("Status is set, but the hub type has no Status field")
	}
	if d.Scale != nil && (d.Scale.Get == nil || d.Scale.Set == nil) {
		found.addf("Scale needs both Get and Set")
	}
	roots := []string{util.GetCanonicalTypeName(metav1.Status{}), util.GetCanonicalTypeName(version.Info{})}
	if d.Scale != nil {
		roots = append(roots, util.GetCanonicalTypeName(autoscalingv1.Scale{}))
	}
	for i := range d.Versions {
		roots = append(roots, m.checkVersion(&d.Versions[i], &found)...)
	}
	for _, name := range m.missingModels(roots) {
		found.addf("the OpenAPI model %s is missing: run the generators again", name)
	}
	return found
}

// checkVersion records the mistakes of v and returns the models that it needs.
func (m *Model) checkVersion(v *VersionDeclaration, found *mistakes) (models []string) {
	k, d := m.kind, &m.Declared
	if d.Version(v.Name) != v {
		found.addf("version %q is declared twice", v.Name)
		return nil
	}
	if len(validation.IsDNS1035Label(v.Name)) > 0 {
		found.addf("%q cannot be a version: give the version alone, such as v1beta1", v.Name)
		return nil
	}
	checkColumnsAndFields(v, found)
	for _, name := range []string{k.Name, k.ListName} {
		view, err := m.scheme.New(k.GroupVersion(v.Name).WithKind(name))
		if err != nil {
			found.addf("version %q has no type %s in the scheme", v.Name, name)
			continue
		}
		if _, isObject := view.(kind.Object); name == k.Name && !isObject || name != k.Name && !meta.IsListType(view) {
			found.addf("version %q has a type %s that lacks ObjectMeta or, for a list, Items", v.Name, name)
			continue
		}
		models = append(models, util.GetCanonicalTypeName(view))
		hub, err := m.scheme.New(k.GroupVersion(runtime.APIVersionInternal).WithKind(name))
		if err != nil {
			continue
		}
		for _, pair := range [][2]runtime.Object{{hub, view}, {view, hub}} {
			if err := m.tryConversion(pair[0], pair[1]); err != nil {
				found.addf("version %q has no working conversion from %s to %s: %v", v.Name, reflect.TypeOf(pair[0]).Elem(), reflect.TypeOf(pair[1]).Elem(), err)
			}
		}
	}
	if len(models) < 2 {
		return models
	}
	if !m.scheme.Recognizes(k.GroupVersion(v.Name).WithKind(metav1.WatchEventKind)) {
		found.addf("version %q lacks the meta types: call metav1.AddToGroupVersion when registering it", v.Name)
	}
	if _, described := m.models[models[0]]; described {
		if s := k.Schema(v.Name, objectpath.OfError(v.ReplicasPath)); d.Scale != nil && (s == nil || !s.Type.Contains("integer")) {
			found.addf("version %q has no integer field at ReplicasPath %q", v.Name, v.ReplicasPath)
		}
		if d.HasStatus && k.Schema(v.Name, objectpath.Path{{Name: "status"}}) == nil {
			found.addf("Status is set, but version %q has no status field", v.Name)
		}
	}
	return models
}

var columnTypes = []string{"string", "integer", "number", "boolean", "date"}

func checkColumnsAndFields(v *VersionDeclaration, found *mistakes) {
	for _, column := range v.Columns {
		if column.Definition.Name == "" || column.Value == nil {
			found.addf("version %q has a column without a Name or a Value", v.Name)
		}
		if !slices.Contains(columnTypes, column.Definition.Type) {
			found.addf("version %q has a column of Type %q: use one of %s", v.Name, column.Definition.Type, strings.Join(columnTypes, ", "))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(v.Fields)) {
		if v.Fields[name] == nil {
			found.addf("version %q has no function for the field selector %q", v.Name, name)
		}
		if name == "metadata.name" || name == "metadata.namespace" {
			found.addf("version %q declares the field selector %q, which every kind has: remove it", v.Name, name)
		}
	}
}

// tryConversion converts an empty object, as watch bookmarks and applies do.
func (m *Model) tryConversion(in, out runtime.Object) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("it panics on an empty object: %v", cause)
		}
	}()
	return m.scheme.Convert(in, out, nil)
}

// missingModels returns the models that roots need, directly or not, and that
// the catalog lacks.
func (m *Model) missingModels(roots []string) (missing []string) {
	if m.models == nil {
		return nil
	}
	seen := map[string]bool{}
	for ; len(roots) > 0; roots = roots[1:] {
		name := roots[0]
		if seen[name] {
			continue
		}
		seen[name] = true
		definition, ok := m.models[name]
		if !ok {
			missing = append(missing, name)
		}
		roots = append(roots, definition.Dependencies...)
	}
	return missing
}
