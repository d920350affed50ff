package convert

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/cel/environment"
)

// jsonTypes holds the type that each kind of CEL value has in JSON.
var jsonTypes = map[types.Kind]string{
	types.BoolKind: "boolean", types.IntKind: "integer", types.UintKind: "integer", types.DoubleKind: "number",
	types.StringKind: "string", types.BytesKind: "string", types.DurationKind: "string", types.TimestampKind: "string",
	types.ListKind: "array", types.MapKind: "object", types.StructKind: "object",
}

// typeMismatch says why what an expression of type t gives cannot go at path, or returns "". e may be nil.
func typeMismatch(checked *ast.AST, e ast.Expr, t *types.Type, s *fieldSchema, path Path) string {
	if t.Kind() == types.OpaqueKind && t.TypeName() == types.OptionalType.TypeName() {
		return typeMismatch(checked, nil, t.Parameters()[0], s, path)
	}
	if kind := t.Kind(); kind == types.DynKind || kind == types.AnyKind || kind == types.TypeParamKind || kind == types.NullTypeKind {
		return ""
	}
	if typ, ok := jsonTypes[t.Kind()]; !ok || !s.accepts(typ) {
		return fmt.Sprintf("gives %s for %s, which is %s", cel.FormatCELType(t), path, s.describe())
	}
	switch {
	case t.Kind() == types.ListKind:
		return typeMismatch(checked, nil, t.Parameters()[0], s.items, append(slices.Clone(path), Segment{Items: EachItem}))
	case t.Kind() == types.MapKind && !slices.Contains([]types.Kind{types.StringKind, types.DynKind}, t.Parameters()[0].Kind()):
		return fmt.Sprintf("gives %s for %s, whose keys are strings", cel.FormatCELType(t), path)
	case t.Kind() == types.MapKind && e != nil && e.Kind() == ast.MapKind:
		for _, entry := range e.AsMap().Entries() {
			name, ok := entry.AsMapEntry().Key().AsLiteral().(types.String)
			if !ok {
				continue
			}
			field, value := s.field(string(name)), entry.AsMapEntry().Value()
			if field == nil {
				return fmt.Sprintf("gives the field %q, which %s does not have%s", string(name), path, didYouMean(string(name), slices.Collect(maps.Keys(s.fields))))
			}
			if problem := typeMismatch(checked, value, checked.GetType(value.ID()), field, append(slices.Clone(path), Segment{Name: string(name)})); problem != "" {
				return problem
			}
		}
	case t.Kind() == types.MapKind && len(s.fields) == 0 && s.additional != nil:
		return typeMismatch(checked, nil, t.Parameters()[1], s.additional, append(slices.Clone(path), Segment{Name: "*"}))
	}
	return ""
}

// typeMismatch says why what an expression of type t gives cannot go to the paths, or returns "".
func (g *pathGroup) typeMismatch(checked *ast.AST, e ast.Expr, t *types.Type) (problem string) {
	switch {
	case e.Kind() == ast.CallKind && e.AsCall().FunctionName() == operators.Conditional:
		for _, branch := range e.AsCall().Args()[1:] {
			if problem == "" {
				problem = g.typeMismatch(checked, branch, checked.GetType(branch.ID()))
			}
		}
	case e.Kind() == ast.MapKind:
		for _, entry := range e.AsMap().Entries() {
			name, isLiteral := entry.AsMapEntry().Key().AsLiteral().(types.String)
			if !isLiteral || problem != "" {
				continue
			}
			if m, value := g.member(string(name)), entry.AsMapEntry().Value(); m == nil {
				problem = fmt.Sprintf("gives %q, which names no path%s", string(name), didYouMean(string(name), g.names()))
			} else {
				problem = typeMismatch(checked, value, checked.GetType(value.ID()), m.schema, m.Path)
			}
		}
	case typeMismatch(checked, nil, t, &fieldSchema{typ: "object"}, nil) != "":
		problem = fmt.Sprintf("gives %s for named paths, and must give an object with any of %s", cel.FormatCELType(t), strings.Join(g.names(), ", "))
	}
	return problem
}

// explainIssue adds the nearest valid spelling to what the checker says of a name.
func explainIssue(message string, root, self *structuralschema.Structural) string {
	message = strings.TrimSuffix(message, " (in container '')")
	quoted := strings.Split(message, "'")
	switch {
	case strings.HasPrefix(message, "undefined field") && len(quoted) > 1:
		var names []string
		visitor := structuralschema.Visitor{Structural: func(s *structuralschema.Structural) (changed bool) {
			names = slices.AppendSeq(names, maps.Keys(s.Properties))
			return false
		}}
		visitor.Visit(root)
		visitor.Visit(self)
		if meant := likelyMeant(quoted[1], sets.List(sets.New(names...).Delete(quoted[1]))); meant != "" {
			return message + "; did you mean " + meant + "?"
		}
	case strings.HasPrefix(message, "undeclared reference") && len(quoted) > 1:
		names := []string{"self", "object"}
		for name := range environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion()).StoredExpressionsEnv().Functions() {
			if !strings.ContainsAny(name, "_@") {
				names = append(names, name)
			}
		}
		return message + cmp.Or(didYouMean(quoted[1], names), "; an expression has self, object, and the functions of a CRD's validation rules")
	}
	return message
}
