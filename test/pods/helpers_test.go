//go:build pods

package pods

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/strata/strata/test/cluster"
)

// user types commands into a shell, in a folder that has artifacts/ and test/, and checks on one installation.
type user struct {
	*testing.T
	dir       string
	namespace string
	// kind is that of the installation, for the writer.
	kind kind
}

// newUser removes the installation in the namespace, with its data, when the test ends.
func newUser(t *testing.T, namespace string, kind kind) user {
	u := user{T: t, dir: t.TempDir(), namespace: namespace, kind: kind}
	for _, folder := range []string{"artifacts", "test"} {
		u.check(os.Symlink(filepath.Join(cluster.Root(), folder), filepath.Join(u.dir, folder)))
	}
	t.Cleanup(func() {
		if t.Failed() {
			out, _ := u.try(`kubectl -n $NS get pods,pvc -o wide; kubectl -n $NS get events | tail -30
				for pod in $(kubectl -n $NS get pods -o name); do echo "--- $pod"; kubectl -n $NS logs --tail=25 $pod || true; done`)
			t.Log(out)
		}
		// A namespace that still has pods is looked at again only minutes later.
		u.run(`kubectl uncordon -l kubernetes.io/hostname
			kubectl delete clusterroles,mutatingwebhookconfigurations,validatingadmissionpolicybindings -l strata.dev/installation=$NS,strata.dev/keep!=policy
			kubectl delete apiservices -l app.kubernetes.io/name=strata
			kubectl -n $NS delete statefulsets,deployments --all
			kubectl -n $NS delete pods --all --grace-period=1
			kubectl delete namespace $NS --force --ignore-not-found --timeout=6m`)
	})
	return u
}

func (u user) check(err error) {
	u.Helper()
	if err != nil {
		u.Fatal(err)
	}
}

// try returns the standard output of a script, in which $NS is the namespace. An error has the standard error.
func (u user) try(script string) (string, error) {
	// The test's own context has ended by the time of its cleanup.
	ctx, cancel := context.WithTimeout(context.Background(), 8*time.Minute)
	defer cancel()
	shell := exec.CommandContext(ctx, "bash", "-euo", "pipefail", "-c", script)
	shell.Dir, shell.WaitDelay = u.dir, time.Second
	shell.Env = append(os.Environ(), "NS="+u.namespace, "KUBECONFIG="+host.Kubeconfig, "HOME="+host.Dir)
	began := time.Now()
	out, _, err := cluster.RunCommand(shell)
	if took := time.Since(began); took > time.Minute {
		u.Logf("This took %.0f s: %s", took.Seconds(), script)
	}
	return out, err
}

func (u user) run(script string) string {
	u.Helper()
	out, err := u.try(script)
	if err != nil {
		u.Fatalf("%v\n%s", err, out)
	}
	return out
}

// refused runs a script that must fail, and say why.
func (u user) refused(script, reason string) {
	u.Helper()
	if out, err := u.try(script); err == nil || !strings.Contains(strings.Replace(err.Error(), script, "", 1), reason) {
		u.Fatalf("%s: got %v, want a failure that says %q\n%s", script, err, reason, out)
	}
}

// await repeats a script until it succeeds and prints the text.
func (u user) await(script, text string) {
	u.Helper()
	u.check(cluster.Eventually(u.Context(), func(context.Context) error {
		out, err := u.try(script)
		if err == nil && !strings.Contains(out, text) {
			err = fmt.Errorf("%s lacks %q:\n%s", script, text, out)
		}
		if err != nil {
			time.Sleep(time.Second)
		}
		return err
	}))
}

func (u user) wantEqual(what, got, want string) {
	u.Helper()
	if got != want {
		u.Errorf("%s:\n got %q\nwant %q", what, got, want)
	}
}

func (u user) page(name string) string {
	u.Helper()
	text, err := os.ReadFile(filepath.Join(cluster.Root(), "docs", name))
	u.check(err)
	return string(text)
}

// block returns the nth block of commands after a heading in the docs, with the images that the nodes have.
func (u user) block(page, heading string, nth int) string {
	u.Helper()
	_, section, _ := strings.Cut(u.page(page), "# "+heading+"\n")
	blocks := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(section, -1)
	if nth >= len(blocks) {
		u.Fatalf("docs/%s has no such commands under %q", page, heading)
	}
	return strings.ReplaceAll(blocks[nth][1], "example.com/strata:", "localhost/strata:")
}

// documented is block for docs/guides/cluster.md.
func (u user) documented(heading string, nth int) string {
	u.Helper()
	return u.block("guides/cluster.md", heading, nth)
}

// quoted returns a command, which a page of the docs must have.
func (u user) quoted(page, command string) string {
	u.Helper()
	if !strings.Contains(u.page(page), command) {
		u.Fatalf("docs/%s lacks the command %q", page, command)
	}
	return command
}

func (u user) manifests(image, flags string) string {
	return fmt.Sprintf("strata manifests --image %s --namespace $NS %s", image, flags)
}

// apply installs or upgrades, and waits until that is done.
func (u user) apply(image, flags string) {
	u.Helper()
	u.run(u.manifests(image, flags) + " | kubectl apply -f -")
	u.awaitRollout()
}

// awaitRollout waits until every pod is of the newest spec and ready, and the API answers.
func (u user) awaitRollout() {
	u.Helper()
	u.run(`for workload in $(kubectl -n $NS get statefulsets,deployments -o name); do kubectl -n $NS rollout status $workload --timeout=6m; done`)
	u.await(`kubectl -n $NS get pods -o jsonpath='{..deletionTimestamp}none ending' | grep '^none'`, "none ending")
	u.await("kubectl get --raw "+u.kind.path(), "items")
}

// objects lists every object of the kind with its UID.
func (u user) objects() string {
	u.Helper()
	return u.run("kubectl get " + u.kind.resource.GroupResource().String() + ` -A -o jsonpath='{range .items[*]}{.metadata.name}={.metadata.uid} {end}'`)
}

// drain empties a node, lets it take pods again, and waits until they are back.
func (u user) drain(n *node) {
	u.Helper()
	u.run(fmt.Sprintf("kubectl drain %s --timeout=5m && kubectl uncordon %[1]s", n.name()))
	u.awaitRollout()
}

// nodeOf returns the node of a pod.
func (u user) nodeOf(pod string) *node {
	u.Helper()
	var number int
	_, err := fmt.Sscanf(u.run("kubectl -n $NS get pod "+pod+" -o jsonpath={.spec.nodeName}"), "node%d", &number)
	u.check(err)
	return nodes[number-1]
}
