package endpoints

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/store/atrest"
)

// selectorConvertor turns a request's field names into the store's.
type selectorConvertor struct {
	runtime.ObjectConvertor
	kinds []*kind.Kind
}

func (c selectorConvertor) ConvertFieldLabel(gvk schema.GroupVersionKind, name, value string) (string, string, error) {
	if name == atrest.NameField || name == atrest.NamespaceField {
		return name, value, nil
	}
	known := []string{atrest.NameField, atrest.NamespaceField}
	for _, k := range c.kinds {
		if k.Name != gvk.Kind {
			continue
		}
		own := k.Version(gvk.Version).Fields
		if slices.Contains(own, name) {
			return atrest.VersionedField(gvk.Version, name), value, nil
		}
		known = append(known, own...)
	}
	return "", "", fmt.Errorf("field label not supported: %q; at %s use one of %s", name, gvk.Version, strings.Join(known, ", "))
}
