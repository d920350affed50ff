package check

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/strata/strata/internal/objectpath"
)

// publishingDelay is how long a cluster may take to publish a new kind's schema.
const publishingDelay = 10 * time.Second

var errUnpublished = errors.New("/openapi/v3 has no schema for this version")

// model is the part of an OpenAPI schema that shows whether it describes anything.
type model struct {
	Kinds      []metav1.GroupVersionKind `json:"x-kubernetes-group-version-kind"`
	Ref        string                    `json:"$ref"`
	AllOf      []model                   `json:"allOf"`
	Properties map[string]model          `json:"properties"`
	Items      *model                    `json:"items"`
	// Values is a schema, or true for any value.
	Values json.RawMessage `json:"additionalProperties"`
}

func (t *sampleRun) checkSchema(ctx context.Context, v *version) (string, error) {
	for deadline := time.Now().Add(publishingDelay); ; time.Sleep(5 * pollInterval) {
		err := t.inspectSchema(ctx, v)
		if err != errUnpublished || time.Now().After(deadline) {
			return "", err
		}
	}
}

func (t *sampleRun) inspectSchema(ctx context.Context, v *version) error {
	path := "/openapi/v3/apis/"
	if v.groupVersion.Group == "" {
		path = "/openapi/v3/api/"
	}
	text, err := t.cluster.discovery.RESTClient().Get().AbsPath(path+v.groupVersion.String()).SetHeader("Accept", runtime.ContentTypeJSON).DoRaw(ctx)
	if apierrors.IsNotFound(err) {
		return errUnpublished
	} else if err != nil {
		return fmt.Errorf("get %s%s: %w", path, v.groupVersion, err)
	}
	var document struct {
		Components struct {
			Schemas map[string]model `json:"schemas"`
		} `json:"components"`
	}
	if err := json.Unmarshal(text, &document); err != nil {
		return fmt.Errorf("%s%s is not an OpenAPI document: %w", path, v.groupVersion, err)
	}
	models := document.Components.Schemas
	wanted := metav1.GroupVersionKind{Group: v.groupVersion.Group, Version: v.name, Kind: v.resource.Kind}
	for _, m := range models {
		if slices.Contains(m.Kinds, wanted) {
			return m.complete(models)
		}
	}
	return errUnpublished
}

// complete returns what keeps a kind's model from describing its objects.
func (m model) complete(models map[string]model) error {
	if dangling := m.dangling(models, map[string]bool{}); len(dangling) > 0 {
		return fmt.Errorf("the schema refers to models that are not published: %s", strings.Join(dangling, ", "))
	}
	for name := range m.Properties {
		if !objectpath.IsEnvelope(name) {
			return nil
		}
	}
	return errors.New("the schema is empty: it has no field of the kind's own")
}

func (m model) dangling(models map[string]model, seen map[string]bool) (names []string) {
	parts := slices.Concat(m.AllOf, slices.Collect(maps.Values(m.Properties)))
	if m.Items != nil {
		parts = append(parts, *m.Items)
	}
	if values := (model{}); json.Unmarshal(m.Values, &values) == nil {
		parts = append(parts, values)
	}
	if name := strings.TrimPrefix(m.Ref, "#/components/schemas/"); name != "" && !seen[name] {
		seen[name] = true
		if target, ok := models[name]; ok {
			parts = append(parts, target)
		} else {
			names = append(names, name)
		}
	}
	for _, part := range parts {
		names = append(names, part.dangling(models, seen)...)
	}
	slices.Sort(names)
	return names
}
