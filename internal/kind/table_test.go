package kind

import (
	"encoding/json"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestATableOfAnyCellsCanBeCopied(t *testing.T) {
	type phase string
	var columns []Column
	for _, cell := range []any{int32(1), uint64(1 << 63), float32(0.5), phase("Ready"), new(true), (*int)(nil), []string{"a"}} {
		columns = append(columns, Column{Value: func(Object) any { return cell }})
	}
	cells, err := NewTable(columns).Row(&metav1.PartialObjectMetadata{})
	if err != nil {
		t.Fatal(err)
	}
	got, err := json.Marshal((&metav1.TableRow{Cells: cells}).DeepCopy().Cells)
	if want := `["",1,9223372036854775808,0.5,"Ready",true,null,["a"],"\u003cunknown\u003e"]`; err != nil || string(got) != want {
		t.Errorf("got %s and %v, want %s", got, err, want)
	}
}
