package jsontree

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	kjson "sigs.k8s.io/json"
)

var scalars = []any{
	nil, true, false, int64(0), int64(math.MinInt64), 1, 1.0, 0.5, 1e21, 1e-7, 1.2345678901234567e18,
	"", "a", `"\`, "<", ">", "&", "\n\x00\x7f", "é\u2028", []any(nil), map[string]any(nil), []string{"a"},
}

func drawTree(r *rand.Rand, depth int) any {
	switch choice := r.IntN(4); {
	case depth == 0 || choice == 0:
		return scalars[r.IntN(len(scalars))]
	case choice == 1:
		items := make([]any, r.IntN(3))
		for i := range items {
			items[i] = drawTree(r, depth-1)
		}
		return items
	}
	fields := map[string]any{}
	for range r.IntN(4) {
		fields[[]string{"a", "B", "", "<é>"}[r.IntN(4)]] = drawTree(r, depth-1)
	}
	return fields
}

func TestAnswersAreThoseOfTheGeneralFunctions(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for i := range 5000 {
		value, other := drawTree(r, i%4), drawTree(r, i%4)
		want, err := json.Marshal(value)
		if err != nil {
			t.Fatal(err)
		}
		var decoded any
		if err := kjson.UnmarshalCaseSensitivePreserveInts(want, &decoded); err != nil || !reflect.DeepEqual(Clone(value), decoded) {
			t.Fatalf("Clone gave %#v, want %#v (%v)", Clone(value), decoded, err)
		}
		for _, other := range []any{other, value, decoded} {
			if got := Equal(value, other); got != reflect.DeepEqual(value, other) {
				t.Fatalf("Equal(%#v, %#v) is %t", value, other, got)
			}
		}
	}
}

func TestWithoutCommon(t *testing.T) {
	for _, c := range [][3]string{
		{`{"a":1,"b":{"c":[1]}}`, `{"a":1,"b":{"c":[1]}}`, `[{},{}]`},
		{`{"a":1,"b":{"c":1,"d":1}}`, `{"a":1,"b":{"c":1,"d":2}}`, `[{"b":{"d":1}},{"b":{"d":2}}]`},
		{`{"b":{"c":1}}`, `{"b":{"c":1,"d":null}}`, `[{"b":{}},{"b":{"d":null}}]`},
		{`{"a":{},"b":null,"l":[1,2]}`, `{"b":{},"l":[1,3]}`, `[{"a":{},"b":null,"l":[1,2]},{"b":{},"l":[1,3]}]`},
	} {
		var both [2]map[string]any
		if err := json.Unmarshal([]byte("["+c[0]+","+c[1]+"]"), &both); err != nil {
			t.Fatal(err)
		}
		left, right := WithoutCommon(both[0], both[1])
		if got := Text([]any{left, right}); got != c[2] {
			t.Errorf("%s and %s gave %s, want %s", c[0], c[1], got, c[2])
		}
	}
}

func TestWalkLeavesOutWhatItsVisitRemoves(t *testing.T) {
	var seen []string
	Walk([]any{map[string]any{"a": "gone", "b": []any{true}}}, func(value any) {
		if fields, ok := value.(map[string]any); ok {
			delete(fields, "a")
		} else if !IsContainer(value) {
			seen = append(seen, Text(value))
		}
	})
	if !slices.Equal(seen, []string{"true"}) {
		t.Errorf("visited %q", seen)
	}
}

func TestIsZero(t *testing.T) {
	for want, values := range map[bool][]any{
		true:  {nil, false, int64(0), 0.0, "", []any{}, map[string]any{}},
		false: {true, 0.5, "0", []any{nil}, map[string]any{"a": nil}},
	} {
		for _, value := range values {
			if IsZero(value) != want {
				t.Errorf("IsZero(%#v) is %t", value, !want)
			}
		}
	}
}
