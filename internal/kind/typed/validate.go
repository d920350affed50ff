package typed

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/strata/strata/internal/carrier"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/schemacheck"
	"github.com/strata/strata/internal/objectpath"
)

func (m *Model) ValidateView(version string, view, old kind.Object) field.ErrorList {
	if validate := m.Declared.Version(version).ValidateView; validate != nil {
		return validate(view, old)
	}
	return nil
}

// judge validates one write.
type judge struct {
	kind.Change
	kind     *kind.Kind
	declared *Declaration
}

func (m *Model) Validate(ctx context.Context, c kind.Change) kind.Verdict {
	verdict := m.validateHub(c)
	verdict.Errors = append(verdict.Errors, m.schemaErrors(ctx, c, verdict.Errors)...)
	return verdict
}

// validateHub runs the kind's own validation, which no version is a way around,
// and words the errors in the write's version.
func (m *Model) validateHub(c kind.Change) (verdict kind.Verdict) {
	w := &judge{Change: c, kind: m.kind, declared: &m.Declared}
	obj, old := c.New.Hub, c.Old.Hub
	causes := w.hubErrors(obj, old)
	if len(causes) > 0 && old != nil {
		causes = m.withoutOldErrors(causes, w.oldErrors(), c)
	}
	if len(causes) == 0 {
		return verdict
	}
	own := w.newReading(m.Declared.Version(c.Version), obj, old)
	for i, cause := range causes {
		reworded := *cause
		var visible bool
		reworded.Field, visible = own.path(cause.Field)
		if c.Subresource == kind.ScaleSubresource && cause.Field == m.Declared.Versions[0].ReplicasPath {
			reworded.Field = "spec.replicas"
		} else if i < kind.MaxCauses && !own.explains(cause) {
			verdict.Clash = true
			w.explainClash(&reworded, cause, visible, obj, old)
		}
		verdict.Errors = append(verdict.Errors, &reworded)
	}
	return verdict
}

// oldErrors returns the faults of the stored object. What ValidateUpdate has against a write-back,
// such as that the object is frozen, is no fault of the object's, and excuses no change of it.
func (w *judge) oldErrors() field.ErrorList {
	if w.kind.SameContent(w.New.Hub, w.Old.Hub) {
		return w.hubErrors(w.Old.Hub, w.Old.Hub)
	}
	return w.hubErrors(w.Old.Hub, nil)
}

// withoutOldErrors excuses the faults that the stored object has, as it may if an earlier build was less strict.
func (m *Model) withoutOldErrors(errs, oldErrs field.ErrorList, c kind.Change) field.ErrorList {
	if len(oldErrs) == 0 {
		return errs
	}
	// The errors have the paths of the first version.
	version := m.Declared.Versions[0].Name
	content, err := m.content(c.New, version)
	old, oldErr := m.content(c.Old, version)
	if err != nil || oldErr != nil {
		return errs
	}
	return schemacheck.WithoutOldErrors(errs, oldErrs, content, old)
}

func (w *judge) hubErrors(obj, old kind.Object) (errs field.ErrorList) {
	if w.Subresource == kind.StatusSubresource {
		if w.declared.ValidateStatus != nil {
			errs = w.declared.ValidateStatus(obj)
		}
		return errs
	}
	if w.declared.Validate != nil {
		errs = w.declared.Validate(obj)
	}
	if w.declared.ValidateUpdate != nil && old != nil {
		errs = append(errs, w.declared.ValidateUpdate(obj, old)...)
	}
	return errs
}

// explainClash rewords an error that the request's version alone cannot account for.
func (w *judge) explainClash(reworded, cause *field.Error, visible bool, obj, old kind.Object) {
	var showing []string
	for i := range w.declared.Versions {
		if v := &w.declared.Versions[i]; i == 0 || w.newReading(v, obj, old).explains(cause) {
			showing = append(showing, v.Name)
		}
	}
	remedy := "read and change the object at " + w.Recommend(showing)
	source := "a part of the object"
	key := carrier.SpecKey(w.kind.Group)
	if old == nil {
		source, remedy = "a field in annotation "+key, "remove the annotation, or create the object at "+w.Recommend(showing)
	}
	if visible {
		reworded.Detail = strings.TrimPrefix(fmt.Sprintf("%s; this clashes with %s that %s does not show: %s", cause.Detail, source, w.Version, remedy), "; ")
		return
	}
	*reworded = field.Error{Type: field.ErrorTypeInvalid, BadValue: field.OmitValueType{}, Field: "metadata.annotations[" + key + "]",
		Detail: fmt.Sprintf("with the fields that %s does not show, the object would be invalid (%v): %s", w.Version, cause, remedy)}
	if old != nil {
		reworded.Field = cmp.Or(w.visibleFieldWith(cause.BadValue, obj), "spec")
	}
}

// visibleFieldWith returns the field of the request's version that this write
// gave a text, since that is the side of a clash which the client can mend.
func (w *judge) visibleFieldWith(value any, obj kind.Object) string {
	text, isText := value.(string)
	view, err := w.kind.Visible(obj, w.Version)
	if !isText || text == "" || err != nil {
		return ""
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(view)
	if err != nil {
		return ""
	}
	delete(content, "metadata")
	return findText(content, text)
}

func findText(content map[string]any, text string) string {
	// Backwards, so that "name" wins over "image" when both hold the text.
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(content))) {
		if child, ok := content[name].(map[string]any); ok {
			if path := findText(child, text); path != "" {
				return name + "." + path
			}
		} else if found, ok := content[name].(string); ok && found == text {
			return name
		}
	}
	return ""
}

// reading is an invalid object as one version would understand it.
type reading struct {
	*judge
	as      *VersionDeclaration
	renames map[string]string
	// faults are the errors that remain without the hidden fields. It is nil if
	// nothing is hidden.
	faults map[fault]bool
}

type fault struct {
	path      string
	errorType field.ErrorType
}

func (w *judge) newReading(as *VersionDeclaration, obj, old kind.Object) reading {
	r := reading{judge: w, as: as}.of(obj)
	shown := func(hub kind.Object) kind.Object {
		if hub == nil {
			return nil
		}
		view, err := w.kind.Visible(hub, as.Name)
		if err == nil {
			if part, err := w.kind.Hub(view); err == nil {
				return part
			}
		}
		return hub
	}
	part := shown(obj)
	if w.kind.SameContent(part, obj) {
		return r
	}
	r.faults = map[fault]bool{}
	partial := r.of(part)
	for _, err := range w.hubErrors(part, shown(old)) {
		if path, visible := partial.path(err.Field); visible {
			r.faults[fault{path, err.Type}] = true
		}
	}
	return r
}

func (r reading) of(obj kind.Object) reading {
	if r.as.Paths != nil {
		r.renames = r.as.Paths(obj)
	}
	return r
}

// path translates a path of Validate's, and reports whether the version has that field.
func (r reading) path(hubPath string) (string, bool) {
	path := objectpath.Rename(hubPath, r.renames)
	return path, r.kind.Schema(r.as.Name, objectpath.OfError(path)) != nil
}

// explains reports whether the cause of err can be seen at this version.
func (r reading) explains(err *field.Error) bool {
	path, _ := r.path(err.Field)
	return r.faults == nil || r.faults[fault{path, err.Type}]
}
