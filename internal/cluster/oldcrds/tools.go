package oldcrds

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/strata/strata/internal/support/printable"
)

const (
	clusterAPIAnnotation = "crd-migration.cluster.x-k8s.io/observed-generation"
	olmAnnotationPrefix  = "operatorframework.io/installed-alongside-"
)

// CheckCanHide refuses a CRD that has the mark of a tool which takes "served: false" to mean that the version is gone.
func CheckCanHide(c *crd) error {
	if len(ServedVersions(c)) == 0 {
		return nil
	}
	refuse := func(harm, remedy, mark string) error {
		return fmt.Errorf("the CRD %s must stop serving, and then %s: %s, and remove the CRD's %s", c.Name, harm, remedy, printable.String(mark))
	}
	if _, ok := c.Annotations[clusterAPIAnnotation]; ok {
		return refuse("Cluster API's CRD migrator would erase the managedFields of every object", "switch the migrator off", "annotation "+clusterAPIAnnotation)
	}
	for name := range c.Annotations {
		if strings.HasPrefix(name, olmAnnotationPrefix) {
			return refuse("the Operator Lifecycle Manager would miss an API that its operator needs", "install the operator without OLM", "annotation "+name)
		}
	}
	for _, owner := range c.OwnerReferences {
		if strings.HasSuffix(schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).Group, ".crossplane.io") {
			return refuse("Crossplane would not start its controller", "run the controller without Crossplane", "owner reference to the "+owner.Kind+" "+owner.Name)
		}
	}
	return nil
}
