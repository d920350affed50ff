package convert

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	schemacel "k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel/model"
	kubeversion "k8s.io/apimachinery/pkg/util/version"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	apiservercel "k8s.io/apiserver/pkg/cel"
	"k8s.io/apiserver/pkg/cel/environment"
	"k8s.io/apiserver/pkg/cel/library"
)

// expression is a rule's forward or backward.
type expression struct {
	program cel.Program
	// self is nil for a value with no type, and object if the expression does not read it.
	self, object     *structuralschema.Structural
	apiVersion, kind string
	// hasNamespace is set if object.metadata has one. It does only for an expression
	// that may read it, so that one which takes the whole metadata gives what it always gave.
	hasNamespace bool
	target       *structuralschema.Structural
}

func (c *compiler) compileExpression(e *edge, rule *Rule, key, text string, m *move) {
	x := &expression{
		self: schemaAt(e.from.schema, m.from), target: schemaAt(e.to.schema, m.to),
		apiVersion: c.kind.WithVersion(e.from.name).GroupVersion().String(), kind: c.kind.Kind,
		hasNamespace: strings.Contains(text, "namespace"),
	}
	if m.origins != nil && m.origins.named {
		x.self = m.origins.schemaIn(e.from)
	}
	checked, err := x.compile(text, e.from.schema)
	if err != nil {
		c.fail(rule.lineOf(key), e.from, m.from, "%s does not compile: %v", key, err)
		return
	}
	result := checked.NativeRep().Expr().AsCall().Args()[0]
	var problem string
	if m.transform = x.evaluate; m.parts != nil {
		problem = m.parts.misfit(checked.NativeRep(), result, checked.OutputType())
		x.target, m.transform = m.parts.schemaIn(e.to), m.parts.checking(x.evaluate)
	} else {
		problem = misfit(checked.NativeRep(), result, checked.OutputType(), e.to.shape.at(m.to), m.to)
	}
	if problem != "" {
		c.fail(rule.lineOf(key), e.to, m.to, "the types do not fit: at %s, %s %s", e.to.name, key, problem)
	}
	m.expression, m.readsObject = true, x.object != nil
	c.canFail, c.readsMeta = true, c.readsMeta || x.object != nil
}

func (x *expression) compile(text string, root *structuralschema.Structural) (*cel.Ast, error) {
	base := environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion())
	parsed, issues := base.StoredExpressionsEnv().Parse(text)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, fmt.Errorf("at column %d, %s", first.Location.Column()+1, first.Message)
	}
	options := environment.VersionedOptions{IntroducedVersion: kubeversion.MajorMinor(1, 0), EnvOptions: orderOptions()}
	declare := func(name string, schema *structuralschema.Structural, isResource bool) *structuralschema.Structural {
		var declared *apiservercel.DeclType
		if schema != nil {
			declared = model.SchemaDeclType(schema, isResource)
		}
		if declared == nil {
			options.EnvOptions = append(options.EnvOptions, cel.Variable(name, cel.DynType))
			return nil
		}
		declared = declared.MaybeAssignTypeName(name + "Type")
		options.EnvOptions, options.DeclTypes = append(options.EnvOptions, cel.Variable(name, declared.CelType())), append(options.DeclTypes, declared)
		return schema
	}
	x.self = declare("self", x.self, x.self != nil && x.self.XEmbeddedResource)
	if root != nil && mentions(parsed, "object") {
		x.object = declare("object", x.withMetadata(root), true)
	}
	extended, err := base.Extend(options)
	if err != nil {
		return nil, err
	}
	env := extended.StoredExpressionsEnv()
	putInOrder(parsed.NativeRep())
	checked, issues := env.Check(parsed)
	if issues.Err() != nil {
		return nil, errors.New(explainIssue(issues.Errors()[0].Message, root, x.self))
	}
	x.program, err = env.Program(checked, cel.CostLimit(celconfig.PerCallLimit), cel.CostTracking(&library.CostEstimator{}))
	return checked, err
}

