package apitest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/strata/strata/internal/authoring/arbitrary"
	"github.com/strata/strata/internal/carrier"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/viewdiff"
	"github.com/strata/strata/pkg/apiserver"
)

// servedObjects is how many of a kind's objects, the fullest, go through each server.
const servedObjects = 3

// checkServed runs one server for each storage version. The kinds take their
// n-th version together, so more kinds need no more servers.
func checkServed(ctx context.Context, api apiserver.API, proofs []*proof) error {
	for n := 0; ; n++ {
		flags := []string{"--runtime-config=api/all=true"}
		var active []*proof
		for _, p := range proofs {
			if n < len(p.Kind.Versions) {
				flags = append(flags, fmt.Sprintf("--storage-version=%s=%s", p.Kind.GroupResource(), p.Kind.Versions[n].Name))
				active = append(active, p)
			}
		}
		if len(active) == 0 {
			return nil
		}
		config, stop, err := Start(ctx, api, flags...)
		if err != nil {
			return err
		}
		config.WarningHandler = rest.NoWarnings{}
		client, err := dynamic.NewForConfig(config)
		if err != nil {
			return errors.Join(err, stop())
		}
		for _, p := range active {
			served{proof: p, client: client, storage: p.Kind.Versions[n].Name}.check(ctx)
		}
		if err := errors.Join(ctx.Err(), stop()); err != nil {
			return err
		}
	}
}

// served is a kind on a running server.
type served struct {
	*proof
	client  dynamic.Interface
	storage string
}

func (s served) check(ctx context.Context) {
	for _, sample := range s.fullest() {
		s.guard("a create stored at "+s.storage, func() error {
			stored, err := s.create(ctx, sample.hub, sample.version)
			if err != nil {
				return err
			}
			for _, version := range s.Kind.VersionNames() {
				s.checkWrites(ctx, stored, version)
			}
			return s.at(s.storage).Delete(ctx, stored.GetName(), metav1.DeleteOptions{})
		})
	}
}

func (p *proof) fullest() []sample {
	sizes := map[sample]int{}
	for _, s := range p.valid {
		// Each has been converted before.
		view, _ := p.Kind.View(s.hub, s.version)
		text, _ := json.Marshal(view)
		sizes[s] = len(text)
	}
	slices.SortStableFunc(p.valid, func(a, b sample) int { return sizes[b] - sizes[a] })
	return p.valid[:min(servedObjects, len(p.valid))]
}

func (s served) at(version string) dynamic.ResourceInterface {
	resource := s.client.Resource(s.Kind.GroupVersion(version).WithResource(s.Kind.Plural))
	if s.Kind.ClusterScoped {
		return resource
	}
	return resource.Namespace(metav1.NamespaceDefault)
}

// create stores hub through a version, and returns what the server then holds.
func (s served) create(ctx context.Context, hub kind.Object, version string) (kind.Object, error) {
	view, err := s.Kind.View(hub, version)
	if err != nil {
		return nil, err
	}
	obj := &unstructured.Unstructured{}
	if obj.Object, err = viewdiff.Tree(view); err != nil {
		return nil, err
	}
	created, err := s.at(version).Create(ctx, obj, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict})
	if err != nil {
		return nil, err
	}
	obj.SetResourceVersion(created.GetResourceVersion())
	if s.Kind.Version(version).HasStatus {
		if _, err := s.at(version).UpdateStatus(ctx, obj, metav1.UpdateOptions{}); err != nil {
			return nil, err
		}
	}
	stored, err := s.read(ctx, hub.GetName(), version)
	if err != nil {
		return nil, err
	}
	want := contentOf(hub)
	// No write can set the part of the status that even this version hides.
	if _, hides := view.GetAnnotations()[carrier.StatusKey(s.Kind.Group)]; hides {
		if err := s.Kind.CopyStatus(want, stored); err != nil {
			return nil, err
		}
	}
	s.same(fmt.Sprintf("a create at %s, stored at %s", version, s.storage), want, stored)
	return stored, nil
}

