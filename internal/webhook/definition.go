package webhook

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/structural"
	"github.com/strata/strata/internal/write"
)

// resource is one CRD of the webhook's files.
type resource struct {
	files   *kind.Kind
	name    string
	liveCRD func(name string) *apiextensionsv1.CustomResourceDefinition
	latest  atomic.Pointer[compiled]
}

// compiled is the definition for one state of the cluster's CRD.
type compiled struct {
	live       *apiextensionsv1.CustomResourceDefinition
	definition func() (*definition, error)
}

// definition is a kind as it must be beside the CRD that the cluster has now.
type definition struct {
	*kind.Kind
	model  *structural.Model
	writer *write.Writer
	// live is nil if the cluster's CRD is not known.
	live *apiextensionsv1.CustomResourceDefinition
	// storage is the cluster's storage version, which the files may lack.
	storage string
}

func (r *resource) definition() (*definition, error) {
	var live *apiextensionsv1.CustomResourceDefinition
	if r.liveCRD != nil {
		live = r.liveCRD(r.name)
	}
	latest := r.latest.Load()
	if latest == nil || latest.live != live {
		latest = &compiled{live: live, definition: sync.OnceValues(func() (*definition, error) { return newDefinition(r.files, live) })}
		r.latest.Store(latest)
	}
	return latest.definition()
}

func newDefinition(files *kind.Kind, live *apiextensionsv1.CustomResourceDefinition) (d *definition, err error) {
	d = &definition{Kind: files, live: live, storage: files.StorageVersion}
	if live != nil {
		if d.Kind, err = structural.Of(files).Under(live); err != nil {
			return nil, fmt.Errorf("the webhook's rules do not fit the cluster's CRD %s, so converting could lose fields; give both the same files: %w", live.Name, err)
		}
		for _, v := range live.Spec.Versions {
			if v.Storage {
				d.storage = v.Name
			}
		}
	}
	d.model = structural.Of(d.Kind)
	d.writer, err = write.NewWriter(d.Kind, d.StorageVersion, d.serves)
	return d, err
}

func (d *definition) serves(version string) bool { return !d.Version(version).Unserved }

// storesNothingAt reports whether the cluster is known to have no object stored at a version.
func (d *definition) storesNothingAt(version string) bool {
	return d.live != nil && !slices.Contains(d.live.Status.StoredVersions, version)
}

// checkVersion refuses a version that only the cluster's CRD has. No rule says what its fields mean.
func (d *definition) checkVersion(version string) error {
	if d.Version(version) == nil {
		return fmt.Errorf("the webhook's files have no version %.40q of %s: give the webhook the newer files, and until then use %s", version, d.GroupResource(), d.recommend(d.VersionNames()...))
	}
	return nil
}

// checkConversion refuses a write that kube-apiserver would convert by pruning.
func (d *definition) checkConversion(version string) error {
	if d.live == nil || d.live.Spec.Conversion != nil && d.live.Spec.Conversion.Strategy == apiextensionsv1.WebhookConverter {
		return nil
	}
	if version == d.storage && !slices.ContainsFunc(d.live.Status.StoredVersions, func(stored string) bool { return stored != version }) {
		return nil
	}
	return fmt.Errorf("the CRD %s has no conversion webhook yet, so this write at %s could lose fields: try again once its spec.conversion is set", d.live.Name, version)
}

// recommend words a choice of versions for a client.
func (d *definition) recommend(versions ...string) string {
	return kind.Change{Served: d.serves}.Recommend(versions)
}

// otherVersions returns all but one.
func (d *definition) otherVersions(version string) []string {
	return slices.DeleteFunc(d.VersionNames(), func(name string) bool { return name == version })
}
