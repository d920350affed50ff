//go:build pods

package pods

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/strata/strata/test/cluster"
)

func TestUpgradeFromTheLastRelease(t *testing.T) {
	const oldImage = "localhost/strata:released"
	u := user{T: t}
	old, err := cluster.Tool("strata-" + *lastRelease)
	u.check(err)
	// An image's program has the name of the file that was packed.
	named := filepath.Join(t.TempDir(), "strata")
	u.check(os.Symlink(old, named))
	tarball, err := packImage(t.Context(), named, oldImage)
	u.check(err)
	u.check(loadImage(t.Context(), tarball, oldImage))

	for _, members := range []string{"1", "3"} {
		t.Run("members="+members, func(t *testing.T) {
			u := newUser(t, "strata-system", pools)
			u.run(old + " manifests --image " + oldImage + " --etcd-replicas " + members + " | kubectl apply -f -")
			u.awaitRollout()
			w := u.startWriter()
			u.run(u.documented("Upgrade", 0))
			u.awaitRollout()
			// The members of that release stop without regard for their clients, so only the outcome is checked.
			w.report("The upgrade")
			u.wantEqual("the ready members", u.run(`kubectl -n $NS get statefulset strata-etcd -o jsonpath={.status.readyReplicas}`), "3")
			u.run(`kubectl -n $NS delete pod strata-etcd-0`)
			u.awaitRollout()
			w.wantUndisturbed("Replacing the first member")
			w.finish()
		})
	}
}

func TestAnUpgradeWaitsForAMemberThatIsAway(t *testing.T) {
	u := newUser(t, "strata-system", pools)
	u.apply(image, "")
	w := u.startWriter()
	// The member's volume is on that node, so its next pod stays pending.
	away := u.nodeOf("strata-etcd-0").name()
	u.run("kubectl cordon " + away + " && kubectl -n $NS delete pod strata-etcd-0")

	u.run(u.documented("Upgrade", 0))
	u.await("kubectl -n $NS logs strata-etcd-2", "the quorum needs this one")
	u.run("kubectl -n $NS rollout status deploy/strata --timeout=6m")
	u.wantEqual("the images of the two members that run", u.run(`kubectl -n $NS get pods strata-etcd-1 strata-etcd-2 -o jsonpath='{..spec.containers[0].image}'`), image+" "+image)
	w.wantUndisturbed("The upgrade without a member")

	u.run("kubectl uncordon " + away)
	u.awaitRollout()
	w.wantUndisturbed("The rest of the upgrade")
	w.finish()
}

func TestATrialOnOneNodeGrowsToThreeMembers(t *testing.T) {
	u := newUser(t, "strata-system", pools)
	u.run("kubectl cordon node2 node3")
	u.apply(image, "--etcd-replicas 1 --data-quota 4Gi")
	w := u.startWriter()
	u.run(u.documented("Upgrade", 0))
	u.awaitRollout()
	w.wantUndisturbed("Going to three members")
	for _, member := range []string{"0", "1", "2"} {
		u.await("kubectl -n $NS logs strata-etcd-"+member, `quota="4Gi"`)
	}

	u.refused(u.manifests(nextImage, "--etcd-replicas 1")+" | kubectl apply -f -", "cannot go back to one")
	u.awaitRollout()
	w.wantUndisturbed("The refused upgrade")
	w.finish()
}

func TestAKilledNode(t *testing.T) {
	u := newUser(t, "strata-system", pools)
	u.apply(image, "")
	w := u.startWriter()
	// The first member made the database, and so leads.
	lost := u.nodeOf("strata-etcd-0")
	u.check(lost.cutPower(t.Context()))
	u.await("kubectl get node "+lost.name(), "NotReady")
	w.report("Losing a node")
	w.wantUndisturbed("Running without the node")

	u.check(lost.boot(t.Context()))
	u.check(lost.process.WaitFor(t.Context(), lost.ready))
	u.awaitRollout()
	w.report("The node's return")

	u.run(u.quoted("guides/cluster.md", "kubectl -n strata-system delete pvc/data-strata-etcd-1 pod/strata-etcd-1"))
	u.awaitRollout()
	w.wantUndisturbed("Replacing a volume")
	w.finish()
}
