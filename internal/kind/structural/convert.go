package structural

import (
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/strata/strata/internal/carrier"
	"github.com/strata/strata/internal/convert"
	"github.com/strata/strata/internal/kind"
)

// wholeOf returns a hub's content at every version. None of it may be changed.
func wholeOf(obj kind.Object) *convert.Whole {
	hub := obj.(*Hub)
	if hub.Body.whole != nil {
		return hub.Body.whole
	}
	return hub.Body.version.open(nil, &hub.ObjectMeta)
}

// open returns the object that has this content at this version, and nothing hidden.
func (v *version) open(content convert.Content, meta *metav1.ObjectMeta) *convert.Whole {
	// Only a carrier can make this fail.
	whole, _ := v.model.converter.Open(v.gvk.Version, content, meta, convert.Carriers{})
	return whole
}

// content returns a hub's content at this version. It must not be changed.
func (v *version) content(hub kind.Object) convert.Content { return wholeOf(hub).At(v.gvk.Version) }

func (v *version) newHub(meta metav1.ObjectMeta, whole *convert.Whole) *Hub {
	return &Hub{ObjectMeta: meta, Body: Body{version: v, whole: whole}}
}

func (m *Model) View(obj kind.Object, version string) (kind.Object, error) {
	hub, v := obj.(*Hub), m.versions[version]
	view := &View{ObjectMeta: hub.ObjectMeta, Body: Body{version: v}}
	view.SetGroupVersionKind(v.gvk)
	var carriers convert.Carriers
	// An empty hub, such as a bookmark's, stays empty at every version.
	if whole := hub.Body.whole; whole != nil {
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
	return m.fromView(view, func(version string, content convert.Content, meta *metav1.ObjectMeta, _ convert.Carriers) (*convert.Whole, error) {
		whole, errs := wholeOf(old.Hub).Replace(version, content, meta)
		return whole, errs.ToAggregate()
	})
}

func (m *Model) Affirm(obj kind.Object, version string, stated map[string]any) (kind.Object, error) {
	hub := obj.(*Hub)
	return hub.Body.version.newHub(hub.ObjectMeta, wholeOf(hub).Affirm(version, stated)), nil
}

func (m *Model) fromView(obj kind.Object, open func(string, convert.Content, *metav1.ObjectMeta, convert.Carriers) (*convert.Whole, error)) (kind.Object, error) {
	view := obj.(*View)
	hub := view.Body.version.newHub(view.ObjectMeta, nil)
	carrier.Strip(hub, m.kind.Group)
	whole, err := open(hub.Body.version.gvk.Version, view.Body.content, &hub.ObjectMeta, m.carriersOf(view))
	if err != nil {
		return nil, err
	}
	hub.Body.whole = whole
	return hub, nil
}

func (m *Model) CopyStatus(dst, src kind.Object) error {
	hub, other := dst.(*Hub), src.(*Hub).Body.whole
	if v := hub.Body.version; other == nil {
		// What the other versions then show is what they make of no status at this one.
		bare := maps.Clone(v.content(hub))
		delete(bare, statusField)
		other = v.open(bare, &hub.ObjectMeta)
	}
	hub.Body.whole = wholeOf(hub).WithStatusOf(other)
	return nil
}

func (m *Model) Retired(obj kind.Object) ([]string, kind.Object, error) {
	hub, whole := obj.(*Hub), wholeOf(obj)
	return whole.Unknown(), hub.Body.version.newHub(hub.ObjectMeta, whole.WithoutUnknown()), nil
}
