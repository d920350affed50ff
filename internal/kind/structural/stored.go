package structural

import (
	"github.com/strata/strata/internal/carrier"
	"github.com/strata/strata/internal/convert"
	"github.com/strata/strata/internal/kind"
)

// These are the methods of kind.Definition that work on objects. They are described there.

func (m *Model) SetStoredCarriers(view, obj kind.Object, version string) error {
	if whole := obj.(*Hub).Body.whole; whole != nil && !m.converter.StoresAsShown(version, m.carriersOf(view)) {
		m.setCarriers(view, whole.Stored(version))
	}
	return nil
}

func (m *Model) OpenUnnamed(view kind.Object) (kind.Object, error) {
	return m.fromView(view, m.converter.OpenUnnamed)
}

func (m *Model) Inherit(obj kind.Object, version string) (kind.Object, []kind.Effect, error) {
	hub := obj.(*Hub)
	whole, effects, err := m.transitionFrom(hub.Body.version.model).Apply(wholeOf(hub), version, &hub.ObjectMeta)
	if err != nil {
		return nil, nil, err
	}
	return m.versions[version].newHub(hub.ObjectMeta, whole), effects, nil
}

func (m *Model) ShowsAllAs(earlier *kind.Kind) bool {
	return m.transitionFrom(Of(earlier)).ChangesNothing()
}

func (m *Model) transitionFrom(earlier *Model) *convert.Transition {
	t, known := m.transitions.Load(earlier)
	if !known {
		t, _ = m.transitions.LoadOrStore(earlier, convert.NewTransition(earlier.converter, m.converter))
	}
	return t.(*convert.Transition)
}

func (m *Model) carriersOf(view kind.Object) convert.Carriers {
	annotations := view.GetAnnotations()
	return convert.Carriers{Spec: annotations[carrier.SpecKey(m.kind.Group)], Status: annotations[carrier.StatusKey(m.kind.Group)]}
}

func (m *Model) setCarriers(view kind.Object, carriers convert.Carriers) {
	carrier.Set(view, carrier.SpecKey(m.kind.Group), carriers.Spec)
	carrier.Set(view, carrier.StatusKey(m.kind.Group), carriers.Status)
}
