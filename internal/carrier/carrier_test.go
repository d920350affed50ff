package carrier

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// everything has each part of format 2, as it is stored for good.
const everything = `{"format":2,"versions":{"v1":{".spec":{".a.b":{"hidden":{"n":1.5,"s":"é<\n\"\u0001"}},".d":{"absent":true,"was":"a4ayc_80"},` +
	`".l":{"+2":"x","1":{".h":{"hidden":null}},"ids":"=k i","order":[1,0]},".t":{"spelled":"10m","was":"vSxH5cD0"}}}},` +
	`"kept":[{"v0":{".spec":{".old":{"displaced":true,"hidden":9007199254740993}}}}],"settled":true}`

func TestFormat2KeepsItsBytes(t *testing.T) {
	derived, err := DecodeDerived("key", everything)
	if err != nil {
		t.Fatal(err)
	}
	if got := derived.Encode(); got != everything {
		t.Errorf("got  %s\nwant %s", got, everything)
	}
	if got, want := fmt.Sprint(Fields(everything)), "[spec.l[*] spec.l[*].h spec.old spec['a.b']]"; got != want {
		t.Errorf("fields: %s, want %s", got, want)
	}
}

func TestDigestsNeverChange(t *testing.T) {
	// printf '%s' JSON | sha256sum | head -c12 | xxd -r -p | basenc --base64url
	for want, value := range map[string]any{
		"vSxH5cD0": "10m0s",
		"a4ayc_80": 1.0,
		"HMacf6I2": map[string]any{"b": []any{true, nil}, "a": int64(1)},
	} {
		if got := Digest(value); got != want {
			t.Errorf("%v: got %s, want %s", value, got, want)
		}
	}
}

func TestMalformedFormat2(t *testing.T) {
	inSpec := func(patch string) string { return `{"format":2,"versions":{"v1":{".spec":` + patch + `}}}` }
	for value, want := range map[string]string{
		`{"format":2`:                                  "unexpected end",
		`{"format":4,"new":1}`:                         "its format is 4",
		`{"format":2,"more":1}`:                        `unknown field "more"`,
		`{"format":2,"versions":{"v1":{"hidden":{}}}}`: "names no fields",
		inSpec(`{}`):                                   "empty",
		inSpec(`{"shown":1}`):                          `unknown key "shown"`,
		inSpec(`{"hidden":1,"spelled":1}`):             "has a bad",
		inSpec(`{"hidden":1,".a":{"hidden":1}}`):       "one of a value",
		inSpec(`{"absent":{}}`):                        `bad "absent"`,
		inSpec(`{"ids":"a","1":{"hidden":1}}`):         "outside its list",
		inSpec(`{"ids":"a b","order":[0,0]}`):          `bad "order"`,
		inSpec(`{"+-1":1}`):                            "unknown key",
		inSpec(strings.Repeat(`{".a":`, 300) + `{"hidden":1}` + strings.Repeat("}", 300)): "nested",
	} {
		_, err := DecodeDerived("g/carried-spec", value)
		if malformed, ok := errors.AsType[*Error](err); !ok || malformed.Key != "g/carried-spec" || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s gave %v, want %s", value, err, want)
		}
	}
}

func TestDropped(t *testing.T) {
	list := func(patch string) string { return `{"format":2,"versions":{"v2":{".spec":{".l":` + patch + `}}}}` }
	const h = `{".h":{"hidden":true}}`
	for _, c := range []struct{ name, before, after, want string }{
		{"format 1", `{"format":1,"fields":{"spec.a":1,"spec.b":1,"_order":1}}`, `{"format":1,"fields":{"spec.b":2}}`, "[spec.a]"},
		{"everything but spellings", everything, "", "[spec.l[1].h spec.l[2] spec.old spec['a.b']]"},
		{"a moved and an edited item", list(`{"ids":"a b","0":` + h + `,"1":` + h + `}`), list(`{"ids":"c x a","0":` + h + `,"2":` + h + `}`), "[]"},
		{"a removed item", list(`{"ids":"a b","0":` + h + `,"1":` + h + `}`), list(`{"ids":"b","0":` + h + `}`), "[spec.l[0].h]"},
		{"malformed", "{", "", "[]"},
	} {
		annotated := func(value string) metav1.Object {
			return &metav1.ObjectMeta{Annotations: map[string]string{SpecKey("g"): value}}
		}
		if got := fmt.Sprint(Dropped(annotated(c.before), annotated(c.after), "g")); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func FuzzDecodeDerived(f *testing.F) {
	f.Add(everything)
	f.Add(`{"format":2,"versions":{"":{".":{"+0":[1e300,-0.0]}}},"kept":[{}]}`)
	f.Fuzz(func(t *testing.T, value string) {
		derived, err := DecodeDerived("key", value)
		if err != nil {
			return
		}
		encoded := derived.Encode()
		again, err := DecodeDerived("key", encoded)
		if err != nil || again.Encode() != encoded || fmt.Sprint(Fields(encoded)) != fmt.Sprint(Fields(value)) {
			t.Errorf("%s is written as %s, and read again as %s, %v", value, encoded, again.Encode(), err)
		}
	})
}
