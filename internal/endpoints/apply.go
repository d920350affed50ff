package endpoints

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/apiserver/pkg/warning"
	kjson "sigs.k8s.io/json"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/write"
)

// parseApply reads the body of a server-side apply.
func (c *call) parseApply(ctx context.Context) (*write.Apply, error) {
	d := detailsFrom(ctx)
	if d.patchType != types.ApplyYAMLPatchType {
		return nil, apierrors.NewBadRequest("send an apply as application/apply-patch+yaml")
	}
	content, err := c.decodeApplied(ctx, d.body.Bytes())
	if err != nil {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("error decoding patch: %v", err))
	}
	config := &unstructured.Unstructured{Object: content}
	if wanted := c.bodyKind(); config.GroupVersionKind() != wanted {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("the applied object has apiVersion %q and kind %q, but this URL takes %s %s",
			config.GetAPIVersion(), config.GetKind(), wanted.GroupVersion(), wanted.Kind))
	}
	if name := config.GetName(); name != "" && name != c.request.Name {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("the name of the object (%s) does not match the name on the URL (%s)", name, c.request.Name))
	}
	if owners, _, _ := unstructured.NestedFieldNoCopy(content, "metadata", "managedFields"); owners != nil {
		return nil, apierrors.NewBadRequest("metadata.managedFields must be nil")
	}
	return &write.Apply{Config: config, Force: d.force}, nil
}

// bodyKind is the kind that the call's URL takes.
func (c *call) bodyKind() schema.GroupVersionKind {
	if c.request.Subresource == kind.ScaleSubresource {
		return write.ScaleKind
	}
	return c.groupVersion().WithKind(c.kind.Name)
}

// decodeApplied reads an apply's body, and treats repeated keys as fieldValidation asks.
func (c *call) decodeApplied(ctx context.Context, body []byte) (content map[string]any, err error) {
	// Clients send JSON, which the YAML parser would read several times more slowly.
	if repeated, err := kjson.UnmarshalStrict(body, &content, kjson.DisallowDuplicateFields); err == nil && len(repeated) == 0 {
		return content, nil
	}
	content = nil
	strictErr := utilyaml.UnmarshalStrict(body, &content)
	if strictErr == nil || c.options.FieldValidation == metav1.FieldValidationStrict {
		return content, strictErr
	}
	if err := utilyaml.Unmarshal(body, &content); err != nil {
		return nil, err
	}
	if c.options.FieldValidation != metav1.FieldValidationIgnore {
		warning.AddWarning(ctx, "", strings.Join(strings.Fields(strictErr.Error()), " "))
	}
	return content, nil
}
