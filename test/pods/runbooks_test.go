//go:build pods

package pods

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
)

const inServer = "kubectl exec -n strata-system deploy/strata -- "

// TestTheStorageRunbooks runs what docs/guides/storage.md says to run in a pod.
func TestTheStorageRunbooks(t *testing.T) {
	u := newUser(t, "strata-system", pools)
	u.apply(image, "--serve-arg=--storage-version=workerpools=v1alpha1")
	u.run("kubectl apply -f artifacts/examples/v1.yaml -f artifacts/examples/v1alpha1.yaml")
	w := u.startWriter()

	uid := u.run("kubectl get workerpool render -o jsonpath={.metadata.uid}")
	u.run(u.quoted("guides/storage.md", inServer+"strata storage snapshot - > new.db && mv new.db backup.db"))
	u.run("kubectl delete workerpool render")
	u.run(u.quoted("guides/storage.md", "kubectl exec -i -n strata-system deploy/strata -- strata storage recover --from - < backup.db"))
	u.wantEqual("the recovered pool's UID", u.run("kubectl get workerpool render -o jsonpath={.metadata.uid}"), uid)
	w.wantUndisturbed("A snapshot and a recovery")

	u.apply(image, "--serve-arg=--storage-version=workerpools=v1")
	u.run(inServer + "strata storage migrate")
	// The pool that was just applied at v1alpha1 counts as a caller of that version.
	u.run(strings.TrimSpace(u.block("guides/storage.md", "Retire a version", 1)) + " --quiet-for 0")
	u.apply(image, "--serve-arg=--storage-version=workerpools=v1 --serve-arg=--runtime-config=workloads.strata.dev/v1alpha1=false")
	u.await(inServer+"strata storage status", "v1alpha1 can be retired")
	w.wantUndisturbed("Retiring a version")
	w.finish()
}

// encryptionSecret writes the Secret of --encryption-secret, with the providers in the order given.
func encryptionSecret(providers ...string) string {
	config := `{"apiVersion": "apiserver.config.k8s.io/v1", "kind": "EncryptionConfiguration", "resources": [{"resources": ["workerpools.workloads.strata.dev"], "providers": [` + strings.Join(providers, ", ") + `]}]}`
	return "kubectl -n $NS create secret generic keys --from-literal='config.yaml=" + config + "' --dry-run=client -o yaml | kubectl apply -f -"
}

func TestSwitchingEncryptionOnAndReadingMetrics(t *testing.T) {
	const plain = `{"identity": {}}`
	key := fmt.Sprintf(`{"secretbox": {"keys": [{"name": "new", "secret": %q}]}}`, base64.StdEncoding.EncodeToString(make([]byte, 32)))
	u := newUser(t, "strata-system", pools)
	u.run("kubectl create namespace $NS && " + encryptionSecret(plain, key))
	u.apply(image, "--encryption-secret keys")
	w := u.startWriter()

	u.run(encryptionSecret(key, plain))
	u.run(u.quoted("guides/storage.md", "kubectl rollout restart -n strata-system deploy/strata"))
	u.awaitRollout()
	u.run(inServer + "strata storage migrate")
	if status := u.run(inServer + "strata storage status"); !strings.Contains(status, "secretbox") || strings.Contains(status, "storage migrate") {
		t.Errorf("want every object encrypted, got:\n%s", status)
	}
	u.refused(u.documented("Upgrade", 0), "--unset=encryption-secret")
	w.wantUndisturbed("Switching encryption on, and an upgrade that forgets it")
	w.finish()

	if metrics := u.run(u.block("guides/monitoring.md", "Reading metrics", 0) + "kill $!"); !strings.Contains(metrics, "apiserver_request_total") {
		t.Errorf("the metrics are:\n%s", metrics)
	}
}

func TestRecoveryFromAScheduledSnapshot(t *testing.T) {
	u := newUser(t, "strata-system", pools)
	u.apply(image, "--snapshot-every 1m")
	objects := u.startWriter().finish()
	u.await(u.documented("Scheduled snapshots", 1)+`strata storage status --snapshot backup.db -o json | tr -d ' \n'`, fmt.Sprintf(`"objects":%d,`, strings.Count(objects, "=")))

	u.run(`kubectl -n $NS delete pvc/data-strata-etcd-{0,1,2} pod/strata-etcd-{0,1,2}`)
	u.await(`kubectl -n $NS logs deploy/strata`, "store-identity")
	u.refused("kubectl get --raw "+pools.path(), "ServiceUnavailable")
	u.run(u.documented("Scheduled snapshots", 0))
	u.awaitRollout()
	u.wantEqual("the recovered objects", u.objects(), objects)
}

// TestARestoreObjectByObject has kubectl do what Velero does: it saves every object that lacks
// the label against that, and creates each again with no UID, owner or status, and with empty volumes.
func TestARestoreObjectByObject(t *testing.T) {
	u := newUser(t, "strata-system", pools)
	u.apply(image, "")
	u.run("kubectl apply -f artifacts/examples/v1.yaml")
	u.run(`kubectl -n $NS get configmaps,secrets -l 'app.kubernetes.io/name=strata,velero.io/exclude-from-backup!=true' -o json > namespace.json
		kubectl -n $NS get configmap strata-store -o json > record.json
		kubectl get workerpools -o json > pools.json`)
	restore := func(file string) {
		u.run(`sed -i '/"resourceVersion":/d' ` + file + ` && kubectl create -f ` + file)
	}
	loseClusterAndRestore := func(files ...string) {
		u.run(u.documented("Uninstall", 0))
		u.awaitUninstalled()
		u.run(u.documented("Uninstall", 1) + "kubectl create namespace $NS")
		for _, file := range files {
			restore(file)
		}
		u.run(u.manifests(image, "") + " | kubectl apply -f -")
	}
	restorePools := func() {
		u.awaitRollout()
		restore("pools.json")
		u.wantEqual("the pools", u.run("kubectl get workerpools -o jsonpath={.items[*].metadata.name}"), "render")
	}

	loseClusterAndRestore("namespace.json")
	restorePools()

	loseClusterAndRestore("namespace.json", "record.json")
	u.await(`kubectl -n $NS logs deploy/strata`, "store-identity")
	u.run(u.documented("Velero", 0))
	restorePools()
}
