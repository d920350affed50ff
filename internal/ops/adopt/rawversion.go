package adopt

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/strata/strata/internal/cluster/oldcrds"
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

// tryAddingVersion makes a dry run of that change.
func (h *host) tryAddingVersion(ctx context.Context, name, version string) error {
	return h.crds.Try(ctx, name, oldcrds.Set("/spec/versions/-", schemaless(version, true, false)), oldcrds.Set("/spec/conversion", noConversion))
}

// openRawVersions adds the raw version to each CRD. Like any change to a CRD, that
// also ends the watches on it, once the requests in flight are over.
//
// For writing, the other versions lose their schemas too. The cluster would else
// judge each field manager's fields by them, unconverted, and give up on managedFields.
func (m *move) openRawVersions(ctx context.Context, crds []*crd, forWriting bool) error {
	for _, c := range crds {
		err := m.host.crds.Edit(ctx, c.Name, func(current *crd) ([]oldcrds.PatchOp, error) {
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
			versions = append(versions, schemaless(oldcrds.RawVersion, true, false))
			return []oldcrds.PatchOp{oldcrds.Set("/spec/versions", versions), oldcrds.Set("/spec/conversion", noConversion)}, m.lock.SaveCRD(ctx, c.Name, saved)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// awaitRawVersions waits until this kube-apiserver serves the raw version of each CRD, or of none.
func (m *move) awaitRawVersions(ctx context.Context, crds []*crd, open bool) error {
	return await(ctx, stepTimeout, func(ctx context.Context) error {
		for _, c := range crds {
			if resource, err := m.host.Discover(ctx, c, oldcrds.RawVersion); err != nil {
				return err
			} else if (resource != nil) != open {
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
	value, err := m.lock.SavedCRD(ctx, name)
	if err != nil || value == nil {
		return err
	}
	// If this run has lost the lock, another run may have saved the CRD, and still need its raw version.
	if err := m.lock.Check(ctx); err != nil {
		return err
	}
	var saved savedCRD
	if err := json.Unmarshal(value, &saved); err != nil {
		return fmt.Errorf("the saved form of the CRD %s cannot be read: %w", name, err)
	}
	wasOpen := false
	err = m.host.crds.Edit(ctx, name, func(current *crd) (ops []oldcrds.PatchOp, _ error) {
		// Without the raw version, somebody has applied the CRD since, and theirs stands.
		if wasOpen = oldcrds.HasRawVersion(current); wasOpen {
			// The group may have changed sides since the versions were saved.
			for i, v := range saved.Versions {
				saved.Versions[i].Served = slices.Contains(oldcrds.ServedVersions(current), v.Name)
			}
			ops = append(ops, oldcrds.Set("/spec/versions", saved.Versions))
		}
		if current.Spec.Conversion.Strategy == apiextensionsv1.NoneConverter && saved.Conversion.Strategy != apiextensionsv1.NoneConverter {
			ops = append(ops, oldcrds.Set("/spec/conversion", saved.Conversion))
		}
		return ops, nil
	})
	if err == nil && wasOpen && len(saved.ManagedFields) > 0 {
		// Else this command would own those fields, and the next server-side apply would conflict.
		err = m.host.crds.Edit(ctx, name, func(current *crd) ([]oldcrds.PatchOp, error) {
			owners := saved.ManagedFields
			if len(oldcrds.ServedVersions(current)) == 0 {
				owners = oldcrds.WithoutOwnersOfVersions(owners)
			}
			return []oldcrds.PatchOp{oldcrds.Set("/metadata/managedFields", owners)}, nil
		})
	}
	if err != nil {
		return err
	}
	return m.lock.SaveCRD(ctx, name, nil)
}
