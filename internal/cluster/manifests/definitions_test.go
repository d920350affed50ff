package manifests_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validation"

	"github.com/strata/strata/internal/kind/crdfiles"
	"github.com/strata/strata/internal/servertest"
	"github.com/strata/strata/internal/servertest/pooltest"
)

func write(t *testing.T, path string, content []byte) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
}

// writeCRD writes the example's CRD for a group, with a description that compresses to about size.
func writeCRD(t *testing.T, dir, group string, size int) {
	t.Helper()
	example, err := os.ReadFile("../../../artifacts/examples/crd/queues.yaml")
	if err != nil {
		t.Fatal(err)
	}
	noise := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	text := strings.NewReplacer("messaging.example.com", group, "How many workers run.", base64.StdEncoding.EncodeToString(noise)).Replace(string(example))
	write(t, filepath.Join(dir, group+".yaml"), []byte(text))
}

func digests(t *testing.T, paths ...string) (all []string) {
	t.Helper()
	set, err := crdfiles.Read(paths...)
	if err != nil {
		t.Fatal(err)
	}
	for _, d := range set.Definitions {
		all = append(all, d.Digest())
	}
	return all
}

func TestThePodGetsTheFiles(t *testing.T) {
	dir, root := t.TempDir(), t.TempDir()
	for i := range 5 {
		writeCRD(t, dir, fmt.Sprint("g", i, ".example.com"), 90<<10)
	}
	const example = "../../../artifacts/examples/crd"
	text := manifests(t, "--api="+dir, "--api="+example)
	if strings.Contains(text, "workloads.strata.dev") || !strings.Contains(text, `"v1alpha1.g4.example.com"`) || !strings.Contains(text, `"queues/scale"`) {
		t.Error("the roles are not those of the files' kinds")
	}
	pod := all[*appsv1.Deployment](t, text)[1].Spec.Template.Spec
	configMaps := all[*corev1.ConfigMap](t, text)
	for _, configMap := range configMaps {
		lastApplied, _ := json.Marshal(configMap)
		if err := validation.ValidateAnnotationsSize(map[string]string{corev1.LastAppliedConfigAnnotation: string(lastApplied)}); err != nil {
			t.Error(err)
		}
		volume := pod.Volumes[slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool { return v.ConfigMap != nil && v.ConfigMap.Name == configMap.Name })]
		mounts := pod.Containers[0].VolumeMounts
		mount := mounts[slices.IndexFunc(mounts, func(m corev1.VolumeMount) bool { return m.Name == volume.Name })]
		for name, content := range configMap.BinaryData {
			write(t, filepath.Join(root, mount.MountPath, name), content)
		}
	}
	var paths []string
	for _, arg := range pod.Containers[0].Args {
		if path, ok := strings.CutPrefix(arg, "--api="); ok {
			paths = append(paths, filepath.Join(root, path))
		}
	}
	if got, want := digests(t, paths...), digests(t, dir, example); !slices.Equal(got, want) || len(configMaps) < 3 {
		t.Errorf("%d ConfigMaps give the pod %v, want %v", len(configMaps), got, want)
	}

	if manifests(t, "--api="+example, "--api="+dir) != text {
		t.Error("the same files give other manifests")
	}
	writeCRD(t, dir, "g2.example.com", 90<<10+3)
	if changed := all[*appsv1.Deployment](t, manifests(t, "--api="+dir, "--api="+example))[1].Spec.Template.Spec; changed.String() == pod.String() {
		t.Error("a changed file does not roll the pods")
	}
}

func TestADefinitionThatNeedsServerSideApply(t *testing.T) {
	dir := t.TempDir()
	writeCRD(t, dir, "large.example.com", 200<<10)
	_, stderr, err := servertest.Run(t, pooltest.API(), "manifests", "--image=strata:dev", "--api="+dir)
	if err != nil || !strings.Contains(stderr, "queues.large.example.com is too large") || !strings.Contains(stderr, "--server-side") {
		t.Errorf("got %q and %v", stderr, err)
	}
}
