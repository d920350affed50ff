package convert

import (
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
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
	// hasNamespace is set if object.metadata includes the namespace. It does so only for an expression that
	// mentions it, so that one which takes the whole metadata gives the same result as in earlier releases.
	hasNamespace bool
	target       *structuralschema.Structural
}

func (c *compiler) compileExpression(e *edge, rule *Rule, key, text string, m *move) {
	x := &expression{
		self: schemaAt(e.from.schema, m.from), target: schemaAt(e.to.schema, m.to),
		apiVersion: c.kind.WithVersion(e.from.name).GroupVersion().String(), kind: c.kind.Kind,
		hasNamespace: strings.Contains(text, "namespace"),
	}
	if m.fromGroup != nil && m.fromGroup.named {
		x.self = m.fromGroup.schemaIn(e.from)
	}
	checked, err := x.compile(text, e.from.schema)
	if err != nil {
		c.fail(rule.lineOf(key), e.from, m.from, "%s does not compile: %v", key, err)
		return
	}
	result := checked.NativeRep().Expr().AsCall().Args()[0]
	var problem string
	if m.transform = x.evaluate; m.toGroup != nil {
		problem = m.toGroup.typeMismatch(checked.NativeRep(), result, checked.OutputType())
		x.target, m.transform = m.toGroup.schemaIn(e.to), m.toGroup.checking(x.evaluate)
	} else {
		problem = typeMismatch(checked.NativeRep(), result, checked.OutputType(), e.to.root.at(m.to), m.to)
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
