package endpoints

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/strata/strata/internal/kind"
)

func TestEachVersionHasItsOwnFieldSelectors(t *testing.T) {
	convertor := selectorConvertor{kinds: []*kind.Kind{{Name: "Lamp", Versions: []kind.Version{
		{Name: "v1", Fields: []string{"spec.room", "spec.watts"}}, {Name: "v2", Fields: []string{"spec.room"}},
	}}}}
	for _, c := range []struct{ version, name, stored, refusal string }{
		{version: "v1", name: "metadata.name", stored: "metadata.name"},
		{version: "v1", name: "spec.room", stored: "v1/spec.room"},
		{version: "v2", name: "spec.room", stored: "v2/spec.room"},
		{version: "v2", name: "spec.watts", refusal: "at v2 use one of metadata.name, metadata.namespace, spec.room"},
		{version: "v2", name: "v1/spec.watts", refusal: "not supported"},
	} {
		stored, _, err := convertor.ConvertFieldLabel(schema.GroupVersionKind{Version: c.version, Kind: "Lamp"}, c.name, "")
		if stored != c.stored || (err != nil) != (c.refusal != "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%+v: got %q, %v", c, stored, err)
		}
	}
}
