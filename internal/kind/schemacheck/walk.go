package schemacheck

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/support/jsontree"
	"github.com/strata/strata/internal/support/multiset"
)

// findings are what a write adds to an object, as one version's schema sees it.
type findings struct {
	// faults are those that the write adds against all but the CEL rules.
	faults field.ErrorList
	// checks are the rules whose inputs it changes. They have not been run.
	checks []ruleCheck
}

// walker goes through a new object beside the old one, and checks only the values that differ.
//
// Kubernetes' ratcheting excuses a fault only if the whole value that has it is unchanged. That
// is too little where another version has left the fault. Here each object and list is compared
// with its own predecessor, and keeps the faults that it had. Say that items need a reason:
//
//	old: [{type: A}]
//	new: [{type: B}, {type: A, message: m}]
//
// The second item is the old one, so it may still lack a reason. The first is new, and may not.
type walker struct {
	findings
	ctx context.Context
	// strict excuses nothing: the old object only gives the rules their oldSelf.
	strict bool
}

// place is a value on its way through the walk.
type place struct {
	path *field.Path
	// The OpenAPI validator calls the value name, and its errors' paths begin at base.
	base *field.Path
	name string

	value any
	// old is the value that this one replaces, if paired is set.
	old    any
	paired bool
	// correlated is set if Kubernetes would pair them too. Only then is old a rule's oldSelf.
	correlated bool
}

// walk takes no old object on create.
func (v *Validator) walk(ctx context.Context, obj, old Object, subresource string, strict bool) findings {
	w, root := &walker{ctx: ctx, strict: strict}, v.root()
	at := place{value: obj.Object}
	if old != nil {
		at.old, at.paired, at.correlated = old.Object, true, true
	}
	if w.unchanged(at) {
		return findings{}
	}
	isStatus := subresource == kind.StatusSubresource
	if !isStatus {
		w.checkOwn(root, at)
	}
	w.queueRules(root, at)
	for name, n := range root.fieldsIn(obj.Object) {
		child := at.field(root, name)
		if isStatus && name == kind.StatusSubresource {
			// kube-apiserver validates a status by itself, and words its errors so.
			child.base, child.name = child.path, ""
		}
		if !w.unchanged(child) {
			w.visit(n, child)
		}
	}
	if v.hasScale {
		faults := v.schemaless.Validate(ctx, obj)
		if len(faults) > 0 && w.excuses(at) {
			faults = multiset.Subtract(faults, v.schemaless.Validate(ctx, old), identify)
		}
		w.faults = append(w.faults, faults...)
	}
	return w.findings
}

func (w *walker) excuses(at place) bool { return at.paired && !w.strict }

func (w *walker) unchanged(at place) bool {
	return w.excuses(at) && jsontree.Equal(at.value, at.old)
}

func (w *walker) visit(n *node, at place) {
	if !n.demandsChange && w.unchanged(at) {
		return
	}
	w.checkOwn(n, at)
	w.queueRules(n, at)
	switch value := at.value.(type) {
	case map[string]any:
		for name, child := range n.fieldsIn(value) {
			w.visit(child, at.field(n, name))
		}
	case []any:
		w.checkDuplicates(n, at, value)
		if n.items == nil {
			return
		}
		old, _ := at.old.([]any)
		for i, j := range pairItems(value, old, n.listKeys()) {
			item := place{path: at.path.Index(i), base: at.base, name: fmt.Sprintf("%s[%d]", at.name, i), value: value[i]}
			if j != unpaired {
				item.old, item.paired, item.correlated = old[j], true, at.correlated && len(n.listKeys()) > 0
			}
			w.visit(n.items, item)
		}
	}
}

// fieldsIn yields, in order, the fields of an object that the schema describes.
func (n *node) fieldsIn(object map[string]any) func(yield func(string, *node) bool) {
	return func(yield func(string, *node) bool) {
		for _, name := range slices.Sorted(maps.Keys(object)) {
			if child := n.field(name); child != nil && !yield(name, child) {
				return
			}
		}
	}
}

