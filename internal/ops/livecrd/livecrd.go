// Package livecrd holds the crd commands, which count a cluster's custom resources
// and retire a version of their CRD. They need only the Kubernetes API.
package livecrd

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubeversion "k8s.io/apimachinery/pkg/version"

	"github.com/strata/strata/internal/cluster/crdobjects"
	"github.com/strata/strata/internal/cluster/oldcrds"
	"github.com/strata/strata/internal/support/printable"
)

// Cluster is what both commands work on.
type Cluster struct {
	*crdobjects.Client
	// Program is the name of the binary.
	Program string
	// Progress is told how far a step has come.
	Progress func(step string, done, total int)
}

// Find returns the CRD of a name. The group may be left out if only one CRD has that plural.
func (c Cluster) Find(ctx context.Context, name string) (*crdobjects.CRD, error) {
	if !strings.Contains(name, ".") {
		names, err := c.CRDNames(ctx)
		if err != nil {
			return nil, err
		}
		switch names = slices.DeleteFunc(names, func(full string) bool { return !strings.HasPrefix(full, name+".") }); len(names) {
		case 0:
			return nil, c.noSuchCRD(name)
		case 1:
			name = names[0]
		default:
			return nil, fmt.Errorf("%q is ambiguous: use one of %s", name, strings.Join(names, ", "))
		}
	}
	crd, err := c.CRDs.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, c.noSuchCRD(name)
	} else if err != nil {
		return nil, fmt.Errorf("reading the CRD %s: %w", printable.String(name), err)
	}
	return crd, nil
}

func (c Cluster) noSuchCRD(name string) error {
	return fmt.Errorf("the cluster at %s has no CRD %q: give a name that 'kubectl get crds' lists", c.Config.Host, name)
}

// Versions returns the names of a CRD's versions, newest first.
func Versions(crd *crdobjects.CRD) (names []string) {
	for _, v := range crd.Spec.Versions {
		names = append(names, v.Name)
	}
	slices.SortFunc(names, func(a, b string) int { return kubeversion.CompareKubeAwareVersionStrings(b, a) })
	return names
}

func hasWebhook(crd *crdobjects.CRD) bool {
	return crd.Spec.Conversion != nil && crd.Spec.Conversion.Strategy == apiextensionsv1.WebhookConverter
}

// checkReachable says why a CRD's objects cannot be reached as usual, and what to do about it. Both are empty if they can.
func (c Cluster) checkReachable(crd *crdobjects.CRD) (what, remedy string) {
	switch {
	case crd.DeletionTimestamp != nil:
		return "the CRD is being deleted", "let that end"
	case oldcrds.HasRawVersion(crd):
		return "an adoption is changing the CRD, or was killed while it did", fmt.Sprintf("run '%s adopt %s' to its end", c.Program, crd.Spec.Group)
	case len(oldcrds.ServedVersions(crd)) == 0:
		return "the CRD serves no version", fmt.Sprintf("set served: true on one, or if its group has been adopted, use '%s storage'", c.Program)
	}
	return "", ""
}
