package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/strata/strata/internal/kind/crdfiles"
	"github.com/strata/strata/internal/support/treediff"
)

// sample is an object of any CRD, whose copies take the place of pools.
type sample struct {
	object     unstructured.Unstructured
	crd        *apiextensionsv1.CustomResourceDefinition
	collection string
}

var sampleOperations = []operation{
	{name: "create", title: "create", run: sampleLoad(http.MethodPost, "created")},
	{name: "get", title: "get", run: sampleLoad(http.MethodGet, "created")},
	{name: "list", title: "list all, JSON", run: (*trial).listSamples},
	{name: "table", title: "kubectl get table", run: (*trial).tableOfSamples},
	{name: "apply", title: "server-side apply", run: sampleLoad(http.MethodPatch, "applied")},
	{name: "start", title: "restart", run: (*trial).restart},
}

func readSample(path string, api []string) (*sample, error) {
	set, err := crdfiles.Read(api...)
	if err != nil {
		return nil, err
	}
	s := &sample{}
	text, err := os.ReadFile(path)
	if err == nil {
		err = yaml.Unmarshal(text, &s.object)
	}
	if err != nil {
		return nil, fmt.Errorf("-sample: %w", err)
	}
	gvk := s.object.GroupVersionKind()
	i := slices.IndexFunc(set.Definitions, func(d crdfiles.Definition) bool {
		return d.CRD.Spec.Group == gvk.Group && d.CRD.Spec.Names.Kind == gvk.Kind
	})
	if i < 0 {
		return nil, fmt.Errorf("-api has no CRD of %s: give it the path of the sample's CRD", gvk.GroupKind())
	}
	s.crd, s.collection = set.Definitions[i].CRD, "/apis/"+s.object.GetAPIVersion()+"/"
	if s.crd.Spec.Scope == apiextensionsv1.NamespaceScoped {
		s.collection += "namespaces/default/"
	}
	s.collection += s.crd.Spec.Names.Plural
	delete(s.object.Object, "metadata")
	delete(s.object.Object, "status")
	return s, nil
}

func (s *sample) definition(webhook string, ca []byte) (string, error) {
	crd := s.crd.DeepCopy()
	crd.TypeMeta = metav1.TypeMeta{APIVersion: apiextensionsv1.SchemeGroupVersion.String(), Kind: "CustomResourceDefinition"}
	crd.Annotations = map[string]string{apiextensionsv1.KubeAPIApprovedAnnotation: "unapproved"}
	crd.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{Strategy: apiextensionsv1.WebhookConverter, Webhook: &apiextensionsv1.WebhookConversion{
		ConversionReviewVersions: []string{"v1"}, ClientConfig: &apiextensionsv1.WebhookClientConfig{URL: new("https://" + webhook), CABundle: ca},
	}}
	manifest, err := json.Marshal(crd)
	return string(manifest), err
}

// copy differs from the others in its name, and from its earlier self in a label.
func (s *sample) copy(i int, stage string) *unstructured.Unstructured {
	object := s.object.DeepCopy()
	object.SetName(poolName(i))
	object.SetLabels(map[string]string{"stage": stage})
	return object
}

func (s *sample) manifest(i int, stage string) []byte {
	manifest, err := s.copy(i, stage).MarshalJSON()
	if err != nil {
		panic(err)
	}
	return manifest
}

// check allows defaults, and what else a server adds.
func (s *sample) check(i int, stage string, body []byte) error {
	var got unstructured.Unstructured
	if err := got.UnmarshalJSON(body); err != nil {
		return err
	}
	if lost := treediff.Only(treediff.Compare(s.copy(i, stage).Object, got.Object), treediff.Removed, treediff.Changed); len(lost) > 0 {
		return fmt.Errorf("wrong answer for %s at %v", poolName(i), treediff.Paths(lost))
	}
	return nil
}

func sampleLoad(method, stage string) func(*trial, context.Context) error {
	return func(t *trial, ctx context.Context) error {
		s := t.sample
		l := load{clients: t.connections, count: t.requests, check: func(i int, body []byte) error { return s.check(i, stage, body) }}
		switch method {
		case http.MethodPost:
			l.count, l.request = t.objects, func(i int) call { return call{method: method, path: s.collection, body: s.manifest(i, stage)} }
		case http.MethodPatch:
			l.request = func(i int) call {
				return call{
					method: method, path: s.collection + "/" + poolName(i) + "?fieldManager=applier&force=true",
					contentType: string(types.ApplyYAMLPatchType), body: s.manifest(i, stage),
				}
			}
		default:
			l.request = func(i int) call { return call{path: s.collection + "/" + poolName(i)} }
		}
		return t.measure(ctx, l)
	}
}

func (t *trial) listSamples(ctx context.Context) error {
	var body []byte
	send := func() (err error) {
		body, err = t.connections[0].send(ctx, call{path: t.sample.collection, uncompressed: true, buffer: body})
		return err
	}
	if err := send(); err != nil {
		return err
	}
	return t.repeat(func() error {
		if err := t.once(send); err != nil {
			return err
		}
		var list struct{ Items []json.RawMessage }
		if err := json.Unmarshal(body, &list); err != nil || len(list.Items) != t.objects {
			return fmt.Errorf("not a list of %d items: %.500s", t.objects, body)
		}
		for i, item := range list.Items {
			if err := t.sample.check(i, "created", item); err != nil {
				return err
			}
		}
		return nil
	})
}

func (t *trial) tableOfSamples(ctx context.Context) error {
	return t.tableOf(ctx, t.sample.collection, func(rows []metav1.TableRow) error {
		for i := range t.objects {
			if len(rows) != t.objects || rows[i].Cells[0] != poolName(i) {
				return fmt.Errorf("the table of %d rows lacks %s in its place", len(rows), poolName(i))
			}
		}
		return nil
	})
}
