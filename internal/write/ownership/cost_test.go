package ownership_test

import (
	"fmt"
	"slices"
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
		// most bounds the whole write of the last step, which also measures the view at each version.
		most int
	}{
		"nothing is given up":                   {[]step{full, apply("a", v1, worker("image: b, command: [run]"))}, 6},
		"all managers are at one version":       {[]step{full, apply("b", v1, "spec: {replicas: 2}"), apply("a", v1, worker("image: a"))}, 6},
		"another version has a manager":         {[]step{full, apply("b", v1alpha1, "spec: {size: 2}"), apply("a", v1, worker("image: b, command: [run]"))}, 7},
		"that manager has only the status":      {[]step{full, apply("b/status", v1alpha1, "status: {size: 2}"), apply("a", v1, worker("image: a"))}, 7},
		"a field is given up beside it":         {[]step{full, apply("b", v1alpha1, "spec: {size: 2}"), apply("a", v1, worker("image: a"))}, 9},
		"a manifest moves":                      {[]step{full, apply("a", v1alpha1, "spec: {image: a, command: [run]}")}, 14},
		"256 variables move":                    {[]step{apply("a", v1, worker("image: a, "+asList)), apply("a", v1alpha1, "spec: {image: a, "+asMap+"}")}, 14},
		"256 variables are given up but shared": {[]step{apply("a", v1alpha1, "spec: {image: a, "+asMap+"}"), apply("b", v1, worker(asList)), apply("a", v1alpha1, "spec: {image: a}")}, 14},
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

// BenchmarkAcrossVersions times the last step of each case. Ten times the items must take about ten times as long.
func BenchmarkAcrossVersions(b *testing.B) {
	list := keyedList("name", item)
	byRules := kindOf(b, stepOf(v1, v2, "from: .spec.l, to: .spec.k"), "l: "+list, "k: "+list)
	run := func(name string, k *kind.Kind, steps ...step) {
		b.Run(name, func(b *testing.B) {
			s := newStore(k, v1)
			for _, step := range steps[:len(steps)-1] {
				must(step.do(s))
			}
			for before := s.hub; b.Loop(); s.hub = before {
				must(steps[len(steps)-1].do(s))
			}
		})
	}
	for _, n := range []int{500, 5000} {
		items := "[" + variables(n, "{name: p%d, port: 1}") + "]"
		asList, asMap := worker("image: a, env: ["+variables(n, "{name: V%d, value: x}")+"]"), "spec: {image: a, env: {"+variables(n, "V%d: x")+"}}"
		for _, c := range []struct {
			name               string
			kind               *kind.Kind
			other              string
			here, there, least string
		}{
			{"rules", byRules, v2, "spec: {l: " + items + "}", "spec: {k: " + items + "}", ""},
			{"Go", workerPools(), v1alpha1, asList, asMap, worker("image: a")},
		} {
			name := fmt.Sprintf("%s/%d items/", c.name, n)
			here, there := apply("a", v1, c.here), apply("a", c.other, c.there)
			run(name+"plain", c.kind, here, here)
			run(name+"moved", c.kind, here, there)
			run(name+"moved back", c.kind, there, here)
			run(name+"shared", c.kind, here, apply("b", c.other, c.there), apply("a", v1, c.least))
			run(name+"retired", c.kind, there, retire(c.other, v1))
		}
	}
	// Each version has a manager, and the first withdraws.
	for _, n := range []int{2, 20} {
		items := "[" + variables(50, "{name: p%d, port: 1}") + "]"
		var same, renamed, rules []string
		var share, shareRenamed, holdOne []step
		for i := range n {
			manager, version, name := fmt.Sprint("m", i), fmt.Sprint("v", i+1), fmt.Sprint("l", i)
			same, share = append(same, "l: "+list), append(share, apply(manager, version, "spec: {l: "+items+"}"))
			renamed, shareRenamed = append(renamed, name+": "+list), append(shareRenamed, apply(manager, version, "spec: {"+name+": "+items+"}"))
			if i > 0 {
				rules = append(rules, stepOf(fmt.Sprint("v", i), version, fmt.Sprintf("from: .spec.l%d, to: .spec.%s", i-1, name)))
				holdOne = append(holdOne, apply(manager, version, fmt.Sprintf("spec: {l: [{name: p%d, port: 1}]}", i)))
			}
		}
		name, withdraw := fmt.Sprintf("rules/%d versions/withdrawn", n), apply("m0", v1, "")
		run(name, kindOf(b, "", same...), append(share, withdraw)...)
		run(name+" across renames", kindOf(b, strings.Join(rules, ", "), renamed...), append(shareRenamed, withdraw)...)
		same[0] = "l: " + atomicList(structOf(item))
		run(name+" from an atomic list", kindOf(b, "", same...), slices.Concat(share[:1], holdOne, []step{withdraw})...)
	}
}
