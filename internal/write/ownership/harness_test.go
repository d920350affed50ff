package ownership_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/yaml"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/write"
	"github.com/strata/strata/internal/write/ownership"
	"github.com/strata/strata/pkg/apis/workloads/install"
	"github.com/strata/strata/pkg/generated/openapi"
	"github.com/strata/strata/pkg/registry/workerpool"
)

const v1, v1beta1, v1alpha1, v2, v3 = "v1", "v1beta1", "v1alpha1", "v2", "v3"

type object = map[string]any

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var workerPools = sync.OnceValue(func() *kind.Kind {
	return must(kind.NewCatalog("test", install.AddToScheme, openapi.GetOpenAPIDefinitions, []kind.Declaration{workerpool.Resource()})).Kinds[0]
})

func asJSON(value any) string { return string(must(json.Marshal(value))) }

func asObject(value any) (o object) { return *must(&o, utiljson.Unmarshal([]byte(asJSON(value)), &o)) }

// parse takes the fields of a YAML object, without its braces.
func parse(fields string) object {
	return asObject(json.RawMessage(must(yaml.YAMLToJSON([]byte("{" + fields + "}")))))
}

// mergePatch returns target with a JSON merge patch applied.
func mergePatch(target, patch object) object {
	merged := object{}
	maps.Copy(merged, target)
	for name, value := range patch {
		inner, _ := merged[name].(object)
		if fields, ok := value.(object); ok {
			merged[name] = mergePatch(inner, fields)
		} else if merged[name] = value; value == nil {
			delete(merged, name)
		}
	}
	return merged
}

// store holds one object, and runs whole writes on it with no server.
type store struct {
	kind   *kind.Kind
	writer *write.Writer
	hub    kind.Object
	// value is what etcd would hold.
	value string
}

func newStore(k *kind.Kind, storageVersion string) *store {
	return &store{kind: k, writer: must(write.NewWriter(k, storageVersion, func(string) bool { return true }))}
}

func (s *store) run(request write.Request) (warnings []string, err error) {
	request.Namespace, request.Name = "ns", "it"
	result, err := s.writer.Run(context.Background(), request, s.hub)
	if err != nil {
		return nil, err
	}
	s.hub, s.value = result.ReadBack, string(result.Stored)
	s.hub.SetResourceVersion("1")
	return result.Warnings, nil
}

func (s *store) apply(actor ownership.Actor, fields object, force bool) ([]string, error) {
	return s.run(write.Request{Actor: actor, Apply: &write.Apply{Config: &unstructured.Unstructured{Object: identified(s.kind, actor.Version, fields)}, Force: force}})
}

// update is a create, a PUT or a patch: they differ only in how they come by the new view.
func (s *store) update(actor ownership.Actor, edit func(current object) object) ([]string, error) {
	return s.run(write.Request{Actor: actor, Edit: func(current kind.Object) (kind.Object, error) {
		content := identified(s.kind, actor.Version, nil)
		if current != nil {
			content = asObject(current)
		}
		view, _, err := s.kind.Decode([]byte(asJSON(edit(content))), actor.Version)
		if err != nil {
			return nil, err
		}
		if len(view.GetManagedFields()) == 1 && view.GetManagedFields()[0].Manager == "" {
			view.SetManagedFields(nil)
		}
		s.kind.Default(view)
		return view, nil
	}})
}

// identified returns fields as a whole manifest.
func identified(k *kind.Kind, version string, fields object) object {
	manifest := mergePatch(object{"metadata": fields["metadata"]},
		parse(fmt.Sprintf("apiVersion: %s, kind: %s, metadata: {name: it, namespace: ns}", k.GroupVersion(version), k.Name)))
	for name, value := range fields {
		if name != "metadata" {
			manifest[name] = value
		}
	}
	return asObject(manifest)
}

// content returns the spec, the status and the labels at a version.
func (s *store) content(version string) object {
	return contentOf(must(s.kind.Visible(s.hub, version)))
}

func contentOf(view kind.Object) object {
	content := asObject(view)
	maps.DeleteFunc(content, func(name string, value any) bool {
		return name != "spec" && (name != "status" || asJSON(value) == "{}")
	})
	if labels := view.GetLabels(); len(labels) > 0 {
		content["metadata"] = asObject(object{"labels": labels})
	}
	return content
}

// owners returns each entry's paths, under "MANAGER OPERATION VERSION SUBRESOURCE".
func owners(entries []metav1.ManagedFieldsEntry) map[string][]string {
	all := map[string][]string{}
	for _, entry := range entries {
		_, version, _ := strings.Cut(entry.APIVersion, "/")
		name := strings.TrimSpace(fmt.Sprint(entry.Manager, " ", entry.Operation, " ", version, " ", entry.Subresource))
		set := fieldpath.NewSet()
		for path := range must(set, set.FromJSON(entry.FieldsV1.GetRawReader())).All() {
			all[name] = append(all[name], strings.ReplaceAll(path.String()[1:], `"`, ""))
		}
		slices.Sort(all[name])
	}
	return all
}

// trackers has one for each kind, so that all of its objects share what the tracker remembers, as in a real retirement.
var trackers sync.Map

// retire moves the managers at one version to another, and returns the fields that lose their owner.
func (s *store) retire(from, to string) []string {
	tracker, _ := trackers.LoadOrStore(s.kind, must(ownership.NewTracker(s.kind)))
	entries, unowned, err := tracker.(*ownership.Tracker).MoveManagers(s.hub, from, to)
	s.hub = s.hub.DeepCopyObject().(kind.Object)
	s.hub.SetManagedFields(must(entries, err))
	return unowned
}

func statusOf(t *testing.T, err error) int32 {
	t.Helper()
	if err == nil {
		return 200
	}
	status, ok := err.(apierrors.APIStatus)
	if !ok {
		t.Fatalf("the write failed with no status: %v", err)
	}
	return status.Status().Code
}