// read returns an object's content as a hub object, by way of one version.
func (s served) read(ctx context.Context, name, version string) (kind.Object, error) {
	obj, err := s.at(version).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	text, err := obj.MarshalJSON()
	if err != nil {
		return nil, err
	}
	view, _, err := s.Kind.Decode(text, version)
	if err != nil {
		return nil, err
	}
	hub, err := s.Kind.Hub(view)
	if err != nil {
		return nil, err
	}
	return contentOf(hub), nil
}

// contentOf returns a copy of hub without the metadata that the server sets.
func contentOf(hub kind.Object) kind.Object {
	hub = deepCopy(hub)
	hub.SetNamespace("")
	hub.SetUID("")
	hub.SetResourceVersion("")
	hub.SetGeneration(0)
	hub.SetCreationTimestamp(metav1.Time{})
	hub.SetManagedFields(nil)
	return hub
}

// checkWrites leaves the object as it found it, if all is well.
func (s served) checkWrites(ctx context.Context, stored kind.Object, version string) {
	expect := func(what string, want kind.Object, write func() error) {
		where := fmt.Sprintf("%s at %s, stored at %s", what, version, s.storage)
		s.guard(where, func() error {
			if err := write(); err != nil {
				return err
			}
			got, err := s.read(ctx, stored.GetName(), version)
			if err == nil {
				s.same(where, want, got)
			}
			return err
		})
	}
	expect("a write-back", stored, func() error { return s.writeBack(ctx, stored.GetName(), version) })
	if s.Kind.Version(version).HasStatus {
		expect("a write to /status", stored, func() error { return s.writeBack(ctx, stored.GetName(), version, "status") })
	}
	if s.desired(stored, version) != nil {
		for _, want := range []kind.Object{s.rescaled(stored, version), stored} {
			expect("a write to /scale", want, func() error { return s.scale(ctx, want, version) })
		}
	}
}

// writeBack sends what it reads, less the carriers, as a careless client would.
func (s served) writeBack(ctx context.Context, name, version string, subresource ...string) error {
	obj, err := s.at(version).Get(ctx, name, metav1.GetOptions{}, subresource...)
	if err != nil {
		return err
	}
	carrier.Strip(obj, s.Kind.Group)
	_, err = s.at(version).Update(ctx, obj, metav1.UpdateOptions{}, subresource...)
	return err
}

// rescaled returns hub with a neighbouring count, if the kind allows the way there and back.
func (s served) rescaled(hub kind.Object, version string) kind.Object {
	scale, desired := s.Kind.Version(version).Scale, *s.desired(hub, version)
	allows := func(old, hub kind.Object) bool { return len(arbitrary.Judge(s.Kind, version, old, hub).Errors) == 0 }
	for _, count := range []int32{desired + 1, desired - 1} {
		if scaled, err := scale.Set(hub, count); err == nil && count >= 0 && allows(hub, scaled) && allows(scaled, hub) {
			if got := s.desired(scaled, version); got != nil && *got != count {
				s.fail("Scale", "", fmt.Sprintf("Get returns %d after Set of %d", *got, count))
			}
			return scaled
		}
	}
	return hub
}

// desired is nil if a version has no /scale, or no count to show for hub.
func (s served) desired(hub kind.Object, version string) *int32 {
	if scale := s.Kind.Version(version).Scale; scale != nil {
		if replicas, err := scale.Get(hub); err == nil {
			return replicas.Desired
		}
	}
	return nil
}

func (s served) scale(ctx context.Context, want kind.Object, version string) error {
	desired := *s.desired(want, version)
	patch := fmt.Appendf(nil, `{"spec": {"replicas": %d}}`, desired)
	if _, err := s.at(version).Patch(ctx, want.GetName(), types.MergePatchType, patch, metav1.PatchOptions{}, "scale"); err != nil {
		return err
	}
	// Field ownership of /scale rests on ReplicasPath naming the right field.
	obj, err := s.at(version).Get(ctx, want.GetName(), metav1.GetOptions{})
	if err != nil {
		return err
	}
	path := s.Kind.Version(version).Scale.ReplicasPath
	if shown, _, _ := unstructured.NestedInt64(obj.Object, strings.Split(path, ".")...); shown != int64(desired) {
		s.fail("a write to /scale at "+version, path, fmt.Sprintf("is the ReplicasPath, but shows %d after a scale to %d", shown, desired))
	}
	return nil
}
