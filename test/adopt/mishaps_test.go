//go:build e2e

package adopt

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/strata/strata/test/cluster"
)

// TestMishaps takes one cluster through what else can go wrong, and ends without the CRDs.
func TestMishaps(t *testing.T) {
	f := newFixture(t, arrangement{})
	f.seed()
	c := f.startClients()
	c.startWatchers()
	f.startServers()

	f.checkRefusals()
	f.adoptWithASlowWrite()
	c.wantCaughtUp("huge")

	t.Log("An undo while the webhook is off goes back to Strata")
	f.kubectl("patch", "widgets.v1alpha1."+group, "shared", "--type=merge", `--patch={"spec": {"legacy": "kept"}}`)
	before := f.snapshot()
	f.webhook.off.Store(true)
	c.excused.Store(true)
	f.refused(f.commandLine("--undo"), "switch its conversion webhook on again", "strata serves the group")
	c.awaitWrites()
	c.excused.Store(false)
	f.wantObjects(before)
	c.wantCaughtUp("huge")

	t.Log("A field that the CRD's storage version lacks survives a round trip")
	f.webhook.off.Store(false)
	f.adopt("--undo")
	f.adoptWithLateWrites()
	f.wantObjects(before)
	c.wantCaughtUp("huge")

	t.Log("A kube-apiserver that starts beside both a CRD and an APIService has its OpenAPI")
	f.webhook.off.Store(true)
	_, fresh, err := f.AddAPIServer(t.Context())
	f.check(err)
	freshKubectl := cluster.Kubectl{Kubeconfig: filepath.Join(f.Dir, "fresh.kubeconfig")}
	f.check(cluster.WriteKubeconfig(freshKubectl.Kubeconfig, fresh))
	// Only Strata has this path, so the two documents have been merged.
	f.wantOpenAPI(freshKubectl, "/apis/"+group+"/v1/watch/widgets")

	t.Log("The runbook removes the CRDs")
	for _, name := range []string{"widgets." + group, "bins." + group} {
		f.removeCRD(name)
	}
	f.wantObjects(before)
	f.wantOpenAPI(freshKubectl, "/apis/"+group+"/v1/widgets")
	f.wantOpenAPI(f.Kubectl(), "/api/v1/pods")

	t.Log("A tool that brings them back does no harm")
	f.apply(f.crds)
	f.kubectl("wait", "--for=condition=Established", "--timeout=3m", "crd", "--all")
	f.wantObjects(before)
	c.wantCaughtUp("huge")
	f.wantDependents(allDependents)
}

// removeCRD runs the commands of docs/adopt.md.
func (f *fixture) removeCRD(name string) {
	runbook, err := os.ReadFile(filepath.Join(cluster.Root(), "docs", "adopt.md"))
	f.check(err)
	_, section, _ := strings.Cut(string(runbook), "### Remove them for good")
	commands := strings.Split(section, "```")[1]
	kubectl, err := cluster.Tool("kubectl")
	f.check(err)
	script := strings.NewReplacer("sh\n", "set -e\n", "kubectl", kubectl+" --kubeconfig="+f.Kubeconfig, "widgets.example.com", name).Replace(commands)
	_, err = cluster.Run(f.Context(), script, "sh")
	f.check(err)
	f.kubectl("wait", "--for=delete", "--timeout=3m", "crd/"+name)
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

	f.apply(widget("v1", "name: huge", "colour: "+strings.Repeat("x", 1<<20)), "--server-side")
	key := f.install.EtcdPrefix + "/" + group + "/bins/stray"
	_, err = f.etcd.Etcdctl(f.Context(), "put", key, `{"kind":"Bin","apiVersion":"`+group+`/v1","metadata":{"name":"stray"}}`)
	f.check(err)
	f.kubectl("delete", "service", f.install.Name, "--namespace="+f.install.Namespace)
	f.eventually(func(ctx context.Context) error {
		if _, err := f.Kubectl().Run(ctx, "get", "--raw=/apis/strata-adoption."+group+"/v1"); err == nil {
			return fmt.Errorf("the host still reaches the servers")
		}
		return nil
	})
	f.refused(f.commandLine(), "default/huge cannot be adopted", "1 MiB", "already holds 1 object of bins", "not reachable from the cluster", "Nothing was changed")
	if f.servedByStrata() || f.kubectl("get", "validatingadmissionpolicies", "--output=name") != "" {
		f.Fatal("a run that was refused has changed the cluster")
	}

	f.kubectl("delete", "widget", "huge")
	_, err = f.etcd.Etcdctl(f.Context(), "del", key)
	f.check(err)
	f.kubectl("create", "service", "externalname", f.install.Name, "--namespace="+f.install.Namespace, "--external-name=localhost")
	f.check(f.servers[0].WaitReady(f.Context()))
}

// adoptWithASlowWrite holds a write in the cluster's admission from before the
// pause until after the APIServices have changed sides.
func (f *fixture) adoptWithASlowWrite() {
	f.apply(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: slow}, webhooks: [{
		name: slow.example.com, admissionReviewVersions: [v1], sideEffects: None, timeoutSeconds: 30, objectSelector: {matchLabels: {slow: write}},
		rules: [{apiGroups: [` + group + `], apiVersions: [v1], resources: [widgets], operations: [UPDATE]}], clientConfig: ` + f.webhook.clientConfig("/hold") + `}]}`)
	write := func(dryRun ...string) error {
		_, err := widgetsAt(f.Config, "v1").Patch(f.Context(), "child", types.MergePatchType, []byte(`{"metadata": {"labels": {"slow": "write"}}}`), metav1.PatchOptions{DryRun: dryRun})
		return err
	}
	f.eventually(func(context.Context) error {
		if err := write(metav1.DryRunAll); !strings.Contains(fmt.Sprint(err), "the holding webhook is on") {
			return fmt.Errorf("a dry run gives %v", err)
		}
		return nil
	})
	written := make(chan error)
	go func() { written <- write() }()
	release := <-f.webhook.held

	command := f.start()
	f.awaitMoment(moment{line: "Ending the watches"}, command)
	f.eventually(func(ctx context.Context) error {
		_, err := f.Kubectl().Run(ctx, "get", "--raw=/apis/"+group+"/zz-strata-raw")
		return err
	})
	close(release)
	f.check(<-written)
	<-command.Exited()
	if err := command.Stop(); err != nil {
		f.Fatalf("%v\n%s", err, command.Log())
	}
	f.kubectl("delete", "validatingwebhookconfiguration", "slow")
	if got := f.kubectl("get", "widgets", "--selector=slow", "--output=jsonpath={.items[*].metadata.name}"); got != "child" || !f.servedByStrata() {
		f.Fatalf("the slow write is lost: %q has its label", got)
	}
}

// adoptWithLateWrites changes the CRD's objects after the command has stopped
// watching them, as a kube-apiserver that lags could. It then takes those changes back.
func (f *fixture) adoptWithLateWrites() {
	bin := func(version, name string, slots int) string {
		return fmt.Sprintf(`{"apiVersion": "%s/%s", "kind": "Bin", "metadata": {"name": %q}, "spec": {"slots": %d}}`, group, version, name, slots)
	}
	f.apply(bin("v1", "changed", 1) + bin("v1", "deleted", 1))
	command := f.start()
	f.awaitMoment(moment{line: "Ending the watches"}, command)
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
