//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"
)

func TestACRDThatAnAPIServiceWouldHideIsRefused(t *testing.T) {
	_, k := inSharedCluster(t)
	create := func(ctx context.Context, crdGroup, version string) error {
		manifest := fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: gadgets.%[1]s}, spec: {group: %[1]s, scope: Namespaced,
			names: {kind: Gadget, plural: gadgets}, versions: [{name: %[2]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`, crdGroup, version)
		_, err := k.WithStdin(manifest).Run(ctx, "create", "--dry-run=server", "--filename=-")
		return err
	}
	for _, version := range []string{"v1", "v1alpha1"} {
		eventually(t, func(ctx context.Context) error {
			if err := create(ctx, group, version); !strings.Contains(fmt.Sprint(err), "strata serves all of "+group+"/"+version+" through an APIService") {
				return fmt.Errorf("at %s, creating it gives %v", version, err)
			}
			return nil
		})
	}
	check(t, create(t.Context(), group, "v9"))
	check(t, create(t.Context(), "gadgets.example.com", "v1"))
}
