// Package oldcrds keeps the CRDs of an adopted group from serving, and judges changes to them.
//
// An APIService alone does not hide a CRD: a kube-apiserver that is starting serves its
// CRDs before it routes to any APIService. At a version with "served: false" it answers
// 503 in that moment.
package oldcrds

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apiextensions "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
)

// RawVersion is added to a CRD while the adopt command works on its objects. No
// APIService covers it, and its name makes it the last that a client would choose.
const RawVersion = "zz-strata-raw"

type (
	crd        = apiextensionsv1.CustomResourceDefinition
	crdVersion = apiextensionsv1.CustomResourceDefinitionVersion
)

// FieldManager names a program's own changes to a CRD, which its admission rules let through.
func FieldManager(program string) string { return program + "-adopt" }

// ServedVersions returns those at which clients reach a CRD.
func ServedVersions(c *crd) (names []string) {
	for _, v := range c.Spec.Versions {
		if v.Served && v.Name != RawVersion {
			names = append(names, v.Name)
		}
	}
	return names
}

// HasRawVersion reports whether the adopt command is working on a CRD, or was killed while it did.
func HasRawVersion(c *crd) bool {
	return slices.ContainsFunc(c.Spec.Versions, func(v crdVersion) bool { return v.Name == RawVersion })
}

// PatchOp is one operation of a JSON patch.
type PatchOp struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

// Set returns the operation that adds a field, or replaces it.
func Set(path string, value any) PatchOp { return PatchOp{"add", path, value} }

// Client changes a cluster's CRDs on behalf of a program.
type Client struct {
	apiextensions.CustomResourceDefinitionInterface
	Program string
}

// Try makes a dry run of a patch.
func (c Client) Try(ctx context.Context, name string, ops ...PatchOp) error {
	return c.patch(ctx, name, []string{metav1.DryRunAll}, ops)
}

func (c Client) patch(ctx context.Context, name string, dryRun []string, ops []PatchOp) error {
	body, err := json.Marshal(ops)
	if err == nil {
		_, err = c.Patch(ctx, name, types.JSONPatchType, body, metav1.PatchOptions{FieldManager: FieldManager(c.Program), DryRun: dryRun})
	}
	return err
}

// Edit patches a CRD unless it changes meanwhile, and then decides again. One that does not exist is no error.
func (c Client) Edit(ctx context.Context, name string, edit func(*crd) ([]PatchOp, error)) error {
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		current, err := c.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		ops, err := edit(current)
		if err != nil || len(ops) == 0 {
			return err
		}
		return c.patch(ctx, name, nil, append(ops, Set("/metadata/resourceVersion", current.ResourceVersion)))
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("changing the CRD %s: %w", name, err)
	}
	return nil
}

// Serve makes a CRD serve the versions that choose returns, and no others but the raw one.
// choose runs after the CRD is read, so a choice that a later change has overtaken is made again.
func (c Client) Serve(ctx context.Context, name string, choose func(*crd) ([]string, error)) error {
	ownsVersions := false
	err := c.Edit(ctx, name, func(current *crd) ([]PatchOp, error) {
		versions, err := choose(current)
		ops := serve(current, versions)
		ownsVersions = len(ops) > 0 || slices.ContainsFunc(current.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == FieldManager(c.Program) })
		return ops, err
	})
	if err != nil || !ownsVersions {
		return err
	}
	return c.Edit(ctx, name, func(current *crd) ([]PatchOp, error) { return disownVersions(current), nil })
}

func serve(c *crd, versions []string) (ops []PatchOp) {
	for i, v := range c.Spec.Versions {
		if wanted := slices.Contains(versions, v.Name); v.Name != RawVersion && v.Served != wanted {
			ops = append(ops, Set(fmt.Sprintf("/spec/versions/%d/served", i), wanted))
		}
	}
	return ops
}
