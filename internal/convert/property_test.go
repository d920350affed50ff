package convert

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/strata/strata/internal/objectpath"
)

var seeds = flag.Int("seeds", 80, "how many APIs the property tests draw")

var tokenPattern = regexp.MustCompile(`\bt\d+` + spareMark + "?")

// tokensIn returns each token in a view, with the ids of the items around it.
func tokensIn(v any, around string, found map[string]string) map[string]string {
	switch v := v.(type) {
	case map[string]any:
		if id, ok := v["id"].(string); ok {
			around += "/" + id
		}
		for _, field := range v {
			tokensIn(field, around, found)
		}
	case []any:
		for _, item := range v {
			tokensIn(item, around, found)
		}
	case string:
		for _, token := range tokenPattern.FindAllString(v, -1) {
			found[token] = around
		}
	}
	return found
}

func tokensAt(w *Whole, version string) map[string]string {
	return tokensIn(w.At(version), "", map[string]string{})
}

func defaulted(v any, version Version) Content {
	content := runtime.DeepCopyJSONValue(v).(Content)
	pruning.Prune(content, version.Schema, true)
	defaulting.Default(content, version.Schema)
	return content
}

type trial struct {
	*drawer
	t          *testing.T
	roots      []*node
	versions   []Version
	conversion string
	converter  *Converter
}

func forEachAPI(t *testing.T, run func(*trial)) {
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			tr := &trial{drawer: &drawer{Rand: rand.New(rand.NewPCG(seed, 1))}, t: t}
			tr.roots, tr.versions, tr.conversion = tr.api()
			tr.converter = compile(t, tr.versions, tr.conversion)
			defer func() {
				if t.Failed() {
					t.Log(tr.conversion)
				}
			}()
			run(tr)
		})
	}
}

func (tr *trial) create() *Whole {
	i := tr.IntN(len(tr.versions))
	return must(tr.converter.Import(tr.versions[i].Name, defaulted(tr.value(tr.roots[i]), tr.versions[i]), nil, Carriers{}))
}

// write edits w at some version, and checks each line of the rule. It returns w if the write is refused.
func (tr *trial) write(w *Whole) *Whole {
	t, i, mayRemove := tr.t, tr.IntN(len(tr.versions)), tr.chance(60)
	at, before := tr.versions[i].Name, describe(w)
	sent := defaulted(tr.edit(tr.roots[i], w.At(at), mayRemove), tr.versions[i])
	sentText := jsonOf(sent)
	written, errs := w.Replace(at, sent, nil)
	if errs != nil {
		if !strings.Contains(errs[0].Detail, "make this change at v") || tr.converter.version(at).root.at(must(objectpath.Parse("."+errs[0].Field))) == nil {
			t.Fatalf("the refusal names no way out, or a path that %s lacks: %v", at, errs)
		}
		return w
	}
	fail := func(format string, args ...any) {
		t.Helper()
		t.Fatalf("%s\nafter a write at %s over\n%sgave\n%s", fmt.Sprintf(format, args...), at, before, describe(written))
	}
	if jsonOf(written.At(at)) != sentText || describe(w) != before {
		fail("the write does not read back as sent, or has changed its inputs")
	}
	checkLossless(t, written)
	shownBefore, shown := tokensAt(w, at), tokensAt(written, at)
	fresh, warned := must(tr.converter.Open(at, sent, nil, Carriers{})), dropped(w, written, at)
	for _, v := range tr.versions {
		view := written.At(v.Name)
		if problem := validateDefault(view, v.Schema); problem != "" || !equal(defaulted(view, v), view) {
			fail("kube-apiserver would prune, default or refuse the view at %s: %s", v.Name, problem)
		}
		was, is := tokensAt(w, v.Name), tokensAt(written, v.Name)
		for token, around := range was {
			_, visible := shownBefore[token]
			_, sentAgain := shown[token]
			now, stays := is[token]
			switch {
			case visible && !sentAgain && stays:
				fail("%s was removed, and %s still shows it", token, v.Name)
			case !visible && stays && now != around:
				fail("at %s, %s has moved from the item %s to %s", v.Name, token, around, now)
			case !visible && !stays && !mayRemove:
				fail("at %s, the hidden %s is lost, although nothing was removed", v.Name, token)
			case !visible && !stays && len(warned) == 0:
				fail("at %s, the hidden %s is lost with no warning", v.Name, token)
			}
		}
		for token := range tokensAt(fresh, v.Name) {
			if _, old := shownBefore[token]; !old && !hasKey(is, token) && !strings.HasSuffix(token, spareMark) {
				fail("%s was written, and %s does not show it", token, v.Name)
			}
		}
	}
	return written
}

func hasKey(m map[string]string, key string) bool {
	_, ok := m[key]
	return ok
}

func TestTheRuleHoldsForDrawnAPIs(t *testing.T) {
	writes, accepted, carrying := 0, 0, 0
	forEachAPI(t, func(tr *trial) {
		w := tr.create()
		checkLossless(tr.t, w)
		for range 6 {
			old := w
			if w, writes = tr.write(w), writes+1; w != old {
				accepted++
			}
			if w.Carriers("v1").Spec != "" {
				carrying++
			}
			mixed := w.WithStatusOf(old)
			if !mixed.SameSpec(w) || !mixed.SameStatus(old) || mixed.Carriers("v1") != (Carriers{w.Carriers("v1").Spec, old.Carriers("v1").Status}) {
				tr.t.Fatalf("spec and status are not apart in\n%s", describe(mixed))
			}
		}
	})
	if accepted < writes*3/4 || carrying < writes/4 {
		t.Errorf("of %d writes, only %d were accepted and %d had a carrier", writes, accepted, carrying)
	}
}

func TestCarriersOutliveDrawnDefinitions(t *testing.T) {
	forEachAPI(t, func(tr *trial) {
		w := tr.write(tr.write(tr.create()))
		withoutRules := compile(tr.t, tr.versions, "")
		lastStep := strings.LastIndex(tr.conversion, "  - from: v")
		withoutNewest := compile(tr.t, tr.versions[:len(tr.versions)-1], tr.conversion[:lastStep])

		// A server that lacks the newest version passes its fields on.
		passedOn := must(throughStorage(must(throughStorage(w, "v1", withoutNewest)), "v1", withoutNewest))
		checkLossless(tr.t, passedOn)
		if back := must(throughStorage(passedOn, "v1", tr.converter)); describe(back) != describe(w) {
			tr.t.Fatalf("a server without the newest version turned\n%sinto\n%s", describe(w), describe(back))
		}

		storage := pick(tr.drawer, tr.versions...).Name
		for _, change := range [][2]*Converter{{tr.converter, withoutRules}, {withoutRules, tr.converter}} {
			i := slices.IndexFunc(tr.versions, func(v Version) bool { return v.Name != storage })
			before := must(change[0].Open(tr.versions[i].Name, defaulted(tr.value(tr.roots[i]), tr.versions[i]), nil, Carriers{}))
			after := must(throughStorage(before, storage, change[1]))
			all := describe(after)
			for token := range tokensAt(before, tr.versions[i].Name) {
				if !regexp.MustCompile(`\b` + token + `\b`).MatchString(all) {
					tr.t.Fatalf("a change of rules lost %s, stored at %s, from\n%sto\n%s", token, storage, describe(before), all)
				}
			}
			for _, v := range tr.versions {
				if again := describe(must(throughStorage(after, v.Name, change[1]))); again != all {
					tr.t.Fatalf("after a change of rules, storing at %s turns\n%sinto\n%s", v.Name, all, again)
				}
			}
		}
	})
}
