//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/strata/strata/test/cluster"
)

// siteFile returns the --api flag for a CRD whose first version is stored.
func siteFile(t *testing.T, group string, versions ...string) string {
	text := fmt.Sprintf("apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: sites.%[1]s}\n"+
		"spec:\n  group: %[1]s\n  scope: Namespaced\n  names: {kind: Site, plural: sites}\n  versions:\n", group)
	for i, version := range versions {
		text += fmt.Sprintf("  - {name: %s, served: true, storage: %t, schema: {openAPIV3Schema: {type: object}}}\n", version, i == 0)
	}
	path := filepath.Join(t.TempDir(), "crd.yaml")
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return "--api=" + path
}

func TestWhatLeavesTheFilesLeavesTheCluster(t *testing.T) {
	c := privateCluster(t)
	k := kubectl{t, c.Kubectl(), ""}
	before := []string{siteFile(t, "a.example.com", "v1", "v1alpha1"), siteFile(t, "b.example.com", "v1")}
	var err error
	c.install, err = c.Install(t.Context(), cluster.InstallOptions{Binary: strata, ManifestArgs: before, Replicated: true})
	check(t, err)
	old, err := c.install.Start(t.Context(), before...)
	check(t, err)
	registered := func() string {
		return k.run("get", "apiservices", "--selector=app.kubernetes.io/name=strata", "--output=jsonpath={.items[*].metadata.name}")
	}
	wantEqual(t, "what is registered at first", registered(), "v1.a.example.com v1.b.example.com v1alpha1.a.example.com")

	after := siteFile(t, "a.example.com", "v1")
	k.apply(printManifests(t, after, "--etcd-servers="+c.install.EtcdURL, "--unset=api=b.example.com"))
	check(t, c.PointAtLoopback(t.Context(), c.install.Namespace, c.install.Name))
	server, err := c.install.Start(t.Context(), after)
	check(t, err)
	c.servers = append(c.servers, server)
	wantEqual(t, "what is registered once the new server is ready", registered(), "v1.a.example.com")
	check(t, old.Stop())
	c.checkNothingForbidden(t)

	eventually(t, func(context.Context) error {
		if names := k.field("clusterrole", "strata-apiservices", "{.rules[*].resourceNames[*]}"); strings.TrimSpace(names) != "v1.a.example.com" {
			return fmt.Errorf("the servers may still delete %s", names)
		}
		return nil
	})
	wantEqual(t, "what is registered in the end", registered(), "v1.a.example.com")
}
