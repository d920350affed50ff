package schemacheck

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/warning"

	"github.com/strata/strata/internal/carrier"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/objectpath"
)

// Versions judges a kind's writes by its schemas.
type Versions struct {
	Kind      *kind.Kind
	Validator func(version string) (*Validator, error)
	// Content returns what a version shows of an object, apart from its metadata.
	Content func(state *kind.Views, version string) (map[string]any, error)
	// Carried returns the versions at which a new object owes something to its
	// carriers, each with the content that it would have without them.
	Carried func(kind.Change) (map[string]map[string]any, error)
}

// Validate judges a write by the schema of its own version, and each edit of admission
// by that of its version. If all is well so far, as sound says and as it finds, the
// fields that the write's version hides are judged by the versions that show them.
func (v Versions) Validate(ctx context.Context, c kind.Change, sound bool) field.ErrorList {
	j := judge{Versions: v, Change: c, ctx: ctx}
	faults, err := j.all(sound)
	if err != nil {
		return field.ErrorList{field.InternalError(field.NewPath("spec"), err)}
	}
	return faults
}

// judge validates one write.
type judge struct {
	Versions
	kind.Change
	ctx context.Context
}

func (j judge) all(sound bool) (field.ErrorList, error) {
	faults, err := j.ownVersion()
	if err != nil {
		return nil, err
	}
	edited, err := j.admissionEdits()
	if faults = append(faults, edited...); err != nil || !sound || len(faults) > 0 {
		return faults, err
	}
	if j.Old.Hub == nil {
		return j.carriedFields()
	}
	return j.hiddenFields()
}

// shown is the new and the old object at one version. old is nil on create.
type shown struct {
	*Validator
	obj, old Object
}

func (j judge) at(version string, state, oldState *kind.Views) (s shown, err error) {
	if s.Validator, err = j.Validator(version); err != nil {
		return s, err
	}
	object := func(state *kind.Views) Object {
		if state.Hub == nil {
			return nil
		}
		content, failure := j.Content(state, version)
		err = errors.Join(err, failure)
		return s.Object(content, j.New.Hub)
	}
	s.obj, s.old = object(state), object(oldState)
	return s, err
}

func (j judge) ownVersion() (field.ErrorList, error) {
	if j.OwnVersionIsValid {
		return nil, nil
	}
	s, err := j.at(j.Version, j.New, j.Old)
	if err != nil {
		return nil, err
	}
	if s.old != nil && len(j.Kind.Versions) > 1 {
		return s.added(j.ctx, s.obj, s.old, j.Subresource), nil
	}
	// With one version, Kubernetes' ratcheting is the rule, except for an object that it would not let
	// go on: one that a retired version has left invalid may fail a transition rule at every write.
	faults := s.Validate(j.ctx, s.obj, s.old, j.Subresource)
	if len(faults) > 0 && s.old != nil && j.isStuck(s) {
		return s.added(j.ctx, s.obj, s.old, j.Subresource), nil
	}
	return faults, nil
}

// isStuck reports whether ratcheting refuses even the old object as it is, while that is invalid or being finalized.
func (j judge) isStuck(s shown) bool {
	finalizes := len(j.New.Hub.GetFinalizers()) < len(j.Old.Hub.GetFinalizers())
	// Ratcheting warns of what it excuses, and these are not the client's writes.
	ctx := warning.WithWarningRecorder(j.ctx, nil)
	return len(s.Validate(ctx, s.old, s.old, j.Subresource)) > 0 && (finalizes || len(s.Validate(ctx, s.old, nil, "")) > 0)
}

func (j judge) admissionEdits() (faults field.ErrorList, err error) {
	for _, version := range slices.Sorted(maps.Keys(j.AlsoEdited)) {
		s, err := j.at(version, j.New, j.Old)
		if err != nil {
			return nil, err
		}
		before, err := j.Content(j.AlsoEdited[version], version)
		if err != nil {
			return nil, err
		}
		for _, fault := range s.addedByStep(j.ctx, s.obj, s.old, s.Object(before, j.New.Hub), j.Subresource) {
			fault.Detail += fmt.Sprintf(" (at %s, where mutating admission changed the object)", version)
			faults = append(faults, fault)
		}
	}
	return faults, nil
}

