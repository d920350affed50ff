package upstream_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/cacher"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/storage/storagebackend/factory"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/strata/strata/internal/servertest"
	"github.com/strata/strata/internal/upstream"
)

// byAttachment selects the object of one name, which it learns from the attachment alone.
type byAttachment struct {
	fields.Selector
	name string
}

func (byAttachment) Empty() bool { return false }

func (s byAttachment) Matches(set fields.Fields) bool {
	return upstream.Attachment[corev1.ConfigMap](set).Name == s.name
}

func TestTheWatchCacheIsAsWeExpect(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	newObject, newList := func() runtime.Object { return &corev1.ConfigMap{} }, func() runtime.Object { return &corev1.ConfigMapList{} }
	version, resource := corev1.SchemeGroupVersion, corev1.Resource("configmaps")
	config := storagebackend.NewDefaultConfig("/registry", scheme.Codecs.CodecForVersions(scheme.Codecs.LegacyCodec(version), scheme.Codecs.UniversalDeserializer(), version, version))
	config.Transport.ServerList = []string{servertest.StartEtcd(t).Endpoint}
	direct, destroy, err := factory.Create(*config.ForResource(resource), newObject, newList, "/maps")
	check(err)
	defer destroy()
	cache, err := cacher.NewCacherFromConfig(cacher.Config{
		Storage: direct, Versioner: direct.Versioner(), Codec: config.Codec, NewFunc: newObject, NewListFunc: newList,
		GroupResource: resource, ResourcePrefix: "/maps", EventsHistoryWindow: cacher.DefaultEventFreshDuration,
		KeyFunc: func(obj runtime.Object) (string, error) { return "/maps/" + obj.(*corev1.ConfigMap).Name, nil },
		GetAttrsFunc: func(obj runtime.Object) (labels.Set, fields.Set, error) {
			set := fields.Set{}
			upstream.Attach(set, obj.(*corev1.ConfigMap))
			return nil, set, nil
		},
	})
	check(err)
	defer cache.Stop()
	check(cache.Wait(t.Context()))
	var written [3]corev1.ConfigMap
	for i, name := range []string{"a", "b", "c"} {
		check(direct.Create(t.Context(), "/maps/"+name, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}, &written[i], 0))
	}

	options := storage.ListOptions{Recursive: true, ResourceVersion: written[2].ResourceVersion, Predicate: storage.Everything}
	options.Predicate.Field = byAttachment{fields.Everything(), "b"}
	var list corev1.ConfigMapList
	if check(cache.GetList(t.Context(), "/maps", options, &list)); len(list.Items) != 1 || list.Items[0].Name != "b" {
		t.Errorf("a list by attachment has %v", list.Items)
	}
	options.ResourceVersion = written[0].ResourceVersion
	firstEvent := func() watch.Event {
		events, err := cache.Watch(t.Context(), "/maps", options)
		check(err)
		defer events.Stop()
		return <-events.ResultChan()
	}
	if event := firstEvent(); event.Type != watch.Added || event.Object.(metav1.Object).GetName() != "b" {
		t.Errorf("a watch by attachment gets %v", event)
	}

	ring, err := upstream.EventRingOf(cache)
	check(err)
	ring.Lock()
	ring.DropBefore(ring.End() - 1)
	ring.Unlock()
	if event := firstEvent(); event.Type != watch.Error {
		t.Errorf("a watch from before the dropped events gets %v", event)
	}
}
