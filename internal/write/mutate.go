package write

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/objectpath"
)

// Mutation is a write as mutating admission sees it. Admission is held to the
// same rule as a client: an edit changes only what its version shows.
type Mutation struct {
	attempt *attempt
	// last is the latest edit, and outcome what came of it. A further edit at the same
	// version starts from its view, so it replaces both, and may mend what was wrong.
	last    edit
	outcome restored
	// refusals are those of the edits before last.
	refusals field.ErrorList
}

// Object returns the hub object as it stands, or its Scale at /scale.
func (m *Mutation) Object() (kind.Object, error) { return m.attempt.forAdmission(m.attempt.new) }

// Old is Object for the stored object, and nil on create.
func (m *Mutation) Old() (kind.Object, error) { return m.attempt.forAdmission(m.attempt.old) }

// GeneratedName returns the name that was drawn for a generateName, if any. As in
// Kubernetes, mutating admission is not to see it: a view without a name gets it back.
func (m *Mutation) GeneratedName() string { return m.attempt.generated.name }

// Edit replaces the object with a view that has its defaults, or with a Scale. by names the editor in messages.
func (m *Mutation) Edit(view kind.Object, version, by string) (err error) {
	a := m.attempt
	if version != m.last.version {
		m.finishEdits()
		m.last = edit{version: version, before: a.new}
	}
	m.last.view = a.withGeneratedName(view)
	if m.outcome, err = a.restore(m.last); err != nil {
		return err
	}
	for _, refusal := range m.outcome.refusals {
		refusal.Detail = strings.TrimPrefix(fmt.Sprintf("%s; %s caused this, at %s", refusal.Detail, by, version), "; ")
	}
	for i := range m.outcome.warnings {
		m.outcome.warnings[i] += fmt.Sprintf(" (%s made it)", by)
	}
	if version != a.Version && a.alsoEdited[version] == nil {
		a.alsoEdited[version] = m.last.before
	}
	a.new = m.outcome.Views
	return nil
}

// Warn tells the client something about an edit.
func (m *Mutation) Warn(message string) { m.attempt.warn(message) }

// finishEdits collects the refusals and warnings of the edits at one version, once no more can follow there.
func (m *Mutation) finishEdits() {
	if len(m.outcome.refusals) > 0 {
		// What was wrong with the view that it was given is not the editor's doing.
		given, _ := m.last.before.At(m.last.version)
		inherited := m.attempt.validateView(m.last.version, given, given)
		for _, refusal := range m.outcome.refusals {
			if !slices.ContainsFunc(inherited, func(err *field.Error) bool { return repeats(refusal, err) }) {
				m.refusals = append(m.refusals, refusal)
			}
		}
	}
	m.attempt.warn(m.outcome.warnings...)
	m.outcome = restored{}
}

// mutate runs mutating admission on new. Each edit replaces new, after its hidden fields are restored
// as a client's are. It sets alsoEdited, and updates refusals with what admission has mended or caused.
func (a *attempt) mutate(ctx context.Context) error {
	if a.Mutate == nil {
		return nil
	}
	a.alsoEdited = map[string]*kind.Views{}
	sent, m := a.new, &Mutation{attempt: a}
	if err := a.Mutate(ctx, m); err != nil || a.new == sent {
		return err
	}
	m.finishEdits()
	a.dropDuplicateOwnerReferences()
	err := a.dropMendedRefusals(sent)
	a.refusals = append(a.refusals, m.refusals...)
	return err
}

// dropMendedRefusals forgets each refusal of a field to which admission has since given a valid value.
func (a *attempt) dropMendedRefusals(sent *kind.Views) error {
	if len(a.refusals) == 0 {
		return nil
	}
	before, err := sent.At(a.Version)
	if err != nil {
		return err
	}
	after, err := a.new.At(a.Version)
	if err != nil {
		return err
	}
	edits, err := a.kind.Compare(before, after, a.Version)
	if err != nil {
		return err
	}
	edited, remaining := contentPaths(edits.Added.Union(edits.Modified)), a.validateView(a.Version, after, before)
	a.refusals = slices.DeleteFunc(a.refusals, func(refusal *field.Error) bool {
		return slices.ContainsFunc(edited, func(path string) bool { return objectpath.Within(path, refusal.Field) }) &&
			!slices.ContainsFunc(remaining, func(err *field.Error) bool { return err.Field == refusal.Field })
	})
	return nil
}

// dropDuplicateOwnerReferences keeps one of each ownerReference that admission has repeated.
// The handlers of k8s.io/apiserver do the same for those that a client repeats.
func (a *attempt) dropDuplicateOwnerReferences() {
	var kept []metav1.OwnerReference
	var repeated []string
	for _, owner := range a.new.Hub.GetOwnerReferences() {
		if slices.ContainsFunc(kept, func(other metav1.OwnerReference) bool {
			return other.UID == owner.UID && equality.Semantic.DeepEqual(other, owner)
		}) {
			repeated = append(repeated, string(owner.UID))
		} else {
			kept = append(kept, owner)
		}
	}
	if len(repeated) > 0 {
		a.new.Hub.SetOwnerReferences(kept)
		a.warn(fmt.Sprintf(".metadata.ownerReferences contains duplicate entries after mutating admission, and one of each is kept; duplicate UID(s): %s", strings.Join(repeated, ", ")))
	}
}

// forAdmission returns a state of the object in the form that admission is given.
func (a *attempt) forAdmission(state *kind.Views) (kind.Object, error) {
	if state.Hub == nil || a.Subresource != kind.ScaleSubresource {
		return state.Hub, nil
	}
	return ScaleOf(a.version, state.Hub)
}

// admit runs validating admission. It reads new and old, and sets nothing.
func (a *attempt) admit(ctx context.Context) error {
	if a.Admit == nil {
		return nil
	}
	obj, err := a.forAdmission(a.new)
	if err != nil {
		return err
	}
	old, err := a.forAdmission(a.old)
	if err != nil {
		return err
	}
	return a.Admit(ctx, obj, old)
}
