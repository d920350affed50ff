package carry_test

import (
	"maps"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/strata/strata/pkg/carry"
)

const specKey = "example.com/carried-spec"

type hiddenFields struct {
	Colour string            `json:"spec.colour,omitempty"`
	Tags   map[string]string `json:"spec.tags,omitempty"`
}

var fields = carry.Spec[hiddenFields]("example.com")

func TestPutAndTakeLeaveSharedMapsAlone(t *testing.T) {
	shared := map[string]string{"note": "kept"}
	view := &metav1.ObjectMeta{Annotations: shared}
	if err := fields.Put(view, hiddenFields{Colour: "blå", Tags: map[string]string{"b": "2", "a": "1"}}); err != nil {
		t.Fatal(err)
	}
	const stored = `{"format":1,"fields":{"spec.colour":"blå","spec.tags":{"a":"1","b":"2"}}}`
	hub := *view
	hidden, err := fields.Take(&hub)
	if err != nil || hidden.Colour != "blå" || !maps.Equal(hub.Annotations, shared) {
		t.Errorf("took %+v, %v and left %v", hidden, err, hub.Annotations)
	}
	if len(shared) != 1 || view.Annotations[specKey] != stored {
		t.Errorf("the shared map is %v and the view's is %v", shared, view.Annotations)
	}
	if err := fields.Put(view, hiddenFields{}); err != nil || !maps.Equal(view.Annotations, shared) {
		t.Errorf("with nothing hidden, the annotations are %v, %v", view.Annotations, err)
	}
}

func TestTakeKeepsACarrierWithUnknownFields(t *testing.T) {
	obj := &metav1.ObjectMeta{Annotations: map[string]string{specKey: `{"format":1,"fields":{"spec.colour":"red","spec.shape":"round"}}`}}
	if hidden, err := fields.Take(obj); err != nil || hidden.Colour != "red" || !strings.Contains(obj.Annotations[specKey], "round") {
		t.Errorf("took %+v, %v and left %v", hidden, err, obj.Annotations)
	}
}
