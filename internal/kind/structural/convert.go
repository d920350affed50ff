package structural

import (
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/strata/strata/internal/carrier"
	"github.com/strata/strata/internal/convert"
	"github.com/strata/strata/internal/kind"
)

// open returns a hub's content at every version.
func (m *Model) open(obj kind.Object) (*convert.Whole, error) {
	hub := obj.(*Hub)
	if hub.Body.whole != nil {
		return hub.Body.whole, nil
	}
	content, err := hub.Body.fields()
	if err != nil {
		return nil, err
	}
	return m.converter.Open(hub.Body.version.gvk.Version, content, &hub.ObjectMeta, hub.Body.carriers)
}

// content returns a hub's content at this version. It must not be changed.
func (v *version) content(obj kind.Object) (convert.Content, error) {
	if body := obj.(*Hub).Body; body.whole == nil && body.version == v {
		return body.fields()
	}
	whole, err := v.model.open(obj)
	if err != nil {
		return nil, err
	}
	return whole.At(v.gvk.Version), nil
}

func (v *version) newHub(meta metav1.ObjectMeta, whole *convert.Whole) *Hub {
	return &Hub{ObjectMeta: meta, Body: Body{version: v, whole: whole}}
}

func (m *Model) Unpack(obj kind.Object) (kind.Object, error) {
	hub := obj.(*Hub)
	if hub.Body.whole != nil {
		return hub, nil
	}
	whole, err := m.open(hub)
	return hub.Body.version.newHub(hub.ObjectMeta, whole), err
}

func (m *Model) Pack(obj kind.Object) (kind.Object, error) {
	hub := obj.(*Hub)
	whole, v := hub.Body.whole, hub.Body.version
	if whole == nil {
		return hub, nil
	}
	packed, err := Body{content: whole.At(v.gvk.Version)}.json()
	return &Hub{ObjectMeta: hub.ObjectMeta, Body: Body{version: v, packed: packed, carriers: whole.Carriers(v.gvk.Version)}}, err
}

func (m *Model) View(obj kind.Object, version string) (kind.Object, error) {
	hub, v := obj.(*Hub), m.versions[version]
	view := &View{ObjectMeta: hub.ObjectMeta, Body: Body{version: v}}
	view.SetGroupVersionKind(v.gvk)
	carriers := hub.Body.carriers
	// An empty hub, such as a bookmark's, stays empty at every version.
	if hub.Body.whole == nil && (hub.Body.version == v || hub.Body.packed == nil) {
		view.Body.packed = hub.Body.packed
	} else {
		whole, err := m.open(hub)
		if err != nil {
			return nil, err
		}
		view.Body.content, carriers = whole.At(version), whole.Carriers(version)
	}
	m.setCarriers(view, carriers)
	return view, nil
}

func (m *Model) Hub(view kind.Object) (kind.Object, error) {
	return m.fromView(view, m.converter.Open)
}

func (m *Model) Import(view kind.Object) (kind.Object, error) {
	return m.fromView(view, m.converter.Import)
}

func (m *Model) Replace(view kind.Object, _ string, old *kind.Views) (kind.Object, error) {
	unpacked, err := old.Unpacked()
	if err != nil {
		return nil, err
	}
	return m.fromView(view, func(version string, content convert.Content, meta *metav1.ObjectMeta, _ convert.Carriers) (*convert.Whole, error) {
		whole, errs := unpacked.(*Hub).Body.whole.Replace(version, content, meta)
		return whole, errs.ToAggregate()
	})
}

func (m *Model) Affirm(obj kind.Object, version string, stated map[string]any) (kind.Object, error) {
	hub := obj.(*Hub)
	whole, err := m.open(hub)
	if err != nil {
		return nil, err
	}
	return hub.Body.version.newHub(hub.ObjectMeta, whole.Affirm(version, stated)), nil
}

func (m *Model) fromView(obj kind.Object, open func(string, convert.Content, *metav1.ObjectMeta, convert.Carriers) (*convert.Whole, error)) (kind.Object, error) {
	view := obj.(*View)
	content, err := view.Body.fields()
	if err != nil {
		return nil, err
	}
	hub := view.Body.version.newHub(view.ObjectMeta, nil)
	carrier.Strip(hub, m.kind.Group)
	if hub.Body.whole, err = open(hub.Body.version.gvk.Version, content, &hub.ObjectMeta, m.carriersOf(view)); err != nil {
		return nil, err
	}
	return hub, nil
}

func (m *Model) CopyStatus(dst, src kind.Object) error {
	hub := dst.(*Hub)
	whole, err := m.open(hub)
	if err != nil {
		return err
	}
	v := hub.Body.version
	if body := src.(*Hub).Body; body.whole == nil && body.packed == nil {
		// What the other versions then show is what they make of no status at this one.
		bare := maps.Clone(whole.At(v.gvk.Version))
		delete(bare, statusField)
		src = &Hub{ObjectMeta: hub.ObjectMeta, Body: Body{version: v, content: bare}}
	}
	other, err := m.open(src)
	if err == nil {
		hub.Body = Body{version: v, whole: whole.WithStatusOf(other)}
	}
	return err
}

func (m *Model) Retired(obj kind.Object) ([]string, kind.Object, error) {
	hub := obj.(*Hub)
	if hub.Body.whole == nil && hub.Body.carriers == (convert.Carriers{}) {
		return nil, hub, nil
	}
	whole, err := m.open(hub)
	if err != nil {
		return nil, nil, err
	}
	return whole.Unknown(), hub.Body.version.newHub(hub.ObjectMeta, whole.WithoutUnknown()), nil
}
