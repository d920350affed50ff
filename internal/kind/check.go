package kind

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/kube-openapi/pkg/util"
)

// mistakes collects what is wrong with one declaration.
type mistakes []string

func (m *mistakes) addf(format string, args ...any) { *m = append(*m, fmt.Sprintf(format, args...)) }

// add completes k from the scheme, adds it to the catalog and returns its mistakes.
func (c *Catalog) add(k *Kind) mistakes {
	var m mistakes
	k.scheme, k.models = c.Scheme, c.models
	gvks, _, err := c.Scheme.ObjectKinds(k.New())
	if err != nil || gvks[0].Version != runtime.APIVersionInternal {
		m.addf("the type is not registered as a hub: add it to the scheme at runtime.APIVersionInternal")
		return m
	}
	k.Group, k.Name = gvks[0].Group, gvks[0].Kind
	k.fillDefaults()

	for _, name := range slices.Concat([]string{k.Plural, k.Singular}, k.ShortNames, k.Categories) {
		if len(validation.IsDNS1035Label(name)) > 0 {
			m.addf("%q cannot be a Plural, Singular, short name or category: use lower-case letters, digits and '-'", name)
		}
	}
	if len(validation.IsDNS1123Subdomain(k.Group)) > 0 || !strings.Contains(k.Group, ".") {
		m.addf("%q cannot be a group: use a domain name, such as apps.example.com", k.Group)
	}
	for _, other := range c.Kinds {
		checkDistinct(k, other, &m)
	}
	c.Kinds = append(c.Kinds, k)

	if !c.Scheme.Recognizes(k.GroupVersion(runtime.APIVersionInternal).WithKind(k.Name + "List")) {
		m.addf("the hub type %sList is not in the scheme", k.Name)
	}
	if len(k.Versions) == 0 {
		m.addf("Versions is empty")
	} else if k.Version(k.StorageVersion) == nil {
		m.addf("StorageVersion %q is not one of its versions (%s)", k.StorageVersion, strings.Join(k.VersionNames(), ", "))
	}
	if _, ok := k.HubType.FieldByName(statusField); k.HasStatus && !ok {
		m.addf("Status is set, but the hub type has no Status field")
	}
	if k.Scale != nil && (k.Scale.Get == nil || k.Scale.Set == nil) {
		m.addf("Scale needs both Get and Set")
	}
	roots := []string{util.GetCanonicalTypeName(metav1.Status{}), util.GetCanonicalTypeName(version.Info{})}
	if k.Scale != nil {
		roots = append(roots, util.GetCanonicalTypeName(autoscalingv1.Scale{}))
	}
	for i := range k.Versions {
		roots = append(roots, c.checkVersion(k, &k.Versions[i], &m)...)
	}
	for _, name := range c.missingModels(roots) {
		m.addf("the OpenAPI model %s is missing: run the generators again", name)
	}
	return m
}

// checkDistinct keeps a name from meaning two kinds of one group.
func checkDistinct(k, other *Kind, m *mistakes) {
	if k.Group != other.Group {
		return
	}
	if k.Name == other.Name {
		m.addf("%s is declared twice", k.GroupKind())
		return
	}
	for _, name := range k.names() {
		if slices.Contains(other.names(), name) {
			m.addf("the name %q also stands for %s", name, other.Name)
		}
	}
}

// names returns what a user may call the kind.
func (k *Kind) names() []string {
	names := append([]string{k.Plural, k.Singular, strings.ToLower(k.Name)}, k.ShortNames...)
	slices.Sort(names)
	return slices.Compact(names)
}

func (k *Kind) fillDefaults() {
	if k.Singular == "" {
		k.Singular = strings.ToLower(k.Name)
	}
	if k.StorageVersion == "" && len(k.Versions) > 0 {
		k.StorageVersion = k.Versions[0].Name
	}
	if k.ValidateName == nil {
		k.ValidateName = apivalidation.NameIsDNSSubdomain
	}
	k.Versions = slices.Clone(k.Versions)
	for i := range k.Versions {
		if v := &k.Versions[i]; k.Scale != nil && v.ReplicasPath == "" {
			v.ReplicasPath = "spec.replicas"
		}
	}
}

