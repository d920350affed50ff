//go:build e2e

package e2e

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/strata/strata/test/cluster"
)

// checkOutcome is what a user sees of one run of "strata check -o json".
type checkOutcome struct {
	code   int
	stderr string
	// details holds each check's detail, by its result and then by "NAME VERSION".
	details map[string]map[string]string
}

func runCheck(t *testing.T, kubeconfig, sample string, args ...string) checkOutcome {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), strata, append([]string{"check", "--kubeconfig", kubeconfig, "-f", "-", "-o", "json"}, args...)...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(sample), &stderr
	stdout, err := cmd.Output()
	if !errors.As(err, new(*exec.ExitError)) {
		check(t, err)
	}
	outcome := checkOutcome{cmd.ProcessState.ExitCode(), stderr.String(), map[string]map[string]string{"pass": {}, "fail": {}, "skip": {}}}
	var report struct {
		Checks []struct{ Name, Version, Result, Detail string }
	}
	if len(stdout) > 0 {
		check(t, json.Unmarshal(stdout, &report))
	}
	for _, c := range report.Checks {
		outcome.details[c.Result][c.Name+" "+c.Version] = c.Detail
	}
	return outcome
}

// want fails unless exactly these checks had the result, each with its text.
func (o checkOutcome) want(t *testing.T, result string, want map[string]string) {
	t.Helper()
	if !maps.EqualFunc(o.details[result], want, strings.Contains) {
		t.Errorf("%s:\ngot  %q\nwant %q\n%s", result, o.details[result], want, o.stderr)
	}
}

var temporaryNamespace = regexp.MustCompile(`temporary namespace (strata-check-\w+)`)

func wantNamespaceRemoved(t *testing.T, notice string) {
	t.Helper()
	match := temporaryNamespace.FindStringSubmatch(notice)
	if match == nil {
		t.Fatalf("no temporary namespace is named in %q", notice)
	}
	namespace, err := shared.Client.CoreV1().Namespaces().Get(t.Context(), match[1], metav1.GetOptions{})
	if err != nil || namespace.DeletionTimestamp == nil {
		check(t, isGone(namespace, err))
	}
}

func customSample(kind string) string {
	return "{apiVersion: check.example.com/v2, kind: " + kind + ", spec: {replicas: 3, color: red}, status: {phase: Running}}"
}

func TestCheck(t *testing.T) {
	// The new APIs come up before the parallel tests go on, as discovery fails meanwhile.
	backups := filepath.Join(shared.Dir, "backups")
	check(t, cluster.Build(t.Context(), "examples/backups", backups))
	install, err := shared.Install(t.Context(), cluster.InstallOptions{Binary: backups})
	check(t, err)
	_, err = install.Start(t.Context())
	check(t, err)
	admin := kubectl{t: t, Kubectl: shared.Kubectl()}
	admin.run("apply", "--filename=testdata/check/crds.yaml")
	admin.run("wait", "--for=condition=Established", "--timeout=2m", "--filename=testdata/check/crds.yaml")
	for _, kind := range []string{"Sound", "Wider", "Narrow", "Uneven"} {
		eventually(t, func(context.Context) error {
			_, err := admin.withStdin(strings.Replace(customSample(kind), "{", "{metadata: {name: probe}, ", 1)).try("create", "--dry-run=server", "--filename=-")
			return err
		})
	}
	t.Parallel()

	example := func(name string) string {
		return readFile(t, filepath.Join(cluster.Root(), "examples", "backups", "samples", name))
	}
	const color = "lost spec.color"
	for name, c := range map[string]struct {
		sample       string
		args         []string
		failed, skip map[string]string
	}{
		"WorkerPool":               {sample: readFile(t, poolVersions[0].example())},
		"the example's BackupPlan": {sample: example("plan-v1.yaml"), skip: map[string]string{"scale v1": "no version has", "scale v1alpha1": "no version has"}},
		"the example's Vault":      {sample: example("vault.yaml"), args: []string{"--yes"}, skip: map[string]string{"scale v1": "no version has", "status v1": "no version has"}},
		"a Deployment":             {sample: readFile(t, "testdata/check/deployment.yaml")},
		"a sound CRD":              {sample: customSample("Sound")},
		"a HorizontalPodAutoscaler": {
			sample: readFile(t, "testdata/check/hpa.yaml"),
			failed: map[string]string{
				"write-back v1":     "lost spec.metrics[2]; reordered spec.metrics",
				"no-annotations v1": "lost spec.metrics[1], spec.metrics[2]",
				"apply v1":          "lost spec.metrics[2]",
			},
			skip: map[string]string{"scale v2": "no version has", "scale v1": "no version has"},
		},
		"a CRD whose newer version has another field": {
			sample: customSample("Wider"),
			failed: map[string]string{"write-back v1": color, "no-annotations v1": color, "scale v1": color, "status v1": color, "apply v1": color},
		},
		"the same CRD stored at the older version": {sample: customSample("Narrow"), failed: map[string]string{"create v2": color}},
		"a CRD with /status at one version": {
			sample: customSample("Uneven"),
			failed: map[string]string{"subresources v1": "/status is served at v2 but not here", "status v1": "lost status.phase"},
			skip:   map[string]string{"scale v2": "no version has", "scale v1": "no version has"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			outcome := runCheck(t, shared.Kubeconfig, c.sample, c.args...)
			outcome.want(t, "fail", c.failed)
			outcome.want(t, "skip", c.skip)
			wantEqual(t, "the exit code", outcome.code, min(1, len(c.failed)))
			if len(outcome.details["pass"]) == 0 {
				t.Errorf("nothing passed: %s", outcome.stderr)
			}
			if len(c.args) == 0 {
				wantNamespaceRemoved(t, outcome.stderr)
			}
		})
	}

	t.Run("a cluster-scoped kind needs --yes, and leaves nothing", func(t *testing.T) {
		wantEqual(t, "the exit code", runCheck(t, shared.Kubeconfig, example("vault.yaml")).code, 2)
		wantEqual(t, "the list of vaults", admin.run("get", "vaults", "--output=name"), "")
	})
}

