package ownership_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/strata/strata/internal/kind"
)

// counter counts a kind's conversions, in either direction.
type counter struct {
	kind.Model
	conversions int
}

func (c *counter) View(hub kind.Object, version string) (kind.Object, error) {
	c.conversions++
	return c.Model.View(hub, version)
}

func (c *counter) Hub(view kind.Object) (kind.Object, error) {
	c.conversions++
	return c.Model.Hub(view)
}

func (c *counter) Replace(view kind.Object, version string, old *kind.Views) (kind.Object, error) {
	c.conversions++
	return c.Model.Replace(view, version, old)
}

func variables(count int, format string) string {
	var all []string
	for i := range count {
		all = append(all, fmt.Sprintf(format, i))
	}
	return strings.Join(all, ", ")
}

func TestConversionsOfAnApply(t *testing.T) {
	full := apply("a", v1, worker("image: a, command: [run]"))
	asList, asMap := "env: ["+variables(256, "{name: V%d, value: x}")+"]", "env: {"+variables(256, "V%d: x")+"}"
	for name, c := range map[string]struct {
		steps []step
		// most bounds the whole write of the last step.
		most int
	}{
		"nothing is given up":                   {[]step{full, apply("a", v1, worker("image: b, command: [run]"))}, 4},
		"all managers are at one version":       {[]step{full, apply("b", v1, "spec: {replicas: 2}"), apply("a", v1, worker("image: a"))}, 4},
		"another version has a manager":         {[]step{full, apply("b", v1alpha1, "spec: {size: 2}"), apply("a", v1, worker("image: b, command: [run]"))}, 6},
		"that manager has only the status":      {[]step{full, apply("b/status", v1alpha1, "status: {size: 2}"), apply("a", v1, worker("image: a"))}, 6},
		"a field is given up beside it":         {[]step{full, apply("b", v1alpha1, "spec: {size: 2}"), apply("a", v1, worker("image: a"))}, 8},
		"a manifest moves":                      {[]step{full, apply("a", v1alpha1, "spec: {image: a, command: [run]}")}, 24},
		"256 variables move":                    {[]step{apply("a", v1, worker("image: a, "+asList)), apply("a", v1alpha1, "spec: {image: a, "+asMap+"}")}, 100},
		"256 variables are given up but shared": {[]step{apply("a", v1alpha1, "spec: {image: a, "+asMap+"}"), apply("b", v1, worker(asList)), apply("a", v1alpha1, "spec: {image: a}")}, 100},
	} {
		t.Run(name, func(t *testing.T) {
			counted := *workerPools()
			count := &counter{Model: counted.Model}
			counted.Model = count
			s, last := newStore(&counted, v1), len(c.steps)-1
			scenario{steps: c.steps[:last]}.run(t, s, "setting up")
			count.conversions = 0
			scenario{steps: c.steps[last:]}.run(t, s, "counting")
			if t.Log(count.conversions); count.conversions == 0 || count.conversions > c.most {
				t.Errorf("the apply converted %d times, want at most %d", count.conversions, c.most)
			}
		})
	}
}
