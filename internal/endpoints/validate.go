package endpoints

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/strata/strata/internal/carrier"
	"github.com/strata/strata/internal/kind"
)

// maxCauses bounds a 422, whose message takes quadratic time to build.
const maxCauses = 200

// validate checks the whole object, and words the errors in the request's
// version. clash is set if one of them involves a hidden field.
func (w *write) validate(obj, old kind.Object) (errs field.ErrorList, clash bool) {
	errs = slices.Clone(w.viewErrors)
	if causes := w.hubErrors(obj, old); len(causes) > 0 {
		own := w.newReading(w.version, obj, old)
		for _, cause := range causes[:min(len(causes), maxCauses)] {
			reworded := *cause
			var visible bool
			reworded.Field, visible = own.path(cause.Field)
			if w.subresource == scaleSubresource && cause.Field == w.kind.Versions[0].ReplicasPath {
				reworded.Field = "spec.replicas"
			} else if !own.explains(cause) {
				clash = true
				w.explainClash(&reworded, cause, visible, obj, old)
			}
			if !slices.ContainsFunc(w.viewErrors, func(known *field.Error) bool { return covers(&reworded, known) }) {
				errs = append(errs, &reworded)
			}
		}
		if len(causes) > maxCauses {
			errs = append(errs, unlisted("spec", len(causes)-maxCauses))
		}
	}
	return errs, clash
}

// covers reports whether err only repeats known, for the same field or its parent.
func covers(err, known *field.Error) bool {
	return err.Type == known.Type && (err.Field == known.Field || strings.HasPrefix(known.Field, err.Field+"."))
}

func (w *write) hubErrors(obj, old kind.Object) (errs field.ErrorList) {
	if w.subresource == statusSubresource {
		if w.kind.ValidateStatus != nil {
			errs = w.kind.ValidateStatus(obj)
		}
		return errs
	}
	if w.kind.Validate != nil {
		errs = w.kind.Validate(obj)
	}
	if w.kind.ValidateUpdate != nil && old != nil {
		errs = append(errs, w.kind.ValidateUpdate(obj, old)...)
	}
	return errs
}

// explainClash rewords an error that the request's version alone cannot account for.
func (w *write) explainClash(reworded, cause *field.Error, visible bool, obj, old kind.Object) {
	var showing []string
	for i := range w.kind.Versions {
		if v := &w.kind.Versions[i]; i == 0 || w.newReading(v, obj, old).explains(cause) {
			showing = append(showing, v.Name)
		}
	}
	remedy := "read and change the object at " + w.listVersions(showing)
	source := "a part of the object"
	key := carrier.SpecKey(w.kind.Group)
	if old == nil {
		source, remedy = "a field in annotation "+key, "remove the annotation, or create the object at "+w.listVersions(showing)
	}
	if visible {
		reworded.Detail = strings.TrimPrefix(fmt.Sprintf("%s; this clashes with %s that %s does not show: %s", cause.Detail, source, w.version.Name, remedy), "; ")
		return
	}
	*reworded = field.Error{Type: field.ErrorTypeInvalid, BadValue: field.OmitValueType{}, Field: "metadata.annotations[" + key + "]",
		Detail: fmt.Sprintf("with the fields that %s does not show, the object would be invalid (%v): %s", w.version.Name, cause, remedy)}
	if old != nil {
		reworded.Field = cmp.Or(w.visibleFieldWith(cause.BadValue, obj), "spec")
	}
}

// visibleFieldWith returns the field of the request's version that this write
// gave a text, since that is the side of a clash which the client can mend.
func (w *write) visibleFieldWith(value any, obj kind.Object) string {
	text, isText := value.(string)
	view, err := w.kind.Visible(obj, w.version.Name)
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
	*write
	as      *kind.Version
	renames map[string]string
	// faults are the errors that remain without the hidden fields. It is nil if
	// nothing is hidden.
	faults map[fault]bool
}

type fault struct {
	path      string
	errorType field.ErrorType
}

func (w *write) newReading(as *kind.Version, obj, old kind.Object) reading {
	r := reading{write: w, as: as}.of(obj)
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
	if kind.SameContent(part, obj) {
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
	path := hubPath
	for end := len(hubPath); end > 0; end = strings.LastIndexAny(hubPath[:end], ".[") {
		if renamed, ok := r.renames[hubPath[:end]]; ok {
			path = renamed + hubPath[end:]
			break
		}
	}
	return path, r.kind.Schema(r.as.Name, path) != nil
}

// explains reports whether the cause of err can be seen at this version.
func (r reading) explains(err *field.Error) bool {
	path, _ := r.path(err.Field)
	return r.faults == nil || r.faults[fault{path, err.Type}]
}