// carriedFields judges what a create brings in its carriers.
func (j judge) carriedFields() (faults field.ErrorList, err error) {
	without, err := j.Carried(j.Change)
	if err != nil {
		return nil, err
	}
	annotation := field.NewPath("metadata", "annotations").Key(carrier.SpecKey(j.Kind.Group))
	for _, version := range slices.Sorted(maps.Keys(without)) {
		s, err := j.at(version, j.New, j.Old)
		if err != nil {
			return nil, err
		}
		causes := s.addedByStep(j.ctx, s.obj, nil, s.Object(without[version], j.New.Hub), j.Subresource)
		if len(causes) == 0 && j.Served(version) && j.showsAll(j.New, version) {
			// The object may well have been written there, however strict the other versions are.
			return nil, nil
		}
		for _, cause := range causes {
			faults = append(faults, field.Invalid(annotation, field.OmitValueType{}, fmt.Sprintf(
				"with what it holds, the object would be invalid at %s (%v): remove the annotation, or create the object at %s",
				version, cause, j.Recommend([]string{version}))))
		}
	}
	return faults, nil
}

// hiddenFields refuses an update that breaks another served version's schema through a field
// which its own version hides. What the visible fields break alone is accepted, as it is in a
// create: the versions' schemas may differ.
func (j judge) hiddenFields() (faults field.ErrorList, err error) {
	if j.showsAll(j.Old, j.Version) && j.showsAll(j.New, j.Version) {
		return nil, nil
	}
	visibleNew := sync.OnceValues(func() (*kind.Views, error) { return j.withoutHidden(j.New) })
	visibleOld := sync.OnceValues(func() (*kind.Views, error) { return j.withoutHidden(j.Old) })
	for _, version := range j.Kind.VersionNames() {
		if version == j.Version || !j.Served(version) {
			continue
		}
		s, err := j.at(version, j.New, j.Old)
		if err != nil {
			// A converter that fails has nothing to judge. Whether the object may be stored is decided later.
			continue
		}
		causes, err := s.addedThroughHidden(j.ctx, s.obj, s.old, j.Subresource, func() (Object, Object, error) {
			state, newErr := visibleNew()
			oldState, oldErr := visibleOld()
			if err := errors.Join(newErr, oldErr); err != nil {
				return nil, nil, err
			}
			visible, err := j.at(version, state, oldState)
			return visible.obj, visible.old, err
		})
		for _, cause := range causes {
			faults = append(faults, j.clash(cause, version))
		}
		if err != nil || len(faults) > 0 {
			return faults, err
		}
	}
	return nil, nil
}

// withoutHidden returns the object that a create would make of what the write's version shows.
func (j judge) withoutHidden(state *kind.Views) (*kind.Views, error) {
	view, err := state.Visible(j.Version)
	if err != nil {
		return nil, err
	}
	hub, err := j.Kind.Hub(view)
	return j.Kind.Views(hub), err
}

// clash words a fault at another version for a client at the write's.
func (j judge) clash(cause *field.Error, version string) *field.Error {
	path := cause.Field
	if j.Kind.Schema(j.Version, objectpath.OfError(path)) == nil {
		if path = "spec"; j.Subresource == kind.StatusSubresource {
			path = "status"
		}
	}
	return &field.Error{Type: field.ErrorTypeInvalid, Field: path, BadValue: field.OmitValueType{}, Detail: fmt.Sprintf(
		"with the fields that %s does not show, the object would be invalid at %s (%v): read and change the object at %s", j.Version, version, cause, version)}
}

func (j judge) showsAll(state *kind.Views, version string) bool {
	hides, err := state.HidesSomething(version)
	return err == nil && !hides
}
