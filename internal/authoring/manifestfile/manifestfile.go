// Package manifestfile rewrites manifests at another version of their kind, with
// no server, and changes as little else in them as it can.
package manifestfile

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "sigs.k8s.io/json"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/crdfiles"
	"github.com/strata/strata/internal/support/printable"
)

// MaxBytes bounds one file, and maxObjectBytes one object, which no server takes if it is larger.
const MaxBytes, maxObjectBytes = 64 << 20, 3 << 20

// Converter collects the documents of some files, converted.
type Converter struct {
	catalog *kind.Catalog
	// to has no group unless the user gave one.
	to        schema.GroupVersion
	documents []document
	// atTarget counts the objects that are at the version now, and lacking those whose kind does not have it.
	atTarget, lacking int

	// Notes is what the user should know of the result. Each is safe to print.
	Notes []string
}

type document struct {
	crdfiles.Document
	place string
	// before and after are JSON values. after is nil if nothing changed.
	before, after any
	origins       origins
}

// New takes VERSION or GROUP/VERSION, which some kind of the catalog must have.
func New(catalog *kind.Catalog, to string) (*Converter, error) {
	var known []string
	for _, group := range catalog.Groups() {
		for _, gv := range catalog.GroupVersions(group) {
			if known = append(known, gv.String()); to == gv.String() {
				return &Converter{catalog: catalog, to: gv}, nil
			} else if to == gv.Version {
				return &Converter{catalog: catalog, to: schema.GroupVersion{Version: to}}, nil
			}
		}
	}
	return nil, fmt.Errorf("no kind has the version %q: use one of %s, or name your CRDs with --api", to, strings.Join(known, ", "))
}

// Add converts the documents of one file, and reports all that it cannot.
func (c *Converter) Add(ctx context.Context, name string, content []byte) error {
	if len(content) > MaxBytes {
		return fmt.Errorf("%s is larger than %d MiB: split it", printable.String(name), MaxBytes>>20)
	}
	var problems []error
	for _, source := range crdfiles.Split(content) {
		d := document{Document: source, place: fmt.Sprintf("%s:%d", printable.String(name), source.Line())}
		if err := c.convertDocument(ctx, &d); err != nil {
			problems = append(problems, fmt.Errorf("%s: %s", d.place, printable.String(err.Error())))
		} else if len(bytes.TrimSpace(d.Text())) > 0 {
			c.documents = append(c.documents, d)
		}
	}
	return errors.Join(problems...)
}

func (c *Converter) convertDocument(ctx context.Context, d *document) error {
	text, err := d.JSON()
	if err != nil {
		return err
	}
	if err := kjson.UnmarshalCaseSensitivePreserveInts(text, &d.before); err != nil {
		return err
	}
	d.origins = origins{}
	after, err := c.convertValue(ctx, d, located{value: d.before})
	if after == nil {
		return err
	}
	d.after = after
	node, err := d.Node()
	if err != nil {
		return err
	}
	return checkKeys(node)
}