// checkVersion records the mistakes of v and returns the models that it needs.
func (c *Catalog) checkVersion(k *Kind, v *Version, m *mistakes) (models []string) {
	if k.Version(v.Name) != v {
		m.addf("version %q is declared twice", v.Name)
		return nil
	}
	if len(validation.IsDNS1035Label(v.Name)) > 0 {
		m.addf("%q cannot be a version: give the version alone, such as v1beta1", v.Name)
		return nil
	}
	checkColumnsAndFields(v, m)
	for _, name := range []string{k.Name, k.Name + "List"} {
		view, err := c.Scheme.New(k.GroupVersion(v.Name).WithKind(name))
		if err != nil {
			m.addf("version %q has no type %s in the scheme", v.Name, name)
			continue
		}
		if _, isObject := view.(Object); name == k.Name && !isObject || name != k.Name && !meta.IsListType(view) {
			m.addf("version %q has a type %s that lacks ObjectMeta or, for a list, Items", v.Name, name)
			continue
		}
		models = append(models, util.GetCanonicalTypeName(view))
		hub, err := c.Scheme.New(k.GroupVersion(runtime.APIVersionInternal).WithKind(name))
		if err != nil {
			continue
		}
		for _, pair := range [][2]runtime.Object{{hub, view}, {view, hub}} {
			if err := c.tryConversion(pair[0], pair[1]); err != nil {
				m.addf("version %q has no working conversion from %s to %s: %v", v.Name, reflect.TypeOf(pair[0]).Elem(), reflect.TypeOf(pair[1]).Elem(), err)
			}
		}
	}
	if len(models) < 2 {
		return models
	}
	if !c.Scheme.Recognizes(k.GroupVersion(v.Name).WithKind(metav1.WatchEventKind)) {
		m.addf("version %q lacks the meta types: call metav1.AddToGroupVersion when registering it", v.Name)
	}
	if _, described := c.models[models[0]]; described {
		if s := k.Schema(v.Name, v.ReplicasPath); k.Scale != nil && (s == nil || !s.Type.Contains("integer")) {
			m.addf("version %q has no integer field at ReplicasPath %q", v.Name, v.ReplicasPath)
		}
		if k.HasStatus && k.Schema(v.Name, "status") == nil {
			m.addf("Status is set, but version %q has no status field", v.Name)
		}
	}
	return models
}

var columnTypes = []string{"string", "integer", "number", "boolean", "date"}

func checkColumnsAndFields(v *Version, m *mistakes) {
	for _, column := range v.Columns {
		if column.Definition.Name == "" || column.Value == nil {
			m.addf("version %q has a column without a Name or a Value", v.Name)
		}
		if !slices.Contains(columnTypes, column.Definition.Type) {
			m.addf("version %q has a column of Type %q: use one of %s", v.Name, column.Definition.Type, strings.Join(columnTypes, ", "))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(v.Fields)) {
		if v.Fields[name] == nil {
			m.addf("version %q has no function for the field selector %q", v.Name, name)
		}
		if name == "metadata.name" || name == "metadata.namespace" {
			m.addf("version %q declares the field selector %q, which every kind has: remove it", v.Name, name)
		}
	}
}

// tryConversion converts an empty object, as watch bookmarks and applies do.
func (c *Catalog) tryConversion(in, out runtime.Object) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("it panics on an empty object: %v", cause)
		}
	}()
	return c.Scheme.Convert(in, out, nil)
}

// missingModels returns the models that roots need, directly or not, and that
// the catalog lacks.
func (c *Catalog) missingModels(roots []string) (missing []string) {
	if c.models == nil {
		return nil
	}
	seen := map[string]bool{}
	for ; len(roots) > 0; roots = roots[1:] {
		name := roots[0]
		if seen[name] {
			continue
		}
		seen[name] = true
		model, ok := c.models[name]
		if !ok {
			missing = append(missing, name)
		}
		roots = append(roots, model.Dependencies...)
	}
	return missing
}
