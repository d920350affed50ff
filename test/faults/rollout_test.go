//go:build faults

package faults

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
)

// writeReleases returns two sets of files. The second adds a field and its rule, and rewrites a rule.
func writeReleases(t *testing.T) (paths []string) {
	first, err := os.ReadFile("testdata/workerpools.yaml")
	check(t, err)
	second := regexp.MustCompile(`(?m)^#2`).ReplaceAll(regexp.MustCompile(`(?m)^.*#1$`).ReplaceAll(first, nil), []byte("  "))
	for _, content := range [][]byte{first, second} {
		path := filepath.Join(t.TempDir(), "workerpools.yaml")
		check(t, os.WriteFile(path, content, 0o600))
		paths = append(paths, path)
	}
	return paths
}

// rollOut replaces one server after the other, with the other release if there are files.
func (s *system) rollOut(f fault) {
	for i, server := range []int{f.choice % 2, 1 - f.choice%2} {
		s.release[server] = 1 - s.release[server]
		s.restart(server, s.stores[server])
		if i == 0 && s.releases != nil {
			s.checkNewFieldSurvives(f)
		}
		time.Sleep(f.lasts / 2)
	}
}

// checkNewFieldSurvives writes a field through the server that has it, and then the object through the other.
func (s *system) checkNewFieldSurvives(f fault) {
	// The watchers and the journal keep to the default namespace.
	at := func(release int, version string) dynamic.ResourceInterface {
		server := map[bool]int{true: 0, false: 1}[s.release[0] == release]
		return s.workload.clients[server].dynamic.Resource(resourceAt(version)).Namespace("rollout")
	}
	const name, note = "noted", "only the second release has this"
	c := call{name: name, version: richest, sent: numbered(1)}
	obj := &unstructured.Unstructured{}
	check(s.t, obj.UnmarshalJSON(encode(c, "")))
	check(s.t, unstructured.SetNestedField(obj.Object, note, "spec", "note"))
	unless := func(expected func(error) bool, err error) error {
		if expected(err) {
			return nil
		}
		return err
	}
	retry(s.t, func(ctx context.Context) error {
		_, err := at(1, richest).Create(ctx, obj, metav1.CreateOptions{})
		return unless(apierrors.IsAlreadyExists, err)
	})
	retry(s.t, func(ctx context.Context) error {
		version := versions[f.choice/2%len(versions)]
		patch := fmt.Appendf(nil, `[{"op":"replace","path":%q,"value":"another"}]`, imagePaths[version])
		_, err := at(0, version).Patch(ctx, name, types.JSONPatchType, patch, metav1.PatchOptions{})
		return unless(apierrors.IsForbidden, err)
	})
	retry(s.t, func(ctx context.Context) (err error) {
		obj, err = at(1, richest).Get(ctx, name, metav1.GetOptions{})
		return err
	})
	if got, _, _ := unstructured.NestedString(obj.Object, "spec", "note"); got != note || decode(obj, richest).hidden != c.sent.hidden {
		s.t.Errorf("a write through the first release's server, which stores %v, left %v", s.stores, obj.Object["spec"])
	}
	retry(s.t, func(ctx context.Context) error {
		return unless(apierrors.IsNotFound, at(1, richest).Delete(ctx, name, metav1.DeleteOptions{}))
	})
}
