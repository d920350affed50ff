package watchcache

import (
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/randfill"
)

func share(own, other *corev1.Pod) {
	shareEqualParts(reflect.ValueOf(own).Elem(), reflect.ValueOf(other).Elem())
}

func TestEqualPartsAreHeldOnce(t *testing.T) {
	pod := func(image string) *corev1.Pod {
		return &corev1.Pod{Spec: corev1.PodSpec{Priority: new(int32(1)), Containers: []corev1.Container{{Image: image, Args: []string{"run"}}}}}
	}
	own, other := pod("a"), pod("b")
	share(own, other)
	if own.Spec.Priority != other.Spec.Priority || &own.Spec.Containers[0].Args[0] != &other.Spec.Containers[0].Args[0] {
		t.Error("equal parts are held twice")
	}
}

func TestSharingChangesNeitherObject(t *testing.T) {
	for seed := range int64(100) {
		// With so few values, many parts are equal, or differ only as nil from empty.
		fill := randfill.NewWithSeed(seed).NilChance(0.4).NumElements(0, 2).Funcs(
			func(s *string, c randfill.Continue) { *s = "ab"[:c.Intn(3)] },
			func(n *int32, c randfill.Continue) { *n = c.Int31n(2) })
		own, other := &corev1.Pod{}, &corev1.Pod{}
		fill.Fill(own)
		fill.Fill(other)
		ownBefore, otherBefore := own.DeepCopy(), other.DeepCopy()
		if share(own, other); !reflect.DeepEqual(own, ownBefore) || !reflect.DeepEqual(other, otherBefore) {
			t.Fatalf("seed %d: an object has changed", seed)
		}
	}
}