// withMetadata returns the schema of object.
func (x *expression) withMetadata(root *structuralschema.Structural) *structuralschema.Structural {
	object := *model.WithTypeAndObjectMeta(root)
	if x.hasNamespace {
		metadata := object.Properties["metadata"]
		object.Properties, metadata.Properties = maps.Clone(object.Properties), maps.Clone(metadata.Properties)
		metadata.Properties["namespace"] = structuralschema.Structural{Generic: structuralschema.Generic{Type: "string"}}
		object.Properties["metadata"] = metadata
	}
	return &object
}

func mentions(parsed *cel.Ast, name string) (found bool) {
	ast.PostOrderVisit(parsed.NativeRep().Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		found = found || e.Kind() == ast.IdentKind && e.AsIdent() == name
	}))
	return found
}

// explainIssue adds the nearest valid spelling to what the checker says of a name.
func explainIssue(message string, root, self *structuralschema.Structural) string {
	message = strings.TrimSuffix(message, " (in container '')")
	quoted := strings.Split(message, "'")
	switch {
	case strings.HasPrefix(message, "undefined field") && len(quoted) > 1:
		names := map[string]bool{}
		(&structuralschema.Visitor{Structural: func(s *structuralschema.Structural) bool {
			for name := range s.Properties {
				names[name] = name != quoted[1]
			}
			return false
		}}).Visit(root)
		if self != nil {
			for name := range self.Properties {
				names[name] = name != quoted[1]
			}
		}
		maps.DeleteFunc(names, func(_ string, other bool) bool { return !other })
		if meant := likelyMeant(quoted[1], slices.Collect(maps.Keys(names))); meant != "" {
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

// jsonTypes holds the type that each kind of CEL value has in JSON.
var jsonTypes = map[types.Kind]string{
	types.BoolKind: "boolean", types.IntKind: "integer", types.UintKind: "integer", types.DoubleKind: "number",
	types.StringKind: "string", types.BytesKind: "string", types.DurationKind: "string", types.TimestampKind: "string",
	types.ListKind: "array", types.MapKind: "object", types.StructKind: "object",
}

// misfit says why what an expression of type t gives cannot go at path, or returns "". e may be nil.
func misfit(checked *ast.AST, e ast.Expr, t *types.Type, s *shape, path Path) string {
	if t.Kind() == types.OpaqueKind && t.TypeName() == types.OptionalType.TypeName() {
		return misfit(checked, nil, t.Parameters()[0], s, path)
	}
	if kind := t.Kind(); kind == types.DynKind || kind == types.AnyKind || kind == types.TypeParamKind || kind == types.NullTypeKind {
		return ""
	}
	if typ, ok := jsonTypes[t.Kind()]; !ok || !s.accepts(typ) {
		return fmt.Sprintf("gives %s for %s, which is %s", cel.FormatCELType(t), path, s.describe())
	}
	switch {
	case t.Kind() == types.ListKind:
		return misfit(checked, nil, t.Parameters()[0], s.items, append(slices.Clone(path), Segment{Items: EachItem}))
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
			if problem := misfit(checked, value, checked.GetType(value.ID()), field, append(slices.Clone(path), Segment{Name: string(name)})); problem != "" {
				return problem
			}
		}
	case t.Kind() == types.MapKind && len(s.fields) == 0 && s.others != nil:
		return misfit(checked, nil, t.Parameters()[1], s.others, append(slices.Clone(path), Segment{Name: "*"}))
	}
	return ""
}

func (x *expression) evaluate(m *mover, value any) (any, error) {
	if m.cost > celconfig.RuntimeCELCostBudget {
		return nil, errors.New("the step's expressions have used up their cost budget")
	}
	variables := map[string]any{"self": value}
	if x.self != nil {
		variables["self"] = schemacel.UnstructuredToVal(value, x.self)
	}
	if x.object != nil {
		object := maps.Clone(m.view)
		object["apiVersion"], object["kind"] = x.apiVersion, x.kind
		metadata := map[string]any{"name": m.meta.Name, "generateName": m.meta.GenerateName}
		if object["metadata"] = metadata; x.hasNamespace {
			metadata["namespace"] = m.meta.Namespace
		}
		variables["object"] = schemacel.UnstructuredToVal(object, x.object)
	}
	result, details, err := x.program.Eval(variables)
	if cost := details.ActualCost(); cost != nil {
		m.cost += *cost
	}
	if err != nil {
		return nil, err
	}
	return m.read(result, x.target)
}
