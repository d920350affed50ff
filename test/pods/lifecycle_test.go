//go:build pods

package pods

import (
	"strings"
	"testing"
)

// TestInstallUpgradeAndUninstall is the scenario of CI, with the commands of the docs.
func TestInstallUpgradeAndUninstall(t *testing.T) {
	u := newUser(t, "strata-system", pools)
	u.run(u.documented("Install", 1))
	u.awaitRollout()
	u.wantEqual("the members' nodes", u.run(`kubectl -n $NS get pods -l app.kubernetes.io/component=etcd -o jsonpath='{range .items[*]}{.spec.nodeName}{"\n"}{end}' | sort | xargs`), "node1 node2 node3\n")
	w := u.startWriter()

	u.run(u.documented("Upgrade", 0))
	u.awaitRollout()
	w.wantUndisturbed("The upgrade")
	u.drain(u.nodeOf("strata-etcd-2"))
	w.wantUndisturbed("A drain")
	objects := w.finish()

	u.run(u.documented("Uninstall", 0))
	u.awaitUninstalled()
	u.apply(nextImage, "")
	u.wantEqual("the objects after installing again", u.objects(), objects)
}

// TestTwoInstallations takes the default installation through its life, with a second API beside it.
func TestTwoInstallations(t *testing.T) {
	first, second := newUser(t, "strata-system", pools), newUser(t, "queues", queues)
	first.apply(image, "")
	w := first.startWriter()
	first.apply(nextImage, "")
	w.wantUndisturbed("The upgrade")
	for _, n := range nodes {
		first.drain(n)
		w.wantUndisturbed("Draining " + n.name())
	}

	second.apply(image, queueFiles)
	queueObjects := second.startWriter().finish()
	w.wantUndisturbed("Installing a second API")
	second.run(`kubectl -n default create rolebinding editor --clusterrole=edit --user=editor`)
	second.wantEqual("an editor's rights on pools and on queues",
		second.run(`for kind in workerpools queues; do kubectl auth can-i create $kind --as=editor || true; done`), "yes\nno\n")

	// Deleting all of the manifests, however often, keeps the data too.
	for range 2 {
		second.refused(second.manifests(image, queueFiles)+" | kubectl delete -f -", "it is kept")
		second.awaitUninstalled()
	}
	w.wantUndisturbed("Uninstalling the second API")
	poolObjects := w.finish()
	first.run(first.documented("Uninstall", 0))
	first.awaitUninstalled()

	first.apply(nextImage, "")
	second.apply(image, queueFiles)
	first.wantEqual("the pools after installing again", first.objects(), poolObjects)
	second.wantEqual("the queues after installing again", second.objects(), queueObjects)

	first.run(first.documented("Uninstall", 0))
	first.awaitUninstalled()
	first.run(first.documented("Uninstall", 1))
	first.wantEqual("what is left", first.run(`kubectl get -A -o name -l strata.dev/installation=$NS `+
		`namespaces,pvc,clusterroles,clusterrolebindings,rolebindings,priorityclasses,mutatingwebhookconfigurations,validatingadmissionpolicies,validatingadmissionpolicybindings`), "")
}

// awaitUninstalled waits until the pods and the APIServices are gone, and checks that the volumes are not.
func (u user) awaitUninstalled() {
	u.Helper()
	u.await(`echo "[$(kubectl -n $NS get pods -o name; kubectl get apiservices -o name | grep -F `+u.kind.resource.Group+`)]"`, "[]")
	if claims := u.run(`kubectl -n $NS get pvc --no-headers`); strings.Count(claims, " Bound ") != 4 {
		u.Fatalf("want three members' volumes and that of the snapshots, got:\n%s", claims)
	}
}
