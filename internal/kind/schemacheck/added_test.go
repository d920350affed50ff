package schemacheck

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/strata/strata/internal/kind"
)

// specValidator takes the schema of a spec, without its type.
func specValidator(t *testing.T, spec string) *Validator {
	v, err := New(parseSchema(t, "{type: object, properties: {spec: {type: object, "+spec+"}}}"))
	check(t, err)
	return v
}

// update is the old and the new spec, and the fields for which it is refused.
type update struct{ old, new, refused string }

func rules(texts ...string) string {
	for i, text := range texts {
		texts[i] = fmt.Sprintf("{rule: %q}", text)
	}
	return "x-kubernetes-validations: [" + strings.Join(texts, ", ") + "]"
}

const (
	integer = "{type: integer}"
	item    = "items: {type: object, required: [reason], properties: {type: {type: string}, reason: {type: string}, note: {type: string}, port: {type: integer, maximum: 100}}}"
	keyed   = "x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [type]"
	unique  = "self.all(a, self.exists_one(b, a == b))"
)

func numbers(n int) string {
	texts := make([]string, n)
	for i := range texts {
		texts[i] = fmt.Sprint(i)
	}
	return strings.Join(texts, ", ")
}

func TestAnOldFaultExcusesOnlyItself(t *testing.T) {
	items := []update{
		{"l: [{type: A}]", "l: [{type: A}, {type: B}]", "spec.l[1].reason"},
		{"l: [{type: A}]", "l: [{type: B}, {type: A, note: a}]", "spec.l[0].reason"},
		{"l: [{type: A}]", "l: [{type: B, reason: r}, {type: A, note: a}]", ""},
		{"l: [{type: A}]", "l: [{type: B}]", "spec.l[0].reason"},
		{"l: [{type: A}, {type: B, reason: r}]", "l: [{type: A, reason: r}, {type: B}]", "spec.l[1].reason"},
		{"l: [{type: A, port: 200}]", "l: [{type: A, port: 80}, {type: B, reason: r, port: 200}]", "spec.l[1].port"},
		{"l: [{type: A, port: 200}]", "l: [{type: A, port: 150}]", "spec.l[0].port"},
	}
	for name, c := range map[string]struct {
		spec    string
		updates []update
	}{
		"keyed items":   {"properties: {l: {type: array, " + keyed + ", " + item + "}}", items},
		"unkeyed items": {"properties: {l: {type: array, " + item + "}}", items},
		"items without names": {"properties: {l: {type: array, " + item + "}}", []update{
			{"l: [{note: a, port: 1}, {note: b, port: 1}]", "l: [{note: b, port: 2}, {note: a, port: 3}]", ""},
			{"l: [{note: a}]", "l: [{note: a}, {note: a}]", "spec.l[1].reason"},
			{"l: [{note: a}]", "l: [{note: b}]", "spec.l[0].reason"},
		}},
		"scalars in a list": {"properties: {l: {type: array, items: {type: integer, maximum: 5}}}", []update{
			{"l: [9]", "l: [1, 9]", ""}, {"l: [9]", "l: [9, 9]", "spec.l[1]"}, {"l: [9]", "l: [8]", "spec.l[0]"},
		}},
		"the values of a map": {"properties: {m: {type: object, additionalProperties: {type: object, required: [a], properties: {a: " + integer + ", b: " + integer + "}}}}", []update{
			{"m: {k: {}}", "m: {k: {b: 1}}", ""}, {"m: {k: {}}", "m: {l: {}}", "spec.m.l.a"},
		}},
		"a required field": {"required: [a], properties: {a: " + integer + ", b: {type: integer, " + rules("self < 10", "self >= oldSelf") + "}}", []update{
			{"b: 1", "b: 2", ""}, {"a: 1", "b: 2", "spec.a"}, {"b: 1", "b: 10", "spec.b"}, {"b: 2", "b: 1", "spec.b"}, {"b: 10", "a: 1, b: 10", ""},
		}},
		"the length of a list": {"properties: {l: {type: array, minItems: 3, maxItems: 3, items: " + integer + "}}", []update{
			{"l: [1, 2, 3, 4, 5]", "l: [1, 2, 3, 4]", ""}, {"l: [1, 2, 3, 4]", "l: [1, 2, 3, 4, 5]", "spec.l"}, {"l: [1, 2, 3, 4]", "l: [1, 2]", "spec.l"},
			{"l: [1]", "l: [1, 2]", ""}, {"l: [1, 2]", "l: [1]", "spec.l"},
		}},
		"duplicates": {"properties: {s: &set {type: array, x-kubernetes-list-type: set, items: " + integer + "}, t: *set, l: {type: array, " + keyed + ", " + item + "}}", []update{
			{"s: [1, 1]", "s: [2, 1, 1]", ""}, {"s: [1, 1]", "s: [1, 1, 1]", "spec.s[1]"}, {"s: [1, 1]", "s: [1, 1, 2, 2]", "spec.s[3]"},
			{"s: [1, 1]", "s: [1, 1], t: [1, 1]", "spec.t[1]"},
			{"l: [{type: A}, {type: A}]", "l: [{type: A}, {type: A, note: a}]", ""},
			{"s: [1, 1], l: [{type: A}]", "s: [1, 1], l: [{type: A}, {type: A, reason: r}]", "spec.l[1]"},
		}},
		"an embedded resource": {"properties: {t: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}}", []update{
			{"t: {kind: A}", "t: {kind: A, a: 1}", ""}, {"t: {kind: A}", "t: {a: 1}", "spec.t.kind"},
		}},
		"oneOf": {"oneOf: [{required: [a]}, {required: [b]}], properties: {a: " + integer + ", b: " + integer + "}", []update{
			{"a: 1, b: 1", "a: 2, b: 1", ""}, {"a: 1", "a: 1, b: 1", "<nil>"},
		}},
		"the count of /scale": {"properties: {count: " + integer + ", a: " + integer + "}", []update{
			{"count: -1", "count: -1, a: 1", ""}, {"count: -1", "count: -2", ".spec.count"},
		}},
		"a rule over fields": {rules("self.min <= self.max", "self.?a__dash__b.orValue(0) < 5") + ", properties: {min: " + integer + ", max: " + integer + ", a-b: " + integer + "}", []update{
			{"min: 9, max: 5", "min: 9, max: 5, a-b: 1", ""}, {"min: 9, max: 5", "min: 10, max: 5", "spec"}, {"min: 9, max: 5", "min: 9, max: 5, a-b: 5", "spec"},
			{"min: 9", "min: 8", ""}, {"min: 9", "min: 9, max: 5", "spec"},
		}},
		"a rule over items": {rules("self.l.all(i, i.port < 10)") + ", properties: {l: {type: array, " + item + "}}", []update{
			{"l: [{type: A, port: 20}]", "l: [{type: A, port: 20, note: a}, {type: B, reason: r, port: 1}]", ""},
			{"l: [{type: A, port: 20}]", "l: [{type: A, port: 20}, {type: B, reason: r, port: 20}]", "spec"},
			{"l: [{type: A, port: 20}]", "l: [{type: A, port: 30}]", "spec"},
			{"l: [{type: A}]", "l: [{type: A}, {type: B, reason: r}]", "spec"},
		}},
		"a rule over a map": {"properties: {m: {type: object, " + rules("self.all(k, k.size() < 3)") + ", additionalProperties: " + integer + "}}", []update{
			{"m: {long: 1}", "m: {long: 1, a: 1}", ""}, {"m: {long: 1}", "m: {long: 1, longer: 1}", "spec.m"},
		}},
		"a rule for uniqueness": {"properties: {l: {type: array, maxItems: 50, " + rules(unique) + ", items: " + integer + "}, z: {type: string, " + rules("self != 'bad'") + "}}", []update{
			{"l: [1, 1, 2]", "l: [1, 1, 2, 3]", ""}, {"l: [1, 1, 2]", "l: [1, 1, 2, 2]", "spec.l"}, {"l: [1, 1, 2]", "l: [1, 1]", ""},
			{"l: [" + numbers(600) + "]", "l: [" + numbers(600) + "], z: bad", "spec.z"},
			// The rule runs past its cost limit here.
			{"l: [" + numbers(600) + "]", "l: [" + numbers(599) + ", -1], z: bad", "spec.z"},
		}},
		"a transition on an absent field": {"required: [h], " + rules("self.h == oldSelf.h", "has(self.h) && self.h >= oldSelf.h") + ", properties: {h: " + integer + ", a: " + integer + "}", []update{
			{"a: 1", "a: 1", ""}, {"a: 1", "a: 2", ""}, {"a: 1", "h: 1", ""}, {"h: 1", "h: 2", "spec"},
		}},
		"a transition that wants an old value": {rules("has(oldSelf.h) && self.h == oldSelf.h") + ", properties: {h: " + integer + ", a: " + integer + "}", []update{
			{"a: 1", "a: 2", ""}, {"a: 1", "h: 1", ""}, {"h: 1", "h: 2", "spec"},
		}},
		"a transition that steps": {rules("self.serial == oldSelf.serial + 1") + ", properties: {serial: " + integer + ", a: " + integer + "}", []update{
			{"serial: 1", "serial: 1", ""}, {"serial: 1", "serial: 1, a: 1", "spec"}, {"serial: 1", "serial: 2, a: 1", ""}, {"a: 1", "a: 2", ""},
		}},
		"a transition that freezes": {rules("!has(oldSelf.frozen) || has(oldSelf.thawed)") + ", properties: {frozen: " + integer + ", thawed: " + integer + ", a: " + integer + "}", []update{
			{"frozen: 1", "frozen: 1", ""}, {"frozen: 1", "frozen: 1, a: 1", "spec"}, {"frozen: 1", "a: 1", "spec"}, {"a: 1", "frozen: 1", ""},
		}},
		"a rule of several terms": {rules("self.a > 0 && [self.?b.orValue(1)].all(b, b > 0) && (!has(oldSelf.h) || self.h == oldSelf.h)") + ", properties: {a: " + integer + ", b: " + integer + ", h: " + integer + "}", []update{
			{"a: 0, b: 1, h: 1", "a: 0, b: 2, h: 1", ""}, {"a: 0, b: 1", "a: 0, b: 0", "spec"}, {"a: 0, h: 1", "a: 0, h: 2", "spec"},
			{"a: 0, b: 0", "a: 1, b: 0", ""}, {"a: 0, b: 1", "a: 1, b: 0", "spec"},
		}},
		"a transition that demands a change": {"properties: {serial: {type: integer, " + rules("self > oldSelf") + "}, a: " + integer + "}", []update{
			{"serial: 1", "serial: 1", ""}, {"serial: 1", "serial: 1, a: 1", "spec.serial"}, {"serial: 1", "serial: 2, a: 1", ""},
		}},
	} {
		v := specValidator(t, c.spec)
		for _, u := range c.updates {
			errs := v.added(t.Context(), lamp(t, v, "a", "spec: {"+u.new+"}"), lamp(t, v, "a", "spec: {"+u.old+"}"), "")
			if got := refused(errs); got != u.refused || got == "" && len(errs) > 0 {
				t.Errorf("%s: from {%.80s} to {%.80s}: refused %q, want %q: %v", name, u.old, u.new, got, u.refused, errs)
			}
		}
	}
}

