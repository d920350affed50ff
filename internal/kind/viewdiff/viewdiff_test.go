package viewdiff

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/strata/strata/internal/support/treediff"
)

func TestCompareTellsADifferenceFromWhatTheyLack(t *testing.T) {
	var theirs, ours map[string]any
	const answer = `{"metadata":{"annotations":{"example.com/carried-spec":"x"},"resourceVersion":"7"},"spec":{"a":1,"l":["x"],"n":null,"theirs":1}}`
	for text, into := range map[string]*map[string]any{answer: &theirs, `{"metadata": {}, "spec": {"a": 2, "l": ["x", "y"], "ours": 1}}`: &ours} {
		if err := json.Unmarshal([]byte(text), into); err != nil {
			t.Fatal(err)
		}
	}
	differences, lacking := Compare("example.com", theirs, ours)
	if got := treediff.Paths(differences); !slices.Equal(got, []string{"spec.a", "spec.l[1]", "spec.theirs"}) {
		t.Errorf("the differences are %v", got)
	}
	if got := treediff.Paths(lacking); !slices.Equal(got, []string{"spec.ours"}) {
		t.Errorf("they lack %v", got)
	}
	if after, _ := json.Marshal(theirs); string(after) != answer {
		t.Errorf("their object became %s", after)
	}
}
