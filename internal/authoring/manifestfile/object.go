package manifestfile

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
	kjson "sigs.k8s.io/json"

	"github.com/strata/strata/internal/carrier"
	"github.com/strata/strata/internal/kind"
)

// maxWork ends the cutting back of a very large object, as each cut is tried on
// the whole. The defaults that then stay in it change no meaning.
const maxWork = 64 << 20

// conversion is the work on one object. Its result starts as the whole view that
// a server would give, and is cut back to what the manifest said.
type conversion struct {
	*kind.Kind
	from, to string
	// source is the manifest, and meant its JSON with defaults.
	source, meant map[string]any
	view          kind.Object
	result        map[string]any
	// work counts the bytes that were decoded.
	work int
}

// outcome is a converted manifest, and what the user should know of it.
type outcome struct {
	manifest map[string]any
	// carried has the fields in each carrier.
	carried map[string][]string
	faults  field.ErrorList
}

func convertObject(ctx context.Context, k *kind.Kind, source map[string]any, from, to string) (*outcome, error) {
	c := &conversion{Kind: k, from: from, to: to, source: source}
	original, err := c.decode(source, from)
	if err != nil {
		return nil, err
	}
	if c.meant, err = toJSON(original); err != nil {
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
	if c.result, err = toJSON(c.view); err != nil {
		return nil, err
	}
	c.result["apiVersion"], c.result["kind"] = k.GroupVersion(to).String(), k.Name
	c.keepMetadata()
	// The view is judged as its own text will be read.
	if c.view, err = c.decode(c.result, to); err != nil {
		return nil, err
	}
	c.trim(c.result, source, "")
	return &outcome{manifest: c.result, carried: c.trimCarriers(hub), faults: c.newFaults(ctx, hub)}, nil
}

// newFaults returns what a create would be refused for, if the manifest was valid as it was written.
func (c *conversion) newFaults(ctx context.Context, hub kind.Object) field.ErrorList {
	// A Go kind's validation may count on a request.
	if c.CRD == nil {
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
	if faults := validate(c.to); len(faults) > 0 && len(validate(c.from)) == 0 {
		return faults
	}
	return nil
}

// decode returns a view with its defaults, and refuses what a server would drop.
func (c *conversion) decode(content map[string]any, version string) (kind.Object, error) {
	text, err := json.Marshal(content)
	if err != nil {
		return nil, err
	}
	if c.work += len(text); len(text) > maxObjectBytes {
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

func toJSON(obj kind.Object) (content map[string]any, err error) {
	text, err := json.Marshal(obj)
	if err != nil {
		return nil, err
	}
	return content, kjson.UnmarshalCaseSensitivePreserveInts(text, &content)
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

// meansTheSame reports whether the result, as it stands, still reads as the whole view.
func (c *conversion) meansTheSame() bool {
	if c.work > maxWork {
		return false
	}
	view, err := c.decode(c.result, c.to)
	return err == nil && c.SameContent(view, c.view)
}

// trim cuts back a part of the result. written is the manifest's value at the
// same place.
func (c *conversion) trim(value, written any, path string) {
	if items, isList := value.([]any); isList {
		for i, item := range items {
			c.trim(item, itemAt(written, i), fmt.Sprintf("%s[%d]", path, i))
		}
	}
	object, isObject := value.(map[string]any)
	if !isObject {
		return
	}
	fields, _ := written.(map[string]any)
	c.keepSpellings(object, fields, path == "")
	for _, name := range slices.Sorted(maps.Keys(object)) {
		if path == "" && isEnvelope(name) {
			continue
		}
		if _, isWritten := fields[name]; isWritten || !c.removeIfImplied(object, name, path+"."+name) {
			c.trim(object[name], fields[name], path+"."+name)
		}
	}
}

func isEnvelope(name string) bool {
	return name == "apiVersion" || name == "kind" || name == "metadata"
}

func itemAt(list any, i int) any {
	if items, _ := list.([]any); i < len(items) {
		return items[i]
	}
	return nil
}

// keepSpellings puts back what Go types print in their own way or leave out, such as 0.5 for 500m, or false.
func (c *conversion) keepSpellings(object, written map[string]any, isRoot bool) {
	for _, name := range slices.Sorted(maps.Keys(written)) {
		value, isSet := object[name]
		if isRoot && isEnvelope(name) || !isLeaf(written[name]) || isSet && reflect.DeepEqual(value, written[name]) {
			continue
		}
		object[name] = written[name]
		if same := c.meansTheSame(); !same && isSet {
			object[name] = value
		} else if !same {
			delete(object, name)
		}
	}
}

func isLeaf(value any) bool {
	object, _ := value.(map[string]any)
	items, _ := value.([]any)
	return len(object)+len(items) == 0
}

// removeIfImplied removes a field that the version would fill in, unless the manifest set it under another name.
func (c *conversion) removeIfImplied(object map[string]any, name, path string) bool {
	value := object[name]
	delete(object, name)
	same := c.meansTheSame()
	object[name] = value
	if !same || c.wasWritten(value, func(other any) { object[name] = other }, path) {
		return false
	}
	delete(object, name)
	return true
}

// wasWritten changes each scalar of a value in turn, to see whether a field of the manifest changes with it.
func (c *conversion) wasWritten(value any, set func(any), path string) bool {
	switch value := value.(type) {
	case map[string]any:
		return slices.ContainsFunc(slices.Sorted(maps.Keys(value)), func(name string) bool {
			return c.wasWritten(value[name], func(other any) { value[name] = other }, path+"."+name)
		})
	case []any:
		for i := range value {
			if c.wasWritten(value[i], func(other any) { value[i] = other }, path+"["+strconv.Itoa(i)+"]") {
				return true
			}
		}
		return false
	}
	defer set(value)
	return slices.ContainsFunc(c.otherValues(value, path), func(other any) bool {
		set(other)
		back, err := c.backAtSource()
		return err == nil && changesWritten(c.source, c.meant, back, true)
	})
}

func (c *conversion) otherValues(value any, path string) []any {
	if s := c.Schema(c.to, path); s != nil && len(s.Enum) > 0 {
		return s.Enum
	}
	switch value := value.(type) {
	case bool:
		return []any{!value}
	case int64:
		// Either a bound or a coarser unit at the other version could hide one of these.
		return []any{value + 1, value - 1, value * 2}
	case float64:
		return []any{value / 2}
	case string:
		return []any{"1" + value, value + "a"}
	}
	return nil
}

func (c *conversion) backAtSource() (map[string]any, error) {
	view, err := c.decode(c.result, c.to)
	if err != nil {
		return nil, err
	}
	hub, err := c.Hub(view)
	if err != nil {
		return nil, err
	}
	if view, err = c.View(hub, c.from); err != nil {
		return nil, err
	}
	return toJSON(view)
}

// changesWritten reports whether two objects differ in a scalar that the manifest has.
func changesWritten(written, before, after any, isRoot bool) bool {
	switch written := written.(type) {
	case map[string]any:
		was, _ := before.(map[string]any)
		is, _ := after.(map[string]any)
		for name := range written {
			if (!isRoot || !isEnvelope(name)) && changesWritten(written[name], was[name], is[name], false) {
				return true
			}
		}
		return false
	case []any:
		for i := range written {
			if changesWritten(written[i], itemAt(before, i), itemAt(after, i), false) {
				return true
			}
		}
		return false
	}
	return !reflect.DeepEqual(before, after)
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