func (at place) field(parent *node, name string) place {
	child := place{path: at.path.Child(name), base: at.base, name: name, value: at.value.(map[string]any)[name], correlated: at.correlated}
	isProperty := parent.properties[name] != nil
	if !isProperty {
		child.path = at.path.Key(name)
	}
	if at.name != "" || !isProperty {
		child.name = at.name + "." + name
	}
	old, _ := at.old.(map[string]any)
	child.old, child.paired = old[name]
	return child
}

// checkOwn runs the checks of a value, but not of those inside it.
func (w *walker) checkOwn(n *node, at place) {
	var own *spec.Schema
	if validator := n.own(); validator != nil && !validator.Validate(at.value).IsValid() {
		own = validator.Schema
	} else if !n.structure.XEmbeddedResource {
		return
	}
	excuses := w.excuses(at) && sameContainer(at.value, at.old) || w.unchanged(at)
	if excuses && own != nil {
		own = withoutBoundsNotWorsened(*own, jsontree.Len(at.value), jsontree.Len(at.old))
	}
	check := func(value any) (faults field.ErrorList) {
		if own != nil {
			faults = validation.ValidateCustomResource(at.base, value, validation.NewRatchetingSchemaValidator(own, nil, at.name, strfmt.Default))
		}
		if n.structure.XEmbeddedResource {
			faults = append(faults, objectmeta.Validate(w.ctx, at.path, value, nil, true)...)
		}
		return faults
	}
	faults := check(at.value)
	if len(faults) > 0 && excuses {
		faults = multiset.Subtract(faults, check(at.old), identify)
	}
	w.faults = append(w.faults, faults...)
}

// withoutBoundsNotWorsened lets a list or a map that is too long shrink, and one that is too short grow.
func withoutBoundsNotWorsened(s spec.Schema, length, oldLength int) *spec.Schema {
	if length <= oldLength {
		s.MaxItems, s.MaxProperties = nil, nil
	}
	if length >= oldLength {
		s.MinItems, s.MinProperties = nil, nil
	}
	return &s
}

// checkDuplicates finds the keys of a list, or the members of a set, that repeat more often than they did.
func (w *walker) checkDuplicates(n *node, at place, items []any) {
	if n.structure.XListType == nil {
		return
	}
	// The library takes only an object.
	const name = "list"
	holder := &structuralschema.Structural{Properties: map[string]structuralschema.Structural{
		name: {Extensions: structuralschema.Extensions{XListType: n.structure.XListType, XListMapKeys: n.listKeys()}},
	}}
	faults := listtype.ValidateListSetsAndMaps(nil, holder, map[string]any{name: items})
	if len(faults) == 0 {
		return
	}
	growth := map[string]int{}
	for _, item := range items {
		growth[keyOf(item, n.listKeys())]++
	}
	if old, _ := at.old.([]any); w.excuses(at) {
		for _, item := range old {
			growth[keyOf(item, n.listKeys())]--
		}
	}
	for _, fault := range faults {
		if growth[keyOf(fault.BadValue, n.listKeys())] > 0 {
			fault.Field = at.path.String() + strings.TrimPrefix(fault.Field, name)
			w.faults = append(w.faults, fault)
		}
	}
}

func (w *walker) queueRules(n *node, at place) {
	for _, r := range n.rules {
		check := ruleCheck{rule: r, path: at.path, self: at.value}
		if at.correlated {
			check.oldSelf = at.old
		}
		if w.excuses(at) {
			if check.old = at.old; !check.mayAddFault() {
				continue
			}
		}
		w.checks = append(w.checks, check)
	}
}

// sameContainer reports whether both values are objects or both are lists.
func sameContainer(a, b any) bool {
	return jsontree.IsContainer(a) && reflect.TypeOf(a) == reflect.TypeOf(b)
}

var position = regexp.MustCompile(`\[[0-9]+\]`)

// identifyCheck names the check that a fault fails, whatever the value and wherever its item lies in a list.
func identifyCheck(fault *field.Error) string {
	return position.ReplaceAllString(fault.Field+"\x00"+string(fault.Type)+"\x00"+fault.Detail, "[]")
}

// identify tells apart the faults of one value. An anyOf or the like may report one from deep inside it.
func identify(fault *field.Error) string {
	return fmt.Sprint(identifyCheck(fault), "\x00", fault.BadValue)
}