// convertValue converts an object or a list. It returns nil for a value that stays as it is.
func (c *Converter) convertValue(ctx context.Context, d *document, at located) (map[string]any, error) {
	d.origins[at.path] = at.path
	content, _ := at.value.(map[string]any)
	obj := &unstructured.Unstructured{Object: content}
	if isList(obj) {
		return c.convertList(ctx, d, at, obj)
	}
	gvk := obj.GroupVersionKind()
	i := slices.IndexFunc(c.catalog.Kinds, func(k *kind.Kind) bool { return k.GroupKind() == gvk.GroupKind() })
	if i < 0 || cmp.Or(c.to.Group, gvk.Group) != gvk.Group {
		return nil, nil
	}
	k, title := c.catalog.Kinds[i], fmt.Sprintf("%s %q", gvk.Kind, cmp.Or(obj.GetName(), obj.GetGenerateName()))
	switch {
	case k.Version(gvk.Version) == nil:
		return nil, fmt.Errorf("%s is at %s, and the kind has only %s: give definitions that still have that version", title, gvk.Version, strings.Join(k.VersionNames(), ", "))
	case k.Version(c.to.Version) == nil:
		c.lacking++
		c.Notes = append(c.Notes, fmt.Sprintf("%s: %s stays as it is, as its kind has no %s.", d.place, title, c.to.Version))
		return nil, nil
	}
	if c.atTarget++; gvk.Version == c.to.Version {
		return nil, nil
	}
	converted, err := convertObject(ctx, k, content, gvk.Version, c.to.Version)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", title, err)
	}
	d.origins.follow(k.Route(gvk.Version, c.to.Version), at.path, content, converted.manifest)
	for _, key := range slices.Sorted(maps.Keys(converted.carried)) {
		c.Notes = append(c.Notes, fmt.Sprintf("%s: %s: the carrier annotation %s holds what %s cannot show: %s.",
			d.place, title, key, c.to.Version, cmp.Or(printable.String(strings.Join(converted.carried[key], ", ")), "the exact form of some values")))
	}
	for _, problem := range converted.validationErrors {
		c.Notes = append(c.Notes, fmt.Sprintf("%s: %s: a create at %s would be refused, so edit it or keep it at %s: %s",
			d.place, title, c.to.Version, gvk.Version, printable.String(problem.Error())))
	}
	return converted.manifest, nil
}

func isList(obj *unstructured.Unstructured) bool {
	return strings.HasSuffix(obj.GetKind(), "List") && obj.IsList()
}

func (c *Converter) convertList(ctx context.Context, d *document, at located, list *unstructured.Unstructured) (map[string]any, error) {
	for name := range list.Object {
		d.origins[at.field(name).path] = at.field(name).path
	}
	items, changed := itemsOf(list), false
	for i, item := range items {
		converted, err := c.convertValue(ctx, d, located{path: at.field("items").item(i).path, value: item})
		if err != nil {
			return nil, err
		}
		if converted != nil {
			items[i], changed = converted, true
		}
	}
	if !changed {
		return nil, nil
	}
	result := &unstructured.Unstructured{Object: maps.Clone(list.Object)}
	result.Object["items"] = items
	if gvk := list.GroupVersionKind(); gvk.Kind != "List" {
		result.SetAPIVersion(gvk.GroupKind().WithVersion(c.to.Version).GroupVersion().String())
	}
	return result.Object, nil
}

// itemsOf returns the items of a list. In a kind's own list, items that lack their apiVersion and kind get those of the list.
func itemsOf(list *unstructured.Unstructured) []any {
	items := slices.Clone(list.Object["items"].([]any))
	for i, item := range items {
		if content, ok := item.(map[string]any); ok && content["kind"] == nil && list.GetKind() != "List" {
			content = maps.Clone(content)
			content["apiVersion"], content["kind"] = list.GetAPIVersion(), strings.TrimSuffix(list.GetKind(), "List")
			items[i] = content
		}
	}
	return items
}

// Finish returns an error if the files had objects to convert, and none of their kinds has the version.
func (c *Converter) Finish() error {
	switch {
	case c.atTarget > 0:
	case c.lacking > 0:
		return fmt.Errorf("none of these objects' kinds has the version %s", c.to.Version)
	default:
		c.Notes = append(c.Notes, fmt.Sprintf("Nothing was converted, as no object is of a kind of %s. --api names other kinds.", strings.Join(c.catalog.Groups(), ", ")))
	}
	return nil
}

// JSON returns one value for one document, and else a List.
func (c *Converter) JSON() any {
	var values []any
	for _, d := range c.documents {
		if d.after != nil {
			values = append(values, d.after)
		} else if d.before != nil {
			values = append(values, d.before)
		}
	}
	if len(values) == 1 {
		return values[0]
	}
	items := []any{}
	for _, value := range values {
		content, _ := value.(map[string]any)
		if list := (&unstructured.Unstructured{Object: content}); isList(list) {
			items = append(items, itemsOf(list)...)
		} else {
			items = append(items, value)
		}
	}
	return map[string]any{"apiVersion": "v1", "kind": "List", "items": items}
}
