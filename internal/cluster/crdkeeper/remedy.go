package crdkeeper

import (
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/strata/strata/internal/kind"
)

// WithRemedy adds the way out to an error about the webhook's rights.
func WithRemedy(catalog *kind.Catalog, err error) error {
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("%w: apply what '%s manifests --webhook' prints for the same --api", err, catalog.Name)
	}
	return err
}
