//go:build e2e

package adopt

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/strata/strata/test/cluster"
)

// TestMishaps takes one cluster through what else can go wrong.
func TestMishaps(t *testing.T) {
	t.Parallel()
	c := startScenario(t, arrangement{twoAPIServers: true})
	f := c.fixture
	f.startServers()

	c.mayGo = []string{"huge"}
	f.checkRefusals()
	f.checkStaleRecord()
	f.undoAfterTheCRDsWereHidden()
	f.adoptWithSlowWrites()
	c.wantCaughtUp()
	f.refused(f.commandLine(api, "--etcd-prefix=/elsewhere", "--undo", "--force"), "not the store that the cluster knows")

	t.Log("An undo while the webhook is off goes back to Strata")
	f.kubectl("patch", "widgets.v1alpha1."+group, "shared", "--type=merge", `--patch={"spec": {"legacy": "kept"}}`)
	before := f.snapshot()
	f.webhook.off.Store(true)
	c.excused.Store(true)
	f.refused(f.commandLine("--undo"), "switch its conversion webhook on again", "strata serves the group")
	c.awaitWrites()
	c.excused.Store(false)
	f.wantObjects(before)
	c.wantCaughtUp()

	t.Log("A field that the CRD's storage version lacks survives a round trip")
	f.webhook.off.Store(false)
	f.adopt("--undo")
	f.adoptWithLateWrites()
	// Writing back a hidden field alone raises the generation, so the object is not as before.
	f.wantText(f.kubectl("get", "widgets.v1alpha1."+group, "shared", "--output=jsonpath={.spec.legacy}"), "kept")
	c.wantCaughtUp()

	t.Log("A kube-apiserver that starts after the adoption defines each kind once, with the CRD and without")
	f.webhook.off.Store(true)
	_, fresh, err := f.AddAPIServer(t.Context())
	f.check(err)
	f.awaitPathsInOpenAPI(fresh)
	f.wantKindsInOpenAPI(fresh)
	f.removeCRD("widgets." + group)
	f.wantKindsInOpenAPI(fresh)
	c.wantCaughtUp()
	f.wantDependents(allDependents)
}

// checkStaleRecord says that the group is adopted while the CRDs take writes, as a restored etcd could.
func (f *fixture) checkStaleRecord() {
	const adopted = `{"phase": "adopted"}`
	f.etcdctl("put", "/elsewhere/_strata/"+group+"/adoption/state/record", adopted)
	f.refused(f.commandLine(api, "--etcd-prefix=/elsewhere", "--undo"), "not the store that the cluster knows", "Nothing was changed")
	f.etcdctl("del", "--prefix", "/elsewhere/")

	f.etcdctl("put", f.journal()+"state/record", adopted)
	for _, server := range f.servers {
		f.eventually(func(context.Context) error {
			if !strings.Contains(server.Log(), "its CRDs take writes, so they keep it") {
				return errors.New("a server has not seen the record")
			}
			return nil
		})
	}
	f.refused(f.commandLine(), "its CRDs serve and take writes", f.journal())
	f.refused(f.commandLine("--undo", "--force"), "its CRDs serve and take writes")
	if f.servedByStrata() {
		f.Fatal("the servers took the group from CRDs that take writes")
	}
	f.etcdctl("del", "--prefix", f.journal())
}

// checkRefusals has the real run find each obstacle, and change nothing.
func (f *fixture) checkRefusals() {
	f.refused(f.commandLine(f.editedAPI("    rules:\n    - {from: .spec.size, to: .spec.replicas}\n", "")), ".spec.size at v1alpha1 differs")
	f.refused(f.commandLine(api, "--etcd-prefix=/elsewhere"), "no server of "+group+" is live")
	f.refused(f.commandLine(api, "--etcd-prefix=/registry"), "would share their keys")

	stranger, err := f.User("stranger")
	f.check(err)
	kubeconfig := filepath.Join(f.Dir, "stranger.kubeconfig")
	f.check(cluster.WriteKubeconfig(kubeconfig, stranger))
	f.refused(f.commandLine("--kubeconfig="+kubeconfig), "may not", "validatingadmissionpolicies", "manifests --adopt")

	const migrated = "crd-migration.cluster.x-k8s.io/observed-generation"
	f.kubectl("annotate", "crd", "bins."+group, migrated+"=1")
	f.refused(f.commandLine(), "would erase the managedFields", migrated)
	f.kubectl("annotate", "crd", "bins."+group, migrated+"-")

	f.apply(widget("v1", "name: huge", "colour: "+strings.Repeat("x", 1<<20)), "--server-side")
	key := f.install.EtcdPrefix + "/" + group + "/bins/stray"
	f.etcdctl("put", key, `{"kind":"Bin","apiVersion":"`+group+`/v1","metadata":{"name":"stray"}}`)
	f.kubectl("delete", "service", f.install.Name, "--namespace="+f.install.Namespace)
	f.eventually(func(ctx context.Context) error {
		if _, err := f.Kubectl().Run(ctx, "get", "--raw=/apis/strata-adoption."+group+"/v1"); err == nil {
			return errors.New("the host still reaches the servers")
		}
		return nil
	})
	f.refused(f.commandLine(), "default/huge cannot be adopted", "1 MiB", "already holds 1 object of bins", "not reachable from the cluster", "Nothing was changed")
	if f.servedByStrata() || strings.Contains(f.kubectl("get", "validatingadmissionpolicies", "--output=name"), "strata-adopt."+group) {
		f.Fatal("a run that was refused has changed the cluster")
	}

	f.kubectl("delete", "widget", "huge")
	f.etcdctl("del", key)
	f.kubectl("create", "service", "externalname", f.install.Name, "--namespace="+f.install.Namespace, "--external-name=localhost")
	f.check(f.servers[0].WaitReady(f.Context()))
}

