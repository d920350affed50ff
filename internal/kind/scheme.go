package kind

import (
	"fmt"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Scheme is what k8s.io/apiserver asks of a runtime.Scheme, for all of a
// catalog's kinds, the meta types of an API server and Scale.
type Scheme struct {
	// Scheme holds those that have Go types of their own.
	*runtime.Scheme
	// kinds has each kind under its name and under its list's.
	kinds map[schema.GroupKind]*Kind
}

// SelfDescribing is an object or list whose Go type serves many kinds, so that
// only the value can say which it is. A hub's version is runtime.APIVersionInternal.
type SelfDescribing interface {
	runtime.Object
	Describe() schema.GroupVersionKind
}

func (s *Scheme) addServerTypes() {
	core := schema.GroupVersion{Version: "v1"}
	metav1.AddToGroupVersion(s.Scheme, core)
	s.AddUnversionedTypes(core, &metav1.Status{}, &metav1.APIVersions{}, &metav1.APIGroupList{}, &metav1.APIGroup{}, &metav1.APIResourceList{})
	s.AddKnownTypes(autoscalingv1.SchemeGroupVersion, &autoscalingv1.Scale{})
}

func (s *Scheme) add(k *Kind) {
	s.kinds[k.GroupKind()], s.kinds[schema.GroupKind{Group: k.Group, Kind: k.ListName}] = k, k
	for _, version := range k.VersionNames() {
		// Go types come with these. Options are left out, as a kind may have the name of one.
		if gv := k.GroupVersion(version); !s.Scheme.Recognizes(gv.WithKind(metav1.WatchEventKind)) {
			s.AddKnownTypeWithName(gv.WithKind(metav1.WatchEventKind), &metav1.WatchEvent{})
			s.AddKnownTypeWithName(k.GroupVersion(runtime.APIVersionInternal).WithKind(metav1.WatchEventKind), &metav1.InternalEvent{})
		}
	}
}

// Identify returns the kind of an object or a list, or nil for any other type.
func (s *Scheme) Identify(obj runtime.Object) (*Kind, schema.GroupVersionKind) {
	if obj == nil {
		return nil, schema.GroupVersionKind{}
	}
	gvks, _, err := s.ObjectKinds(obj)
	if err != nil {
		return nil, schema.GroupVersionKind{}
	}
	return s.kinds[gvks[0].GroupKind()], gvks[0]
}

// ObjectKinds implements runtime.ObjectTyper.
func (s *Scheme) ObjectKinds(obj runtime.Object) ([]schema.GroupVersionKind, bool, error) {
	if described, ok := obj.(SelfDescribing); ok {
		return []schema.GroupVersionKind{described.Describe()}, false, nil
	}
	return s.Scheme.ObjectKinds(obj)
}

// Recognizes implements runtime.ObjectTyper.
func (s *Scheme) Recognizes(gvk schema.GroupVersionKind) bool {
	k := s.kinds[gvk.GroupKind()]
	return k != nil && k.Version(gvk.Version) != nil || s.Scheme.Recognizes(gvk)
}

// New implements runtime.ObjectCreater.
func (s *Scheme) New(gvk schema.GroupVersionKind) (runtime.Object, error) {
	switch k := s.kinds[gvk.GroupKind()]; {
	case k == nil || k.Version(gvk.Version) == nil:
		return s.Scheme.New(gvk)
	case gvk.Kind == k.Name:
		return k.NewView(gvk.Version), nil
	default:
		return k.NewViewList(gvk.Version), nil
	}
}

// Default implements runtime.ObjectDefaulter.
func (s *Scheme) Default(obj runtime.Object) {
	if k, gvk := s.Identify(obj); k != nil && gvk.Kind == k.Name && k.Version(gvk.Version) != nil {
		k.Default(obj.(Object))
	} else {
		s.Scheme.Default(obj)
	}
}

// ConvertToVersion implements runtime.ObjectConvertor, as far as encoding an answer needs it.
func (s *Scheme) ConvertToVersion(in runtime.Object, target runtime.GroupVersioner) (runtime.Object, error) {
	k, from := s.Identify(in)
	if k == nil {
		return s.UnsafeConvertToVersion(in, target)
	}
	to, ok := target.KindForGroupVersionKinds([]schema.GroupVersionKind{from})
	switch {
	case ok && to == from:
		in.GetObjectKind().SetGroupVersionKind(to)
		return in, nil
	case !ok || from.Version != runtime.APIVersionInternal || k.Version(to.Version) == nil:
		return nil, fmt.Errorf("%s cannot be converted to %s", from, target.Identifier())
	case from.Kind == k.Name:
		return k.View(in.(Object), to.Version)
	default:
		return k.ViewList(in, to.Version)
	}
}

// WithListMeta gives an empty list of the kind, at a version, the metadata of another list.
func (k *Kind) WithListMeta(list, other runtime.Object, version string) runtime.Object {
	list.GetObjectKind().SetGroupVersionKind(k.GroupVersion(version).WithKind(k.ListName))
	from, to := other.(listMeta), list.(listMeta)
	to.SetResourceVersion(from.GetResourceVersion())
	to.SetContinue(from.GetContinue())
	to.SetRemainingItemCount(from.GetRemainingItemCount())
	to.SetShardInfo(from.GetShardInfo())
	return list
}

type listMeta interface {
	metav1.ListInterface
	metav1.ShardedListInterface
}

// ViewList returns a hub list as a version shows it.
func (k *Kind) ViewList(hubs runtime.Object, version string) (runtime.Object, error) {
	items := make([]runtime.Object, 0, meta.LenList(hubs))
	if err := meta.EachListItem(hubs, func(hub runtime.Object) error {
		view, err := k.View(hub.(Object), version)
		if err == nil {
			view.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
			items = append(items, view)
		}
		return err
	}); err != nil {
		return nil, err
	}
	views := k.WithListMeta(k.NewViewList(version), hubs, version)
	return views, meta.SetList(views, items)
}

// IsKind reports whether gvk names one of the catalog's kinds or their lists.
func (s *Scheme) IsKind(gvk schema.GroupVersionKind) bool { return s.kinds[gvk.GroupKind()] != nil }