func TestARuleIsNotRunOnWhatAWriteLeavesAlone(t *testing.T) {
	v := specValidator(t, rules("self.l.all(a, a >= 0)")+", properties: {l: {type: array, "+rules(unique)+", items: "+integer+"}, a: "+integer+"}")
	if found := v.walk(t.Context(), lamp(t, v, "a", "spec: {l: [1], a: 2}"), lamp(t, v, "a", "spec: {l: [1], a: 1}"), "", false); len(found.checks) > 0 {
		t.Errorf("%d rules would be run", len(found.checks))
	}
}

func TestAValidObjectGetsTheErrorsOfKubernetes(t *testing.T) {
	const part = `{type: object, required: [a], x-kubernetes-validations: [{rule: "!has(self.b) || self.a != self.b"}, {rule: "self.a >= oldSelf.a", fieldPath: .a}], properties: {
		a: {type: integer, maximum: 2}, b: {type: integer, enum: [0, 1, 2]},
		l: {type: array, maxItems: 2, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [a], items: {type: object, required: [a], properties: {
			a: {type: integer}, b: {type: integer, x-kubernetes-validations: [{rule: self == oldSelf}]}}}},
		s: {type: array, x-kubernetes-list-type: set, items: {type: integer, x-kubernetes-validations: [{rule: self < 3}]}},
		m: {type: object, anyOf: [{required: [a]}, {required: [b]}], additionalProperties: {type: integer, maximum: 2, x-kubernetes-validations: [{rule: self != 1}]}}}}`
	v, err := New(parseSchema(t, "{type: object, properties: {spec: "+part+", status: "+part+"}}"))
	check(t, err)
	random := rand.New(rand.NewPCG(1, 0))
	number := func() any { return int64(random.IntN(4)) }
	object := func(fields map[string]func() any) any {
		drawn := map[string]any{}
		for _, name := range []string{"a", "b", "l", "s", "m"} {
			if draw := fields[name]; draw != nil && (random.IntN(2) == 0 || name == "a" && random.IntN(4) > 0) {
				drawn[name] = draw()
			}
		}
		return drawn
	}
	pair := func() any { return object(map[string]func() any{"a": number, "b": number}) }
	list := func(draw func() any) func() any {
		return func() any { return []any{draw(), draw(), draw()}[:random.IntN(4)] }
	}
	draw := func(top string) Object {
		content := object(map[string]func() any{"a": number, "b": number, "l": list(pair), "s": list(number), "m": pair})
		return v.Object(map[string]any{top: content}, &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: "a"}})
	}
	texts := func(errs field.ErrorList) (all []string) {
		for _, err := range errs {
			all = append(all, err.Error())
		}
		return slices.Sorted(slices.Values(all))
	}
	verdicts := map[bool]int{}
	for range 2000 {
		top, subresource := "spec", ""
		if random.IntN(2) == 0 {
			top, subresource = "status", kind.StatusSubresource
		}
		old, obj := draw(top), draw(top)
		if len(v.Validate(t.Context(), old, nil, "")) > 0 {
			continue
		}
		want := texts(v.Validate(t.Context(), obj, old, subresource))
		if got := texts(v.added(t.Context(), obj, old, subresource)); !slices.Equal(got, want) {
			t.Fatalf("from %v to %v:\ngot  %q\nwant %q", old, obj, got, want)
		}
		verdicts[len(want) == 0]++
	}
	if verdicts[true] < 20 || verdicts[false] < 20 {
		t.Fatalf("the drawn updates do not reach both verdicts often enough: %v", verdicts)
	}
}