// undoAfterTheCRDsWereHidden goes back from a run that was killed between hiding the CRDs and opening Strata.
func (f *fixture) undoAfterTheCRDsWereHidden() {
	definitions := f.definitions()
	command := f.startUntil(moment{line: "Ending the watches"})
	f.eventually(func(context.Context) error {
		if strings.Count(f.servedVersions(), "zz-strata-raw") < 2 {
			return errors.New("the CRDs lack the raw version")
		}
		return nil
	})
	command.Kill()
	_, err := f.Kubectl().WithStdin(f.crds).Run(f.Context(), "apply", "--filename=-")
	f.wantText(fmt.Sprint(err), "is moving between its CRDs and strata")
	for _, version := range [][2]string{{"bins", "0"}, {"widgets", "0"}, {"widgets", "1"}} {
		f.kubectl("patch", "crd", version[0]+"."+group, "--field-manager=strata-adopt", "--type=json",
			`--patch=[{"op": "replace", "path": "/spec/versions/`+version[1]+`/served", "value": false}]`)
	}
	f.adopt("--undo")
	f.wantDefinitions(definitions)
}

// adoptWithSlowWrites holds a write in each kube-apiserver's admission from before the
// pause: the first until the APIServices have changed sides, the second until Strata takes writes.
func (f *fixture) adoptWithSlowWrites() {
	f.apply(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: slow}, webhooks: [{
		name: slow.example.com, admissionReviewVersions: [v1], sideEffects: None, timeoutSeconds: 30, objectSelector: {matchLabels: {slow: write}},
		rules: [{apiGroups: [` + group + `], apiVersions: [v1], resources: [widgets], operations: [UPDATE]}], clientConfig: ` + f.webhook.clientConfig("/hold") + `}]}`)
	written := make(chan error, 2)
	var writes []func(dryRun ...string) error
	for i, name := range []string{"child", "doomed"} {
		write := func(dryRun ...string) error {
			_, err := widgetsAt(f.apiServers[i], "v1").Patch(f.Context(), name, types.MergePatchType, []byte(`{"metadata": {"labels": {"slow": "write"}}}`), metav1.PatchOptions{DryRun: dryRun})
			return err
		}
		f.eventually(func(context.Context) error {
			if err := write(metav1.DryRunAll); !strings.Contains(fmt.Sprint(err), "the holding webhook is on") {
				return fmt.Errorf("a dry run gives %v", err)
			}
			return nil
		})
		writes = append(writes, write)
	}

	// The cluster holds no write for more than 30 s, so they begin once the command's first checks are over.
	command := f.startUntil(moment{line: "Comparing bins"}, "--settle-time=2s")
	f.check(command.Signal(syscall.SIGSTOP))
	var releases []chan struct{}
	for _, write := range writes {
		go func() { written <- write() }()
		releases = append(releases, <-f.webhook.held)
	}
	f.check(command.Signal(syscall.SIGCONT))
	awaitLine := func(line string) {
		f.check(command.WaitFor(f.Context(), func(context.Context) error {
			if !strings.Contains(command.Log(), line) {
				return fmt.Errorf("the command does not say %q", line)
			}
			return nil
		}))
	}
	awaitLine("Ending the watches")
	close(releases[0])
	f.check(<-written)
	awaitLine("that an admission webhook still holds")
	close(releases[1])
	f.check(<-written)
	<-command.Exited()
	if err := command.Stop(); err != nil {
		f.Fatalf("%v\n%s", err, command.Log())
	}
	f.kubectl("delete", "validatingwebhookconfiguration", "slow")
	if got := f.kubectl("get", "widgets", "--selector=slow", "--output=jsonpath={.items[*].metadata.name}"); got != "child doomed" || !f.servedByStrata() {
		f.Fatalf("a slow write is lost: %q have its label", got)
	}
}

// adoptWithLateWrites changes the CRD's objects after the command has stopped
// watching them, as a kube-apiserver that lags could. It then takes those changes back.
func (f *fixture) adoptWithLateWrites() {
	bin := func(version, name string, slots int) string {
		return fmt.Sprintf(`{"apiVersion": "%s/%s", "kind": "Bin", "metadata": {"name": %q}, "spec": {"slots": %d}}`, group, version, name, slots)
	}
	f.apply(bin("v1", "changed", 1) + bin("v1", "deleted", 1))
	command := f.startUntil(moment{line: "Ending the watches"})
	raw := dynamic.NewForConfigOrDie(f.Config).Resource(schema.GroupVersionResource{Group: group, Version: "zz-strata-raw", Resource: "bins"})
	f.eventually(func(ctx context.Context) error {
		_, err := raw.Get(ctx, "changed", metav1.GetOptions{})
		return err
	})
	command.Kill()

	_, err := raw.Patch(f.Context(), "changed", types.MergePatchType, []byte(`{"spec": {"slots": 2}}`), metav1.PatchOptions{})
	f.check(err)
	f.check(raw.Delete(f.Context(), "deleted", metav1.DeleteOptions{}))
	_, err = f.Kubectl().WithStdin(bin("zz-strata-raw", "created", 3)).Run(f.Context(), "create", "--raw=/apis/"+group+"/zz-strata-raw/bins", "--filename=-")
	f.check(err)
	f.adopt()
	if got := f.kubectl("get", "bins", "--output=jsonpath={range .items[*]}{.metadata.name}={.spec.slots} {end}"); got != "changed=2 created=3 spare=4 " {
		f.Fatalf("after the late writes, Strata has %s", got)
	}
	f.kubectl("delete", "bins", "changed", "created")
}
