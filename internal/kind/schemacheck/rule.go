package schemacheck

import (
	"maps"
	"slices"
	"sync"

	"github.com/google/cel-go/common/ast"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	celconfig "k8s.io/apiserver/pkg/apis/cel"

	"github.com/strata/strata/internal/support/jsontree"
)

// rule is one CEL rule, with what its text tells of the values that it depends on.
type rule struct {
	node *node
	// validator runs this rule alone.
	validator func() *cel.Validator

	inputs []input
	// fields has every field name that the rule selects, of whichever object.
	fields      map[string]bool
	usesOldSelf bool
	// demandsChange is set if the rule may refuse a value for staying as it is, as self > oldSelf
	// and !oldSelf.frozen do.
	demandsChange bool
	// terms returns a rule for each of a, b and c in a && b && c, and none if there is no such &&.
	terms func() []*rule
}

// input is a part of self or oldSelf that a rule reads: a.b for self.a.b.size() > 0.
type input struct {
	path []string
	node *node
	// presenceOnly is set for has(self.a.b).
	presenceOnly bool
	ofOldSelf    bool
}

func newRule(source apiextensionsv1.ValidationRule, n *node, isResourceRoot bool) *rule {
	r := &rule{node: n, fields: map[string]bool{}, terms: func() []*rule { return nil }}
	r.validator = sync.OnceValue(func() *cel.Validator {
		alone := *n.structure
		alone.XValidations = apiextensionsv1.ValidationRules{source}
		return cel.NewValidator(&alone, isResourceRoot, celconfig.PerCallLimit)
	})
	parsed, err := parse(source.Rule)
	if err != nil {
		// Running the rule reports that.
		r.inputs = []input{{node: n}}
		return r
	}
	for _, expr := range ast.MatchDescendants(parsed.root(), ast.AllMatcher()) {
		if name, ok := selectedField(expr); ok {
			r.fields[unescape(name)] = true
		}
		if expr.Kind() == ast.IdentKind && (expr.AsIdent() == cel.ScopedVarName || expr.AsIdent() == cel.OldScopedVarName) {
			r.addInput(expr)
			r.usesOldSelf = r.usesOldSelf || expr.AsIdent() == cel.OldScopedVarName
		}
	}
	r.demandsChange = parsed.mayRefuseSameValue(parsed.root())
	// Few rules are ever taken apart, so the syntax tree is not kept.
	r.terms = sync.OnceValue(func() (terms []*rule) {
		for _, text := range termsOf(source.Rule) {
			terms = append(terms, newRule(apiextensionsv1.ValidationRule{Rule: text, OptionalOldSelf: source.OptionalOldSelf}, n, isResourceRoot))
		}
		return terms
	})
	return r
}

// addInput follows the fields that are selected from one use of self or oldSelf.
func (r *rule) addInput(expr ast.NavigableExpr) {
	in := input{node: r.node}
	for parent, ok := expr.Parent(); ok && !in.presenceOnly; parent, ok = parent.Parent() {
		name, selects := selectedField(parent)
		if !selects {
			break
		}
		if in.node != nil && len(in.node.properties) > 0 {
			name = unescape(name)
		}
		in = input{path: append(in.path, name), node: in.node.field(name), presenceOnly: parent.Kind() == ast.SelectKind && parent.AsSelect().IsTestOnly()}
	}
	i := slices.IndexFunc(r.inputs, func(other input) bool {
		return other.presenceOnly == in.presenceOnly && slices.Equal(other.path, in.path)
	})
	if i < 0 {
		i, r.inputs = len(r.inputs), append(r.inputs, in)
	}
	r.inputs[i].ofOldSelf = r.inputs[i].ofOldSelf || expr.AsIdent() == cel.OldScopedVarName
}

// findsNothingIn reports whether oldSelf lacks every field that the rule reads from it.
func (r *rule) findsNothingIn(oldSelf any) bool {
	return !slices.ContainsFunc(r.inputs, func(in input) bool { return in.ofOldSelf && in.of(oldSelf) != nil })
}

// changedInputs returns the inputs in which two values differ. If there are none, the rule cannot tell them apart.
func (r *rule) changedInputs(a, b any) []input {
	return slices.DeleteFunc(slices.Clone(r.inputs), func(in input) bool { return in.same(a, b) })
}

func (in input) same(a, b any) bool {
	for _, name := range in.path {
		left, leftIsObject := a.(map[string]any)
		right, rightIsObject := b.(map[string]any)
		if !leftIsObject || !rightIsObject {
			return jsontree.Equal(a, b)
		}
		var inLeft, inRight bool
		a, inLeft = left[name]
		if b, inRight = right[name]; inLeft != inRight {
			return false
		}
	}
	return in.presenceOnly && a != nil && b != nil || jsontree.Equal(a, b)
}

// of returns the input's value in self, or nil.
func (in input) of(self any) any {
	for _, name := range in.path {
		fields, _ := self.(map[string]any)
		self = fields[name]
	}
	return self
}

// replaced returns a copy of self with another value at a path that self has.
func replaced(self any, path []string, value any) any {
	if len(path) == 0 {
		return value
	}
	fields := maps.Clone(self.(map[string]any))
	fields[path[0]] = replaced(fields[path[0]], path[1:], value)
	return fields
}

// seesNoChange reports whether two entries of a list or a map agree in the fields that the rule
// names. Where it names none of an object's fields, it may compare the whole object, so all count.
func (r *rule) seesNoChange(n *node, a, b any) bool {
	left, leftIsObject := a.(map[string]any)
	right, rightIsObject := b.(map[string]any)
	var namesAny bool
	if n != nil && leftIsObject && rightIsObject {
		for name := range r.fields {
			if property := n.properties[name]; property != nil {
				if namesAny = true; !r.seesNoChange(property, left[name], right[name]) {
					return false
				}
			}
		}
	}
	return namesAny || jsontree.Equal(a, b)
}
