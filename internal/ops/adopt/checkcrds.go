package adopt

import (
	"context"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/strata/strata/internal/cluster/oldcrds"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/support/printable"
)

func (m *move) kindOf(c *crd) *kind.Kind {
	for _, k := range m.kinds {
		if k.Plural == c.Spec.Names.Plural {
			return k
		}
	}
	return nil
}

// checkCRDs compares the cluster's CRDs with the kinds, and returns those whose objects can be read.
func (m *move) checkCRDs(all []*crd) (usable []*crd) {
	for _, c := range all {
		k := m.kindOf(c)
		switch {
		case k == nil && m.Undo:
			// No client has reached this CRD since the adoption, so an undo leaves it as it is.
		case k == nil:
			m.problem("the cluster has the CRD %s, which the files lack: add it to --api, as an APIService covers all of a group's resources", c.Name)
		case c.DeletionTimestamp != nil:
			m.problem("the CRD %s is being deleted: let that end first", c.Name)
		case oldcrds.HasRawVersion(c):
			m.problem("a run is changing the CRD %s, or was killed while it did: run '%s' with that run's etcd", c.Name, m.command())
		case len(oldcrds.ServedVersions(c)) == 0:
			m.problem("the CRD %s serves no version: set served: true on one", c.Name)
		case c.Spec.Names.Kind != k.Name || (c.Spec.Scope == apiextensionsv1.ClusterScoped) != k.ClusterScoped:
			m.problem("the CRD %s has another kind or scope in the cluster (%s, %s) than in the files: use the cluster's", c.Name, c.Spec.Names.Kind, c.Spec.Scope)
		case m.checkVersions(c, k):
			usable = append(usable, c)
		}
	}
	return usable
}

// checkVersions reports whether the kind has each version that the CRD serves or stores.
func (m *move) checkVersions(c *crd, k *kind.Kind) bool {
	remedy := "give --api the cluster's CRD, as 'kubectl get crd " + c.Name + " -o yaml' prints it"
	if m.Undo {
		remedy = "apply the files' CRD to the cluster first"
	}
	whole := true
	for _, theirs := range c.Spec.Versions {
		switch {
		case !theirs.Served && !theirs.Storage:
		case k.Version(theirs.Name) == nil:
			m.problem("the CRD %s has the version %s in the cluster, and not in the files: %s", c.Name, theirs.Name, remedy)
			whole = false
		case k.CRD != nil:
			ours := k.CRD.Spec.Versions[slices.IndexFunc(k.CRD.Spec.Versions, func(v crdVersion) bool { return v.Name == theirs.Name })]
			if paths := oldcrds.SchemaDifferences(theirs, ours); len(paths) > 0 {
				m.problem("the schema of %s at %s differs between the cluster and the files, at %s: %s", c.Name, theirs.Name, printable.FirstFew(paths), remedy)
			}
		}
	}
	for _, v := range k.Versions {
		switch {
		case v.Unserved || slices.Contains(oldcrds.ServedVersions(c), v.Name):
		case m.Undo:
			m.note("the CRD %s does not serve %s, so its clients lose that version, and if it lacks it, their managedFields", c.Name, v.Name)
		default:
			m.note("%s has the version %s in the files, which its CRD does not serve", c.Name, v.Name)
		}
	}
	return whole
}

// ownCRDs returns the cluster's CRDs of the catalog's kinds, as they are when they serve.
func (m *move) ownCRDs(ctx context.Context) ([]*crd, error) {
	all, err := m.host.groupCRDs(ctx)
	if err == nil {
		err = m.markServedAfterUndo(ctx, all)
	}
	return slices.DeleteFunc(all, func(c *crd) bool { return m.kindOf(c) == nil || c.DeletionTimestamp != nil }), err
}
