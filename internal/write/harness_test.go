package write_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/crdfiles"
	"github.com/strata/strata/internal/write"
	"github.com/strata/strata/internal/write/ownership"
	"github.com/strata/strata/pkg/apis/workloads/install"
	"github.com/strata/strata/pkg/generated/openapi"
	"github.com/strata/strata/pkg/registry/workerpool"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// poolsWith returns WorkerPool with a change to its scheme.
func poolsWith(change func(*runtime.Scheme) error) *kind.Kind {
	addToScheme := func(s *runtime.Scheme) error { return errors.Join(install.AddToScheme(s), change(s)) }
	return must(kind.NewCatalog("test", addToScheme, openapi.GetOpenAPIDefinitions, []kind.Declaration{workerpool.Resource()})).Kinds[0]
}

var (
	pools = sync.OnceValue(func() *kind.Kind { return poolsWith(func(*runtime.Scheme) error { return nil }) })
	lamps = sync.OnceValue(func() *kind.Kind { return must(must(crdfiles.Read("testdata/lamps.yaml")).Kinds())[0] })
)

// op is one write, and what must come of it.
type op struct {
	// do is "VERB VERSION" or "VERB VERSION/SUBRESOURCE", where VERB is create, patch or apply.
	do string
	// body is the fields of a YAML object, without its braces.
	body string
	// hooks are mutating admission's merge patches, each as "VERSION: FIELDS".
	hooks []string

	// fails is the code and then parts of the message, with " | " between them.
	fails, warns string
	// shows has, by version, a merge patch that must change nothing.
	shows map[string]string
}

func fields(text string) []byte { return must(yaml.YAMLToJSON([]byte("{" + text + "}"))) }

// scenario is one object in a store of its own.
type scenario struct {
	t      *testing.T
	kind   *kind.Kind
	writer *write.Writer
	hub    kind.Object
}

// run plays ops under each storage version.
func run(t *testing.T, k *kind.Kind, ops ...op) {
	for _, storage := range k.VersionNames() {
		t.Run("stored at "+storage, func(t *testing.T) { runStoredAt(t, k, storage, ops...) })
	}
}

func runStoredAt(t *testing.T, k *kind.Kind, storage string, ops ...op) {
	s := &scenario{t: t, kind: k, writer: must(write.NewWriter(k, storage, func(string) bool { return true }))}
	for i, o := range ops {
		s.play(i, o)
	}
}

func (s *scenario) patched(current kind.Object, version, patch string) (kind.Object, error) {
	text := fields(fmt.Sprintf("apiVersion: %s, kind: %s, metadata: {name: it, namespace: ns}", s.kind.GroupVersion(version), s.kind.Name))
	if current != nil {
		text = must(json.Marshal(current))
	}
	text = must(jsonpatch.MergePatch(text, fields(patch)))
	if _, ok := current.(*autoscalingv1.Scale); ok {
		scale := &autoscalingv1.Scale{}
		return scale, json.Unmarshal(text, scale)
	}
	view, _, err := s.kind.Decode(text, version)
	if err == nil {
		s.kind.Default(view)
	}
	return view, err
}

func (s *scenario) request(o op) write.Request {
	verb, target, _ := strings.Cut(o.do, " ")
	version, subresource, _ := strings.Cut(target, "/")
	request := write.Request{Actor: ownership.Actor{Manager: "test", Version: version, Subresource: subresource}, Namespace: "ns", Name: "it", BodyBytes: int64(len(o.body))}
	if verb == "apply" {
		config := &unstructured.Unstructured{}
		head := fmt.Sprintf("apiVersion: %s, kind: %s, ", s.kind.GroupVersion(version), s.kind.Name)
		request.Apply = &write.Apply{Config: must(config, config.UnmarshalJSON(fields(head+o.body))), Force: true}
	} else {
		request.Edit = func(current kind.Object) (kind.Object, error) { return s.patched(current, version, o.body) }
	}
	request.Mutate = func(_ context.Context, m *write.Mutation) error {
		var view kind.Object
		var last string
		for _, hook := range o.hooks {
			at, patch, _ := strings.Cut(hook, ": ")
			if obj := must(m.Object()); subresource == kind.ScaleSubresource {
				view = obj
			} else if at != last {
				view = must(s.kind.View(obj, at))
			}
			view, last = must(s.patched(view, at, patch)), at
			if err := m.Edit(view, at, "the hook"); err != nil {
				return err
			}
		}
		return nil
	}
	return request
}

func (s *scenario) play(i int, o op) {
	s.t.Helper()
	name := fmt.Sprintf("%d (%s %.200s)", i, o.do, o.body)
	var before string
	if s.hub != nil {
		before = s.json(s.kind.StorageVersion)
	}
	result, err := s.writer.Run(s.t.Context(), s.request(o), s.hub)
	if s.hub != nil && s.json(s.kind.StorageVersion) != before {
		s.t.Fatalf("%s changed the stored object in place", name)
	}
	if status, ok := err.(apierrors.APIStatus); ok && o.fails != "" {
		s.says(name, fmt.Sprint(status.Status().Code, " ", err), o.fails)
		return
	}
	if err != nil || o.fails != "" {
		s.t.Fatalf("%s: want the failure %q, got %v", name, o.fails, err)
	}
	s.hub = result.ReadBack
	s.hub.SetResourceVersion(fmt.Sprint(i + 1))
	s.says(name, strings.Join(result.Warnings, "\n"), o.warns)
	for version, want := range o.shows {
		got := s.json(version)
		if !jsonpatch.Equal([]byte(got), must(jsonpatch.MergePatch([]byte(got), fields(want)))) {
			s.t.Errorf("%s: want {%s} at %s, got %s", name, want, version, got)
		}
	}
}

func (s *scenario) json(version string) string {
	return string(must(json.Marshal(must(s.kind.View(s.hub, version)))))
}

func (s *scenario) says(name, got, parts string) {
	s.t.Helper()
	for part := range strings.SplitSeq(parts, " | ") {
		if !strings.Contains(got, part) || parts == "" && got != "" {
			s.t.Errorf("%s: want %q in %.1000q", name, part, got)
		}
	}
}
