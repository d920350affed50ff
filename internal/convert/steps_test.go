package convert

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/strata/strata/internal/objectpath"
)

func TestUnjoinedVersionsAreJoinedByAge(t *testing.T) {
	var versions []Version
	for _, name := range []string{"v2", "v1", "v10", "v2alpha1", "v1beta1", "v1alpha10", "v1alpha2", "next"} {
		versions = append(versions, Version{Name: name, Schema: structural(inSpec("a: string"))})
	}
	var got []string
	for _, step := range compile(t, versions, header+"  - {from: v2, to: v1}").Steps() {
		got = append(got, step.From+">"+step.To)
	}
	if want := "v2>v1 v1alpha2>v1alpha10 v1alpha10>v1beta1 v1beta1>v1 v1>v2alpha1 v2>v10 v10>next"; strings.Join(got, " ") != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

// renaming edits its input, as a careless function would.
func renaming(from, to string) func(Content, *metav1.ObjectMeta) (Content, error) {
	return func(content Content, meta *metav1.ObjectMeta) (Content, error) {
		spec := content["spec"].(map[string]any)
		switch spec[from] {
		case "fail":
			return nil, errors.New("no good")
		case "panic":
			panic("worse")
		case "channel":
			return Content{"spec": make(chan int)}, nil
		}
		meta.Name, content["spec"], content["kind"] = "changed", map[string]any{to: spec[from], "c": spec["c"]}, "Widget"
		return content, nil
	}
}

func TestGoStepsAreLossless(t *testing.T) {
	c := compile(t, versionsOf("a: string, c: string, old: string", "b: string, c: string, new: string"), "",
		FuncStep{From: "v1", To: "v2", Forward: renaming("a", "b"), Backward: renaming("b", "a")})
	play(t, c, nil, `
		v1 <- a: i, c: k, old: o
		v2 <- b: j, c: k, new: w
		v1 == a: j, c: k, old: o
		v1 <- a: fail, c: k
		v1 ~~ the object at v1 cannot be converted to v2, which hides the fields that differ: no good
		v2 == c: k, new: w
		v1 <- a: panic
		v1 ~~ panic: worse
		v1 <- a: channel
		v1 ~~ which JSON cannot
		v1 <- a: i
		v2 == b: i, new: w`)
	meta := &metav1.ObjectMeta{Name: "mine"}
	if must(c.Open("v1", inSpec("a: i"), meta, Carriers{})).At("v2"); meta.Name != "mine" {
		t.Error("a function has changed the caller's metadata")
	}
}

func TestAnExpressionPastItsCostFails(t *testing.T) {
	c := compile(t, versionsOf("l: [integer]", "l: [integer]"), stepOf(`from: .spec.l, to: .spec.l, backward: self,
		forward: "self.filter(a, self.all(b, self.all(c, a + b + c > 0)))"`))
	play(t, c, nil, "v1 <- l: [1, 2]\nv2 == l: [1, 2]")
	w := create(c, "v1", "l: ["+strings.Repeat("1, ", 200)+"1]")
	play(t, c, w, "v1 ~~ cost limit exceeded\nv2 ==")
}

func TestCounterparts(t *testing.T) {
	c := compile(t, versionsOf("p: {a: string, b: string}, l: [{t: string}], one: string, m: {$map: string}, own: string",
		"q: {a: string}, b: string, k: [{s: integer}], many: [string], m: [{k: string, v: string}], own: string", "b: string"),
		stepOf("from: .spec.p, to: .spec.q", "from: .spec.p.b, to: .spec.b", "from: .spec.l, to: .spec.k", "from: .spec.own",
			"from: '.spec.l[*].t', to: '.spec.k[*].s', convert: DurationToSeconds", "from: .spec.one, to: '.spec.many[0]'",
			"from: .spec.m, to: .spec.m, convert: MapToList, key: k, value: v"))
	for question, want := range map[string]string{
		"v1 .spec.p.a v2": "[.spec.q.a]", "v1 .spec.p v2": "[.spec.q .spec.b]", "v1 .spec.p v3": "[.spec.b]", "v3 .spec.b v1": "[.spec.p.b]",
		"v2 .spec.k[*].s v1": "[.spec.l[*].t]", "v2 .spec.many v1": "[.spec.one]", "v1 .spec.m.key v2": "[.spec.m]",
		"v1 .spec.own v2": "[]", "v2 .spec.own v1": "[]", "v1 .spec.own v1": "[.spec.own]",
	} {
		words := strings.Fields(question)
		if got := fmt.Sprint(c.Counterparts(must(objectpath.Parse(words[1])), words[0], words[2])); got != want {
			t.Errorf("%s: got %s, want %s", question, got, want)
		}
	}
}

func TestAWholeCanBeShared(t *testing.T) {
	const content = "replicas: 1, s: 5, h: 1, l: [{k: a, h: 3}]"
	c := exportConverter(t)
	shared, want := create(c, "v2", content), describe(create(c, "v2", content))
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			if _, errs := shared.Replace("v1", inSpec("l: [{k: b}]"), nil); errs != nil || describe(shared) != want {
				t.Errorf("got %v and\n%s", errs, describe(shared))
			}
		})
	}
	group.Wait()
}
