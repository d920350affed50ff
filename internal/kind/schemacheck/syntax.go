package schemacheck

import (
	"slices"
	"strings"
	"sync"

	celgo "github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/parser"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	apiservercel "k8s.io/apiserver/pkg/cel"
	"k8s.io/apiserver/pkg/cel/environment"
)

// syntax is the parsed text of a CEL rule.
type syntax struct{ tree *ast.AST }

// parsingEnv remembers the macros that it expands, so that a part of a rule can be made text again.
var parsingEnv = sync.OnceValues(func() (*celgo.Env, error) {
	return environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion()).StoredExpressionsEnv().Extend(celgo.EnableMacroCallTracking())
})

func parse(text string) (syntax, error) {
	env, err := parsingEnv()
	if err != nil {
		return syntax{}, err
	}
	parsed, issues := env.Parse(text)
	return syntax{parsed.NativeRep()}, issues.Err()
}

func (s syntax) root() ast.NavigableExpr { return ast.NavigateAST(s.tree) }

func (s syntax) text(expr ast.Expr) (string, error) { return parser.Unparse(expr, s.tree.SourceInfo()) }

// termsOf returns a, b and c for the rule a && b && c, and nothing for a rule of another form.
func termsOf(rule string) (terms []string) {
	s, err := parse(rule)
	if err != nil || !calls(s.root(), operators.LogicalAnd) {
		return nil
	}
	for waiting := s.root().Children(); len(waiting) > 0; waiting = waiting[1:] {
		if calls(waiting[0], operators.LogicalAnd) {
			waiting = append(waiting, waiting[0].Children()...)
			continue
		}
		text, err := s.text(waiting[0])
		if err != nil {
			return nil
		}
		terms = append(terms, text)
	}
	return terms
}

// mayRefuseSameValue is false if an expression uses oldSelf only in comparisons
// that hold for an unchanged value, such as self.size >= oldSelf.size.
func (s syntax) mayRefuseSameValue(expr ast.NavigableExpr) bool {
	switch {
	case !mentions(expr, cel.OldScopedVarName):
		return false
	case calls(expr, operators.LogicalAnd, operators.LogicalOr):
		return slices.ContainsFunc(expr.Children(), s.mayRefuseSameValue)
	case calls(expr, operators.Equals, operators.LessEquals, operators.GreaterEquals):
		left, leftErr := s.text(expr.Children()[0])
		right, rightErr := s.text(expr.Children()[1])
		asSelf := strings.NewReplacer(cel.OldScopedVarName, cel.ScopedVarName)
		return leftErr != nil || rightErr != nil || asSelf.Replace(left) != asSelf.Replace(right)
	}
	return true
}

func calls(expr ast.Expr, functions ...string) bool {
	return expr.Kind() == ast.CallKind && slices.Contains(functions, expr.AsCall().FunctionName())
}

// selectedField returns the b of a.b, a.?b or has(a.b).
func selectedField(expr ast.Expr) (name string, ok bool) {
	switch {
	case expr.Kind() == ast.SelectKind:
		return expr.AsSelect().FieldName(), true
	case expr.Kind() == ast.CallKind && expr.AsCall().FunctionName() == operators.OptSelect:
		name, ok = expr.AsCall().Args()[1].AsLiteral().Value().(string)
	}
	return name, ok
}

func unescape(name string) string {
	if plain, ok := apiservercel.Unescape(name); ok {
		return plain
	}
	return name
}

func mentions(expr ast.NavigableExpr, variable string) bool {
	return slices.ContainsFunc(ast.MatchDescendants(expr, ast.KindMatcher(ast.IdentKind)), func(ident ast.NavigableExpr) bool { return ident.AsIdent() == variable })
}
