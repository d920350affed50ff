//go:build e2e

package adopt

import (
	"context"
	"flag"
	"fmt"
	"strings"
	"testing"

	"github.com/strata/strata/test/cluster"
)

var lastRelease = flag.String("last-release", "35ecefe", "The commit whose binary, strata-COMMIT among the tools, adopts a group before an upgrade.")

// TestMishapAdoptedByTheLastRelease upgrades an installation whose CRDs were left serving.
func TestMishapAdoptedByTheLastRelease(t *testing.T) {
	t.Parallel()
	released, err := cluster.Tool("strata-" + *lastRelease)
	if err != nil {
		t.Fatal(err)
	}
	f := newFixture(t, arrangement{ownEtcd: true})
	f.seed()
	// No writer runs, as the restart could leave it in doubt about its last write.
	c := &clients{fixture: f}
	c.startWatchers()
	f.startServersOf(released)
	_, err = cluster.Run(t.Context(), "", released, f.commandLine()...)
	f.check(err)
	before, definitions := f.snapshot(), f.definitions()

	f.applyManifests()
	f.stopServers()
	f.install.Binary = strata
	const migrated = "crd-migration.cluster.x-k8s.io/observed-generation"
	f.kubectl("annotate", "crd", "widgets."+group, migrated+"=1")
	f.launchServers(1, api)
	f.wantText(f.servers[0].Log(), "would erase the managedFields")
	f.wantDefinitions(definitions)
	f.kubectl("annotate", "crd", "widgets."+group, migrated+"-")
	f.launchServers(1, api)
	f.eventually(func(context.Context) error {
		if served := f.servedVersions(); served != "" {
			return fmt.Errorf("the CRDs serve %s", served)
		}
		return nil
	})
	f.wantDefinitions(hidden(definitions))
	f.checkOldCRDsAreHarmless()
	f.wantObjects(before)
	f.checkRestartShowsNoOldObject()
	f.kubectl("delete", "widget", "fresh")
	before = f.snapshot()

	f.applyManifests("--adopt")
	f.adopt("--undo")
	f.wantDefinitions(definitions)
	f.wantObjects(before)
	f.wantDependents(allDependents)
}

// TestMishapUninstalled applies the CRDs when nothing is left of Strata but the adoption's policy.
func TestMishapUninstalled(t *testing.T) {
	t.Parallel()
	f := newFixture(t, arrangement{noControllers: true})
	f.seed()
	f.startServers()
	f.adopt()
	f.stopServers()
	for name := range strings.FieldsSeq(f.kubectl("get", "apiservices,mutatingwebhookconfigurations,validatingadmissionpolicybindings", "--selector=app.kubernetes.io/name=strata", "--output=name")) {
		if !strings.HasSuffix(name, "/strata-adopt."+group) {
			f.kubectl("delete", name)
		}
	}
	_, err := f.Kubectl().WithStdin(f.crds).Run(t.Context(), "apply", "--filename=-")
	f.wantText(fmt.Sprint(err), "strata has adopted "+group)
	f.wantHiddenCRDs()
}

// applyManifests applies those of this build.
func (f *fixture) applyManifests(args ...string) {
	manifests, err := cluster.Run(f.Context(), "", strata, append([]string{"manifests", "--image=unused", "--etcd-servers=" + f.etcd.URL, api}, args...)...)
	f.check(err)
	f.apply(manifests)
	f.check(f.PointAtLoopback(f.Context(), f.install.Namespace, f.install.Name))
}
