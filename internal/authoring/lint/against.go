package lint

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/strata/strata/internal/objectpath"
)

// comparison is a CRD as it was and as it is.
type comparison struct {
	old, new *resource
	report   *Report
}

// reportFunc adds a finding at one version and path.
type reportFunc func(check Check, format string, args ...any)

func (c comparison) at(version, path string) reportFunc {
	return func(check Check, format string, args ...any) {
		c.report.add(check, c.new.CRD.Name, version, path, fmt.Sprintf(format, args...))
	}
}

func (c comparison) compareSchemas() {
	was, is, say := c.old.CRD.Spec, c.new.CRD.Spec, c.at("", "")
	if was.Scope != is.Scope {
		say(scopeChanged, "the scope changed from %s to %s, so no client finds the stored objects: keep it, or make another kind", was.Scope, is.Scope)
	}
	if was.Names.Kind != is.Names.Kind || was.Names.ListKind != is.Names.ListKind {
		say(kindChanged, "the kind changed from %s (%s) to %s (%s), which stored objects and manifests name: keep it, or make another CRD",
			was.Names.Kind, was.Names.ListKind, is.Names.Kind, is.Names.ListKind)
	}
	for _, name := range missingFrom(append([]string{was.Names.Singular}, was.Names.ShortNames...), append([]string{is.Names.Singular}, is.Names.ShortNames...)) {
		say(nameRemoved, "the name %q is gone, so scripts that give it to kubectl fail", name)
	}
	const onceRetired = "release this only once no object is stored at it, which 'storage status' or the CRD's status.storedVersions tells"
	for _, old := range c.old.versions {
		switch v, say := c.new.version(old.Name), c.at(old.Name, ""); {
		case v != nil:
			c.compareVersions(old, v)
			c.compareFields(old.Name, old.root, v.root)
		case old.Served:
			say(versionRemoved, "the version is gone, so its clients and manifests get 404: give it served: false for one release first")
		case old.Storage:
			say(versionRemoved, "the version is gone, and the release stored every object at it: store at another version for one release first")
		default:
			say(unservedVersionRemoved, "the version, which was not served, is gone: %s", onceRetired)
		}
	}
}

// missingFrom returns the members of old that current lacks.
func missingFrom(old, current []string) []string {
	if slices.Equal(old, current) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(old), sets.New(current...).Has)
}

func (c comparison) compareVersions(old, v *version) {
	say := c.at(old.Name, "")
	if old.Served && !v.Served {
		say(versionUnserved, "the version is no longer served, so its clients and manifests get 404: release this only once it has none")
	}
	if old.hasStatus() && !v.hasStatus() {
		say(subresourceRemoved, "/status is gone, so controllers that write the status get 404")
	} else if !old.hasStatus() && v.hasStatus() {
		say(statusAdded, "/status is new, so controllers that write the status with the object no longer change it")
	}
	if was, is := old.scale(), v.scale(); was != nil && is == nil {
		say(subresourceRemoved, "/scale is gone, so autoscalers and 'kubectl scale' get 404")
	} else if was != nil && was.SpecReplicasPath != is.SpecReplicasPath {
		say(scalePathChanged, "/scale set %s, and now sets %s, so autoscalers change another field", was.SpecReplicasPath, is.SpecReplicasPath)
	}
	for _, selectable := range old.SelectableFields {
		if !slices.Contains(v.SelectableFields, selectable) {
			c.at(old.Name, selectable.JSONPath)(selectorRemoved, "the field selector is gone, so lists and watches that use it get 400")
		}
	}
}

func (c comparison) compareFields(version string, old, f *field) {
	say := c.at(version, old.String())
	// Lists are compared by their items, further down.
	if old.Type != f.Type || old.XIntOrString != f.XIntOrString || old.isMap() && f.isClosed() {
		say(typeChanged, "the type changed from %s to %s, which breaks clients that read or write it: change it in a new version", old.typeName(), f.typeName())
		return
	}
	compareMergeRules(say, old, f)
	compareValues(say, old, f)
	for _, name := range missingFrom(f.limits().Required, old.limits().Required) {
		if child := f.Properties[name]; child.Default.Object == nil {
			c.at(version, append(f.path, objectpath.Segment{Name: name}).String())(fieldRequired,
				"the field is newly required, so manifests that leave it out are refused: give it a default, or require it in a new version")
		}
	}
	for _, is := range f.children {
		if was, open := old.find(is.path[len(f.path):]); was == nil && open && old.element() == nil && is.typeName() != "any value" {
			c.at(version, is.String())(validationTightened, "any value was kept here, and it now has the type %s, so writes that were valid may be refused", is.typeName())
		}
	}
	for _, was := range old.children {
		if is, open := f.find(was.path[len(old.path):]); is != nil {
			c.compareFields(version, was, is)
		} else if !open {
			c.at(version, was.String())(fieldRemoved,
				"the field is gone, so clients no longer read its stored values, and manifests that set it are refused or lose it: keep it at this version, and drop it in a new one")
		}
	}
}

// compareMergeRules finds the changes to how a field is merged and pruned.
func compareMergeRules(say reportFunc, old, f *field) {
	if old.listType() != f.listType() || !slices.Equal(slices.Sorted(slices.Values(old.XListMapKeys)), slices.Sorted(slices.Values(f.XListMapKeys))) {
		say(listTypeChanged, "the list changed from %s to %s, so clients that apply it keep, replace or own other items than before", listIdentity(old), listIdentity(f))
	}
	if isAtomic(old) != isAtomic(f) {
		say(mapTypeChanged, "x-kubernetes-map-type changed, so clients that apply a part of the field keep, replace or own other parts than before")
	}
	if old.XPreserveUnknownFields && !f.XPreserveUnknownFields {
		say(unknownFieldsPruned, "unknown fields are no longer preserved, so clients lose those that are stored")
	}
}

// compareValues finds what writers may no longer send, and what readers have never met.
func compareValues(say reportFunc, old, f *field) {
	was, is := old.enum, f.enum
	if values := missingFrom(was, is); len(is) > 0 && len(values) > 0 {
		say(enumValueRemoved, "the enum no longer has %s, so manifests that use it are refused: drop values in a new version", strings.Join(values, ", "))
	}
	if values := missingFrom(is, was); len(was) > 0 && len(values) > 0 {
		say(enumValueAdded, "the enum gains %s, which clients that handle each released value do not know", strings.Join(values, ", "))
	} else if len(was) > 0 && len(is) == 0 {
		say(enumValueAdded, "the enum is gone, so clients that handle each released value may read others")
	}
	if !old.Nullable && f.Nullable {
		say(fieldNullable, "it is now nullable, so clients may read a null, and a null that they write is stored where it was dropped or defaulted")
	}
	if pattern := old.limits().Pattern; pattern != "" && f.limits().Pattern == "" && len(is) == 0 {
		say(patternRemoved, "the pattern %s is gone, so clients that rely on it may read any text", pattern)
	}
	if was, is := defaultOf(old), defaultOf(f); was != is {
		say(defaultChanged, "the default changed from %s to %s, so manifests that leave the field out mean another thing", was, is)
	}
	for _, change := range tightened(old, f) {
		say(validationTightened, "%s, so writes that were valid may be refused", change)
	}
}

func listIdentity(f *field) string {
	if len(f.XListMapKeys) > 0 {
		return "keyed by " + strings.Join(f.XListMapKeys, " and ")
	}
	return f.listType()
}

func isAtomic(f *field) bool { return f.XMapType != nil && *f.XMapType == "atomic" }

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
