package arbitrary

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/strata/strata/internal/authoring/draw"
)

var (
	pathStep    = regexp.MustCompile(`\[[^\]]*\]|[^.\[]+`)
	quotedValue = regexp.MustCompile(`"([^"]*)"`)
)

// redraw returns value with the part that an error names drawn again or removed.
// It chooses at random, so that repeating it also escapes rules between fields.
func (d drawer) redraw(s spec.Schema, value any, path string, problem *field.Error) any {
	return d.redrawAt(s, value, pathStep.FindAllString(path, -1), problem, 0)
}

func (d drawer) redrawAt(unresolved spec.Schema, value any, steps []string, problem *field.Error, depth int) any {
	s, _ := d.models.resolve(unresolved)
	if len(steps) == 0 {
		return d.replace(unresolved, value, problem, depth)
	}
	last := len(steps) == 1
	if last && depth > 1 && d.IntN(12) == 0 {
		return d.value(unresolved, depth)
	}
	step := strings.Trim(steps[0], "[]")
	switch current := value.(type) {
	case map[string]any:
		child, known := s.Properties[step]
		if values := s.AdditionalProperties; values != nil && values.Schema != nil {
			child, known = *values.Schema, true
		}
		if !known {
			break
		}
		removable := problem.Type != field.ErrorTypeRequired && !slices.Contains(s.Required, step)
		if last && removable && d.IntN(6) == 0 {
			delete(current, step)
		} else {
			current[step] = d.redrawAt(child, current[step], steps[1:], problem, depth+1)
		}
		return current
	case []any:
		i, err := strconv.Atoi(step)
		if err != nil || i < 0 || i >= len(current) || s.Items == nil || s.Items.Schema == nil {
			break
		}
		if d.IntN(12) == 0 {
			return slices.Delete(current, i, i+1)
		}
		current[i] = d.redrawAt(*s.Items.Schema, current[i], steps[1:], problem, depth+1)
		return current
	}
	return d.value(unresolved, depth)
}

// replace draws a value again, and takes the hint of an error that lists the choices.
func (d drawer) replace(s spec.Schema, value any, problem *field.Error, depth int) any {
	choices := quotedValue.FindAllStringSubmatch(problem.Detail, -1)
	if problem.Type == field.ErrorTypeNotSupported && len(choices) > 0 {
		choice := draw.Pick(d.Rand, choices...)[1]
		if s.Type.Contains("string") {
			return choice
		}
		if current, ok := value.(map[string]any); ok && s.AdditionalProperties != nil {
			// It is the keys that are not supported.
			for _, key := range slices.Sorted(maps.Keys(current)) {
				if !strings.Contains(problem.Detail, strconv.Quote(key)) {
					current[choice] = current[key]
					delete(current, key)
					break
				}
			}
			return current
		}
	}
	// A plain word has mostly been tried already.
	if problem.Type == field.ErrorTypeInvalid && s.Type.Contains("string") && s.Format == "" && s.Pattern == "" && d.IntN(4) > 0 {
		return draw.CommonForm(d.Rand)
	}
	return d.value(s, depth)
}
