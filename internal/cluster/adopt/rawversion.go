package adopt

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/strata/strata/internal/cluster/aggregation"
)

// Once the APIServices lead to Strata, no request reaches the CRDs. To read and
// write their objects, a run adds a version that no APIService covers. It has no
// schema and no conversion, so it shows each object as it is stored.

type crdVersion = apiextensionsv1.CustomResourceDefinitionVersion

// savedCRD is what opening the raw version changes.
type savedCRD struct {
	Versions      []crdVersion                              `json:"versions"`
	Conversion    *apiextensionsv1.CustomResourceConversion `json:"conversion"`
	ManagedFields []metav1.ManagedFieldsEntry               `json:"managedFields"`
}

var noConversion = &apiextensionsv1.CustomResourceConversion{Strategy: apiextensionsv1.NoneConverter}

func schemaless(name string, served, storage bool) crdVersion {
	return crdVersion{
		Name: name, Served: served, Storage: storage,
		Schema:       &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}},
		Subresources: &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}},
	}
}

func hasRawVersion(c *crd) bool {
	return slices.ContainsFunc(c.Spec.Versions, func(v crdVersion) bool { return v.Name == aggregation.RawVersion })
}

// patchOp is one operation of a JSON patch.
type patchOp struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

func (h *host) patchCRD(ctx context.Context, name string, options metav1.PatchOptions, ops ...patchOp) error {
	body, err := json.Marshal(ops)
	if err == nil {
		_, err = h.crds.Patch(ctx, name, types.JSONPatchType, body, options)
	}
	return err
}

// tryAddingVersion makes a dry run of that change.
func (h *host) tryAddingVersion(ctx context.Context, name, version string) error {
	return h.patchCRD(ctx, name, metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}},
		patchOp{"add", "/spec/versions/-", schemaless(version, true, false)}, patchOp{"add", "/spec/conversion", noConversion})
}

// editCRD patches a CRD unless it changes meanwhile, and then decides again.
func (h *host) editCRD(ctx context.Context, name string, edit func(*crd) ([]patchOp, error)) error {
	err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		current, err := h.crds.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		ops, err := edit(current)
		if err != nil || len(ops) == 0 {
			return err
		}
		return h.patchCRD(ctx, name, metav1.PatchOptions{}, append(ops, patchOp{"replace", "/metadata/resourceVersion", current.ResourceVersion})...)
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("changing the CRD %s: %w", name, err)
	}
	return nil
}

// openRawVersions adds the raw version to each CRD. Like any change to a CRD, that
// also ends the watches on it, once the requests in flight are over.
//
// For writing, the other versions lose their schemas too. The cluster would else
// judge each field manager's fields by them, unconverted, and give up on managedFields.
func (m *move) openRawVersions(ctx context.Context, crds []*crd, forWriting bool) error {
	for _, c := range crds {
		err := m.host.editCRD(ctx, c.Name, func(current *crd) ([]patchOp, error) {
			saved, err := json.Marshal(savedCRD{current.Spec.Versions, current.Spec.Conversion, current.ManagedFields})
			if err != nil {
				return nil, err
			}
			versions := current.Spec.Versions
			for i, v := range versions {
				if forWriting {
					versions[i] = schemaless(v.Name, v.Served, v.Storage)
				}
			}
			versions = append(versions, schemaless(aggregation.RawVersion, true, false))
			return []patchOp{{"add", "/spec/versions", versions}, {"add", "/spec/conversion", noConversion}}, m.turn.SaveCRD(ctx, c.Name, saved)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// awaitRawVersions waits until this kube-apiserver serves the raw version of each CRD, or of none.
func (m *move) awaitRawVersions(ctx context.Context, crds []*crd, open bool) error {
	return await(ctx, patience, func(ctx context.Context) error {
		var listed metav1.APIResourceList
		gv := schema.GroupVersion{Group: m.Group, Version: aggregation.RawVersion}
		body, err := send(ctx, m.host.rest.Get().AbsPath("apis", gv.Group, gv.Version))
		if err == nil {
			err = json.Unmarshal(body, &listed)
		}
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
		for _, c := range crds {
			if slices.ContainsFunc(listed.APIResources, func(r metav1.APIResource) bool { return r.Name == c.Spec.Names.Plural }) != open {
				return fmt.Errorf("a change to the CRD %s has not taken effect: pause whatever applies it", c.Name)
			}
		}
		return nil
	})
}

// closeRawVersions puts back what this run, or one that was killed, has changed in the CRDs.
func (m *move) closeRawVersions(ctx context.Context) error {
	var errs []error
	for _, k := range m.kinds {
		errs = append(errs, m.closeRawVersion(ctx, k.GroupResource().String()))
	}
	return errors.Join(errs...)
}

func (m *move) closeRawVersion(ctx context.Context, name string) error {
	value, err := m.turn.SavedCRD(ctx, name)
	if err != nil || value == nil {
		return err
	}
	// It may be the run that has taken over which saved it.
	if err := m.turn.Check(ctx); err != nil {
		return err
	}
	var saved savedCRD
	if err := json.Unmarshal(value, &saved); err != nil {
		return fmt.Errorf("the saved form of the CRD %s cannot be read: %w", name, err)
	}
	wasOpen := false
	err = m.host.editCRD(ctx, name, func(current *crd) (ops []patchOp, _ error) {
		// Without the raw version, somebody has applied the CRD since, and theirs stands.
		if wasOpen = hasRawVersion(current); wasOpen {
			ops = append(ops, patchOp{"add", "/spec/versions", saved.Versions})
		}
		if current.Spec.Conversion.Strategy == apiextensionsv1.NoneConverter && saved.Conversion.Strategy != apiextensionsv1.NoneConverter {
			ops = append(ops, patchOp{"add", "/spec/conversion", saved.Conversion})
		}
		return ops, nil
	})
	if err == nil && wasOpen && len(saved.ManagedFields) > 0 {
		// Else this command would own those fields, and the next server-side apply would conflict.
		err = m.host.editCRD(ctx, name, func(*crd) ([]patchOp, error) {
			return []patchOp{{"add", "/metadata/managedFields", saved.ManagedFields}}, nil
		})
	}
	if err != nil {
		return err
	}
	return m.turn.SaveCRD(ctx, name, nil)
}
