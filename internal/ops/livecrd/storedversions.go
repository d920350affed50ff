package livecrd

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/endpoints/discovery"
	"k8s.io/client-go/util/retry"

	"github.com/strata/strata/internal/cluster/crdobjects"
)

const (
	discoveryInterval = 100 * time.Millisecond
	discoveryTimeout  = time.Minute
	// settleTime is how long the cluster's other kube-apiservers get to notice a change to a CRD.
	settleTime = 3 * time.Second
)

// awaitStorageVersion waits until the cluster writes at the CRD's storage version. Just
// after that has changed, a rewrite could still store an object at the old one.
func (r *retirement) awaitStorageVersion(ctx context.Context) error {
	report := r.report
	if !slices.Contains(report.StoredVersions, report.Version) {
		return nil
	}
	// The wait begins now, as the time of the CRD's last change is by another clock than this one.
	settled := time.Now().Add(settleTime)
	wanted := discovery.StorageVersionHash(r.gvk.Group, report.StorageVersion, r.gvk.Kind)
	err := wait.PollUntilContextTimeout(ctx, discoveryInterval, discoveryTimeout, true, func(ctx context.Context) (bool, error) {
		resource, err := r.Discover(ctx, r.crd, crdobjects.ReadVersion(r.crd))
		return resource != nil && resource.StorageVersionHash == wanted && !time.Now().Before(settled), err
	})
	if err != nil {
		return fmt.Errorf("the cluster's discovery does not show that it stores %s at %s (%w): see that the CRD is established, and that no APIService hides it", r.crd.Name, report.StorageVersion, err)
	}
	return nil
}

// removeStoredVersion takes the version out of status.storedVersions, unless the CRD's spec has changed during the run.
func (r *retirement) removeStoredVersion(ctx context.Context) error {
	report := r.report
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		current, err := r.CRDs.Get(ctx, r.crd.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if report.StoredVersions = current.Status.StoredVersions; current.UID != r.crd.UID || current.Generation != r.crd.Generation {
			report.AddInTheWay("the CRD has changed during the run, so objects may have been stored at "+report.Version+" again", "pause whatever applies it")
			return nil
		}
		if !slices.Contains(report.StoredVersions, report.Version) {
			return nil
		}
		remaining, err := json.Marshal(slices.DeleteFunc(slices.Clone(report.StoredVersions), func(version string) bool { return version == report.Version }))
		if err != nil {
			return err
		}
		patch := fmt.Appendf(nil, `{"metadata": {"resourceVersion": %q}, "status": {"storedVersions": %s}}`, current.ResourceVersion, remaining)
		if current, err = r.CRDs.Patch(ctx, r.crd.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: r.fieldManager()}, "status"); err == nil {
			report.StoredVersions = current.Status.StoredVersions
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("taking %s out of the storedVersions of %s: %w", report.Version, r.crd.Name, err)
	}
	return nil
}
