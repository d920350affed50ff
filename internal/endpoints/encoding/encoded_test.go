package encoding

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestBorrowedFieldsComeBackInPlace(t *testing.T) {
	a, b := strings.Repeat("a", leastLoan), strings.Repeat("b", leastLoan)
	managers := []metav1.ManagedFieldsEntry{{FieldsV1: metav1.NewFieldsV1(a)}, {}, {FieldsV1: metav1.NewFieldsV1("{}")}, {FieldsV1: metav1.NewFieldsV1(b)}}
	for whole, own := range map[string]string{
		"[" + a + ",{}," + b + "]": "[,{},]",
		a + b:                      "",
		b + "," + a + "," + a:      b + ",," + a,
		"escaped," + b:             "escaped,",
		"neither":                  "neither",
	} {
		e := without([]byte(whole), managers)
		if got := string(e.appendTo([]byte(">"))); got != ">"+whole || string(e.own) != own || e.size() < len(whole) {
			t.Errorf("%s is held as %s, counts as %d bytes and comes back as %s", whole, e.own, e.size(), got)
		}
	}
}
