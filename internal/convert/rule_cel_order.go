package convert

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
)

// inOrderFunction names a function that no expression can spell. It returns its argument,
// and makes a map give its keys in sorted order, as a conversion must give the
// same answer each time. It also wraps the whole expression, within which a
// map's values may differ in type, so that it can stand for an object.
const inOrderFunction = "@in_order"

func orderOptions() []cel.EnvOption {
	t := cel.TypeParamType("T")
	return []cel.EnvOption{
		cel.Function(inOrderFunction, cel.Overload("strata_in_order", []*cel.Type{t}, t, cel.UnaryBinding(func(v ref.Val) ref.Val {
			if m, ok := v.(traits.Mapper); ok {
				return sortedMap{m}
			}
			return v
		}))),
		cel.ASTValidators(mixedLiterals{}),
	}
}

func putInOrder(parsed *ast.AST) {
	factory, id := ast.NewExprFactory(), ast.MaxID(parsed)
	wrap := func(e ast.Expr) {
		id++
		inner := factory.NewUnspecifiedExpr(id)
		inner.SetKindCase(e)
		e.SetKindCase(factory.NewCall(e.ID(), inOrderFunction, inner))
	}
	var ranges []ast.Expr
	ast.PostOrderVisit(parsed.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		if e.Kind() == ast.ComprehensionKind {
			ranges = append(ranges, e.AsComprehension().IterRange())
		}
	}))
	for _, e := range append(ranges, parsed.Expr()) {
		wrap(e)
	}
}

type sortedMap struct{ traits.Mapper }

func (m sortedMap) Iterator() traits.Iterator {
	var keys []ref.Val
	for it := m.Mapper.Iterator(); it.HasNext() == types.True; {
		keys = append(keys, it.Next())
	}
	slices.SortFunc(keys, func(a, b ref.Val) int { return cmp.Compare(keyText(a), keyText(b)) })
	return types.NewRefValList(types.DefaultTypeAdapter, keys).Iterator()
}

func keyText(key ref.Val) string {
	if text, ok := key.(types.String); ok {
		return string(text)
	}
	return fmt.Sprint(key.Value())
}

// mixedLiterals exempts what inOrderFunction wraps from Kubernetes' ban on literals of mixed types.
type mixedLiterals struct{}

func (mixedLiterals) Name() string { return "strata.mixed_literals" }

func (mixedLiterals) Validate(*cel.Env, cel.ValidatorConfig, *ast.AST, *cel.Issues) {}

func (mixedLiterals) Configure(config cel.MutableValidatorConfig) error {
	exempt, _ := config.GetOrDefault(cel.HomogeneousAggregateLiteralExemptFunctions, []string{}).([]string)
	return config.Set(cel.HomogeneousAggregateLiteralExemptFunctions, append(slices.Clone(exempt), inOrderFunction))
}
