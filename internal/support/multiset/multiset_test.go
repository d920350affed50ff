package multiset

import (
	"slices"
	"strings"
	"testing"
)

func TestSubtractTakesOneItemForEachOther(t *testing.T) {
	got := Subtract([]string{"a", "b", "A", "c", "b"}, []string{"A", "c", "c", "d"}, strings.ToLower)
	if want := []string{"b", "A", "b"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
