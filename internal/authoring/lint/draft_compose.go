package lint

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/strata/strata/internal/convert"
	"github.com/strata/strata/internal/objectpath"
)

// compose gives a rule the one conversion that does what some rules of the route do in turn.
// source is the rule's field, and may be nil. If there is no such conversion, it says why.
func (r route) compose(rule *convert.Rule, source *field, stages []routeRule) (remark string) {
	stages = withoutReversals(stages)
	every := func(is func(routeRule) bool) bool {
		return !slices.ContainsFunc(stages, func(stage routeRule) bool { return !is(stage) })
	}
	switch {
	case len(stages) == 0:
	case every(func(stage routeRule) bool { return stage.Values != nil }):
		rule.Values = r.composeValues(source, stages)
	case every(func(stage routeRule) bool { return stage.Forward != "" }):
		rule.Forward, rule.Backward = composeExpressions(stages)
		for _, stage := range stages {
			forward, backward := stage.expressions()
			if !r[:stage.edgeIndex].reversed().keepsWhatIsRead(forward) || !r[stage.edgeIndex+1:].keepsWhatIsRead(backward) {
				return "it reads fields of the object that another step changed"
			}
		}
	case len(stages) == 1:
		rule.Convert, rule.Key, rule.Value = stages[0].builtin(), stages[0].Key, stages[0].Value
	default:
		var ways []string
		for _, stage := range stages {
			forward, _ := stage.expressions()
			if stage.Values != nil {
				forward = "values"
			}
			ways = append(ways, stage.builtin()+oneLine(forward))
		}
		return fmt.Sprintf("it was converted by %s: do that in forward and backward", strings.Join(ways, ", then "))
	}
	return ""
}

// withoutReversals leaves out each pair of consecutive rules of which the second undoes the first, as the value then arrives unchanged.
func withoutReversals(stages []routeRule) (left []routeRule) {
	for _, stage := range stages {
		if last := len(left) - 1; last >= 0 && stage.undoes(left[last].directedRule) {
			left = left[:last]
		} else {
			left = append(left, stage)
		}
	}
	return left
}

func (r *directedRule) undoes(other *directedRule) bool {
	there, back := r.expressions()
	otherThere, otherBack := other.expressions()
	if other.Convert != "" {
		return r.builtin() == convert.Inverse(other.builtin()) && r.Key == other.Key && r.Value == other.Value
	}
	return there != "" && there == otherBack && back == otherThere && !readOfObject.MatchString(there+" "+back)
}

func (r route) composeValues(source *field, stages []routeRule) (pairs []convert.ValuePair) {
	through := func(value string, way route, stages []routeRule) string {
		for _, stage := range stages {
			target, _ := way[stage.edgeIndex].target.root.find(stage.To)
			if target == nil {
				target = &field{Structural: &schema.Structural{}}
			}
			value = stage.mapValue(value, target)
		}
		return value
	}
	var backward []routeRule
	for _, stage := range slices.Backward(stages) {
		backward = append(backward, routeRule{r[stage.edgeIndex].back.ruleFor(stage.To), len(r) - 1 - stage.edgeIndex})
	}
	var seen []string
	for i, stage := range stages {
		for _, pair := range stage.Values {
			old := pair.Old
			if stage.backward {
				old = pair.New
			}
			value := toJSON(old)
			if slices.Contains(seen, value) || source != nil && !source.allows(value) {
				continue
			}
			arrived := through(value, r, stages)
			// With no enum, a spelling of the version in between is not one that the first version uses.
			if i > 0 && (source == nil || len(source.enum) == 0) && through(arrived, r.reversed(), backward) != value {
				continue
			}
			if seen = append(seen, value); arrived != value || toJSON(pair.Old) == toJSON(pair.New) {
				updated, _ := scalarOf(arrived)
				pairs = append(pairs, convert.ValuePair{Old: old, New: updated})
			}
		}
	}
	return pairs
}

// scalarOf decodes JSON, and reports whether it is a string, a number or a boolean.
func scalarOf(text string) (value any, ok bool) {
	ok = !strings.ContainsAny(text[:1], "[{n") && utiljson.Unmarshal([]byte(text), &value) == nil
	return value, ok
}

func composeExpressions(stages []routeRule) (forward, backward string) {
	forward, backward = stages[0].expressions()
	for _, stage := range stages[1:] {
		there, back := stage.expressions()
		forward, backward = chainExpressions(forward, there), chainExpressions(back, backward)
	}
	return forward, backward
}

var (
	selfWord     = regexp.MustCompile(`\bself\b`)
	readOfObject = regexp.MustCompile(`\bobject\b((?:\.\??\w+)*)(\()?`)
)

// chainExpressions returns an expression in which the result of the first is the self of the second.
func chainExpressions(first, second string) string {
	first, second = strings.TrimSpace(first), strings.TrimSpace(second)
	if strings.Contains(first+second, "//") {
		// A comment runs to the end of its line.
		first, second = first+"\n", second+"\n"
	}
	if len(selfWord.FindAllString(second, 2)) == 1 && !strings.ContainsAny(second, `'"`) {
		return selfWord.ReplaceAllLiteralString(second, "("+first+")")
	}
	return fmt.Sprintf("[%s].map(self, %s)[0]", first, second)
}

// keepsWhatIsRead reports whether the route leaves as they are all fields of the object that an expression reads.
func (r route) keepsWhatIsRead(expression string) bool {
	for _, found := range readOfObject.FindAllStringSubmatch(expression, -1) {
		path, _ := objectpath.Parse(strings.ReplaceAll(found[1], "?", ""))
		if isCall := found[2] != ""; isCall && len(path) > 0 {
			path = path[:len(path)-1]
		}
		if slices.ContainsFunc(r, func(c *edge) bool {
			return c.ruleFor(path) != nil || c.back.ruleFor(path) != nil || c.fields.HasRuleIn(path) || c.back.fields.HasRuleIn(path)
		}) {
			return false
		}
	}
	return true
}