func TestCheckTakesAnExport(t *testing.T) {
	namespace, k := inSharedCluster(t)
	k.run("apply", "--filename=testdata/check/deployment.yaml", "--filename="+poolVersions[0].example())
	k.run("patch", "workerpool", "render", "--subresource=status", "--type=merge", `--patch={"status": {"replicas": 3, "updatedReplicas": 2}}`)
	export := func() string {
		return k.run("get", "deployments,"+poolVersions[2].resource(), "--output=yaml", "--show-managed-fields")
	}
	before := export()
	outcome := runCheck(t, shared.Kubeconfig, before, "-n", namespace)
	outcome.want(t, "fail", nil)
	outcome.want(t, "skip", nil)
	wantEqual(t, "the exit code", outcome.code, 0)
	wantEqual(t, "the namespace's content", export(), before)
}

func TestCheckNamesAMissingPermission(t *testing.T) {
	namespace, k := inSharedCluster(t)
	k.run("create", "role", "tester", "--verb=create,delete,get,list,patch,update", "--resource=deployments,deployments/status")
	k.run("create", "rolebinding", "tester", "--role=tester", "--user=tester")
	config, err := shared.User("tester")
	check(t, err)
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	check(t, cluster.WriteKubeconfig(kubeconfig, config))
	eventually(t, func(ctx context.Context) error {
		_, err := cluster.Kubectl{Kubeconfig: kubeconfig}.Run(ctx, "get", "deployments", "--namespace", namespace)
		return err
	})
	sample := readFile(t, "testdata/check/deployment.yaml")

	outcome := runCheck(t, kubeconfig, sample)
	wantEqual(t, "the exit code without a namespace", outcome.code, 1)
	wantText(t, outcome.stderr, `resource "namespaces"`, "name an existing one with -n")

	outcome = runCheck(t, kubeconfig, sample, "-n", namespace)
	outcome.want(t, "fail", nil)
	outcome.want(t, "skip", map[string]string{"watch v1": `cannot watch resource "deployments"`, "scale v1": `cannot get resource "deployments/scale"`})
}

func TestCheckCleansUpWhenInterrupted(t *testing.T) {
	_, k := inSharedCluster(t)
	// There is far more to do than can be done before the signal.
	cmd := exec.CommandContext(t.Context(), strata, "check", "--kubeconfig", shared.Kubeconfig, "-f", "-")
	cmd.Stdin = strings.NewReader(strings.Repeat("---\n{apiVersion: v1, kind: ConfigMap, data: {a: b}}\n", 100))
	stderr, err := cmd.StderrPipe()
	check(t, err)
	check(t, cmd.Start())
	lines := bufio.NewScanner(stderr)
	lines.Scan()
	notice := lines.Text()
	match := temporaryNamespace.FindStringSubmatch(notice)
	if match == nil {
		t.Fatalf("the first line is %q", notice)
	}
	eventually(t, func(ctx context.Context) error {
		_, err := shared.Client.CoreV1().Namespaces().Get(ctx, match[1], metav1.GetOptions{})
		return err
	})
	check(t, cmd.Process.Signal(os.Interrupt))
	var last string
	for lines.Scan() {
		last = lines.Text()
	}
	check(t, failsWith(cmd.Wait(), "exit status 1"))
	wantText(t, last, "interrupted")
	wantNamespaceRemoved(t, notice)
	k.namespace = match[1]
	if left := k.run("get", "configmaps", "--output=name"); strings.Contains(left, "strata-check") {
		t.Errorf("copies are left: %s", left)
	}
}
