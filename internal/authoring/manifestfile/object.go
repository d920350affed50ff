package manifestfile

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/strata/strata/internal/carrier"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/viewdiff"
)

// conversion is the work on one object. Its result starts as the whole view that
// a server would give, and trim then cuts it back to what the manifest said.
type conversion struct {
	*kind.Kind
	from, to string
	// source is the manifest.
	source map[string]any
	view   kind.Object
	result map[string]any
	// decodedBytes measures the work that trim has done.
	decodedBytes int
}

// outcome is a converted manifest, and what the user should know of it.
type outcome struct {
	manifest map[string]any
	// carried has the fields in each carrier.
	carried          map[string][]string
	validationErrors field.ErrorList
}

func convertObject(ctx context.Context, k *kind.Kind, source map[string]any, from, to string) (*outcome, error) {
	c := &conversion{Kind: k, from: from, to: to, source: source}
	original, err := c.decode(source, from)
	if err != nil {
		return nil, err
	}
	hub, err := k.Hub(original)
	if err != nil {
		return nil, err
	}
	for _, key := range carrier.Keys(k.Group) {
		if _, left := hub.GetAnnotations()[key]; left {
			return nil, fmt.Errorf("the annotation %s holds what %s has no use for: remove it, or give the definitions that made it", key, from)
		}
	}
	if c.view, err = k.View(hub, to); err != nil {
		return nil, err
	}
	if c.result, err = viewdiff.Tree(c.view); err != nil {
		return nil, err
	}
	c.result["apiVersion"], c.result["kind"] = k.GroupVersion(to).String(), k.Name
	c.keepMetadata()
	// The view is judged as its own text will be read.
	if c.view, err = c.decode(c.result, to); err != nil {
		return nil, err
	}
	if err := c.trim(hub); err != nil {
		return nil, err
	}
	return &outcome{manifest: c.result, carried: c.trimCarriers(hub), validationErrors: c.newValidationErrors(ctx, hub)}, nil
}

// newValidationErrors returns what a create would be refused for, if the manifest was valid as it was written.
func (c *conversion) newValidationErrors(ctx context.Context, hub kind.Object) field.ErrorList {
	if !c.ValidatesOffline {
		return nil
	}
	validate := func(version string) field.ErrorList {
		create := kind.Change{Version: version, Old: c.Views(nil), New: c.Views(hub), Served: func(string) bool { return true }}
		// A create ignores the status where there is /status, and a tool may yet supply the name.
		return slices.DeleteFunc(c.Validate(ctx, create).Errors, func(err *field.Error) bool {
			top, _, _ := strings.Cut(err.Field, ".")
			return top == "status" && c.Version(version).HasStatus || err.Field == "metadata.name"
		})
	}
	if errs := validate(c.to); len(errs) > 0 && len(validate(c.from)) == 0 {
		return errs
	}
	return nil
}

// decode returns a view with its defaults, and refuses what a server would drop.
func (c *conversion) decode(content map[string]any, version string) (kind.Object, error) {
	text, err := json.Marshal(content)
	if err != nil {
		return nil, err
	}
	if c.decodedBytes += len(text); len(text) > maxObjectBytes {
		return nil, fmt.Errorf("at %s it is larger than the %d MiB that a server takes", version, maxObjectBytes>>20)
	}
	view, ignored, err := c.Decode(text, version)
	if err != nil {
		return nil, err
	}
	if len(ignored) > 0 {
		return nil, fmt.Errorf("%w at %s, which would be lost: correct or remove it", joinErrors(ignored), version)
	}
	c.Default(view)
	return view, nil
}

func joinErrors(errs []error) error {
	text := errs[0].Error()
	for _, err := range errs[1:] {
		text += ", " + err.Error()
	}
	return errors.New(text)
}

// keepMetadata takes the manifest's metadata, apart from what a conversion may change.
func (c *conversion) keepMetadata() {
	written, _ := c.source["metadata"].(map[string]any)
	converted, _ := c.result["metadata"].(map[string]any)
	metadata := map[string]any{}
	maps.Copy(metadata, written)
	for _, name := range []string{"labels", "annotations"} {
		if entries, _ := converted[name].(map[string]any); len(entries) > 0 {
			metadata[name] = entries
		} else if entries, _ := written[name].(map[string]any); len(entries) > 0 {
			delete(metadata, name)
		}
	}
	if c.result["metadata"] = metadata; len(metadata) == 0 && written == nil {
		delete(c.result, "metadata")
	}
}

// trimCarriers removes a carrier without which the object is the same, and names the fields of the others.
func (c *conversion) trimCarriers(hub kind.Object) map[string][]string {
	carried := map[string][]string{}
	metadata, _ := c.result["metadata"].(map[string]any)
	annotations, _ := metadata["annotations"].(map[string]any)
	for _, key := range carrier.Keys(c.Group) {
		value, isSet := annotations[key].(string)
		if !isSet {
			continue
		}
		delete(annotations, key)
		if view, err := c.decode(c.result, c.to); err == nil {
			if bare, err := c.Hub(view); err == nil && c.SameContent(bare, hub) {
				if len(annotations) == 0 {
					delete(metadata, "annotations")
				}
				continue
			}
		}
		annotations[key] = value
		carried[key] = carrier.Fields(value)
	}
	return carried
}