func TestAStepIsJudgedByWhatItAdds(t *testing.T) {
	v := specValidator(t, "properties: {l: {type: array, "+item+"}, a: {type: integer, "+rules("self == oldSelf", "self < 10")+"}}")
	for _, c := range []struct{ old, before, new, refused string }{
		{before: "l: [{type: A}]", new: "l: [{type: B}, {type: A}]", refused: "spec.l[0].reason"},
		{before: "a: 1", new: "a: 2"},
		{before: "a: 1", new: "a: 10", refused: "spec.a"},
		{old: "a: 1", before: "a: 20", new: "a: 20, l: []"},
		{old: "a: 20", before: "a: 2", new: "a: 20"},
		{old: "a: 1", before: "a: 1", new: "a: 2", refused: "spec.a"},
	} {
		object := func(spec string) Object {
			if spec == "" {
				return nil
			}
			return lamp(t, v, "a", "spec: {"+spec+"}")
		}
		if errs := v.addedByStep(t.Context(), object(c.new), object(c.old), object(c.before), ""); refused(errs) != c.refused {
			t.Errorf("%+v: got %v", c, errs)
		}
	}
}

func TestWithoutOldErrors(t *testing.T) {
	v := newValidator(t)
	validate := func(obj Object) (errs field.ErrorList) {
		path := field.NewPath("l")
		items := obj.Object["l"].([]any)
		if len(items) > 2 {
			errs = append(errs, field.TooMany(path, len(items), 2))
		}
		for i, item := range items {
			if text, _ := item.(map[string]any)["text"].(string); len(text) > 1 {
				errs = append(errs, field.TooLong(path.Index(i).Child("text"), text, 1))
			}
		}
		return errs
	}
	for _, u := range []update{
		{"[{name: a, text: xx}]", "[{name: b}, {name: a, text: xx, more: 1}]", ""},
		{"[{name: a, text: xx}]", "[{name: b, text: xx}, {name: a}]", "l[0].text"},
		{"[{name: a, text: xx}]", "[{name: a, text: xxx}]", "l[0].text"},
		{"[{}, {}, {}, {}]", "[{}, {}, {}]", ""},
		{"[{}, {}, {}]", "[{}, {}, {}, {}]", "l"},
	} {
		obj, old := lamp(t, v, "a", "l: "+u.new), lamp(t, v, "a", "l: "+u.old)
		if errs := WithoutOldErrors(validate(obj), validate(old), obj.Object, old.Object); refused(errs) != u.refused {
			t.Errorf("%+v: got %v", u, errs)
		}
	}
}
