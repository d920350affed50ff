//go:build e2e

package adopt

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/kube-openapi/pkg/util/proto"

	"github.com/strata/strata/test/cluster"
)

// withWeight adds a field to both kinds.
var withWeight = []string{
	"              colour: {type: string}\n", "              colour: {type: string}\n              weight: {type: integer}\n",
	"              slots:", "              weight: {type: integer}\n              slots:",
}

// TestChartsThatHaveTheCRDs installs one CRD with each Helm, and upgrades both after the adoption.
func TestChartsThatHaveTheCRDs(t *testing.T) {
	t.Parallel()
	f := newFixture(t, arrangement{noControllers: true})
	upgrade := func(crds string, args ...string) []error {
		widgets, bins, _ := strings.Cut(crds, "---\n")
		return []error{f.helmUpgrade("helm4", widgets, args...), f.helmUpgrade("helm3", bins, args...)}
	}
	f.check(errors.Join(upgrade(f.crds, "--install", "--take-ownership")...))
	f.seed()
	f.startServers()
	f.adopt()
	f.wantHiddenCRDs()

	t.Log("An upgrade that leaves the kinds as they are goes through")
	f.check(errors.Join(upgrade(strings.ReplaceAll(f.crds, "metadata:\n", "metadata:\n  labels: {release: second}\n"))...))
	f.wantText(f.kubectl("get", "crds", "--selector=release=second", "--output=name"), "widgets", "bins")
	f.wantHiddenCRDs()

	t.Log("One that adds a field is refused until the servers have it")
	heavier := strings.NewReplacer(withWeight...).Replace(f.crds)
	for _, err := range upgrade(heavier) {
		f.wantText(fmt.Sprint(err), "would have no effect", "spec.properties.weight", "strata manifests --api")
	}
	if _, err := f.Kubectl().Run(t.Context(), "explain", "bins.spec.weight"); err == nil {
		t.Error("kubectl explain shows a field that writes would drop")
	}

	t.Log("While no server can be asked, no change passes")
	f.stopServers()
	for _, crds := range []string{f.crds, strings.ReplaceAll(heavier, "served: true", "served: false")} {
		_, err := f.Kubectl().WithStdin(crds).Run(t.Context(), "apply", "--filename=-")
		if said := strings.ToLower(fmt.Sprint(err)); !strings.Contains(said, "see that the") {
			t.Errorf("applying the CRDs gives %v", err)
		}
	}
	f.wantHiddenCRDs()

	f.launchServers(1, f.editedAPI(withWeight...))
	f.check(errors.Join(upgrade(heavier)...))
	f.wantHiddenCRDs()
	f.kubectl("patch", "bin", "spare", "--type=merge", `--patch={"spec": {"weight": 7}}`)

	f.checkRestartShowsNoOldObject()
	f.awaitPathsInOpenAPI(f.Config)
	f.wantKindsInOpenAPI(f.Config)

	f.adopt("--undo", "--force")
	if weight := f.kubectl("get", "bin", "spare", "--output=jsonpath={.spec.weight}"); weight != "7" || f.servedByStrata() {
		t.Errorf("after the undo, the new field is %q", weight)
	}
	f.wantKindsInOpenAPI(f.Config)
	f.check(errors.Join(upgrade(heavier)...))
}

// helmUpgrade deploys a chart with one template, as a release that is named after the program.
func (f *fixture) helmUpgrade(helm, template string, args ...string) error {
	program, err := cluster.Tool(helm)
	f.check(err)
	dir := f.TempDir()
	f.check(os.Mkdir(filepath.Join(dir, "templates"), 0o700))
	f.check(os.WriteFile(filepath.Join(dir, "Chart.yaml"), []byte("apiVersion: v2\nname: parts\nversion: 1.0.0\n"), 0o600))
	f.check(os.WriteFile(filepath.Join(dir, "templates", "crd.yaml"), []byte(template), 0o600))
	cmd := exec.CommandContext(f.Context(), program, append([]string{"upgrade", helm, dir, "--kubeconfig=" + f.Kubeconfig}, args...)...)
	cmd.Env = []string{"HOME=" + f.TempDir()}
	_, _, err = cluster.RunCommand(cmd)
	return err
}

func (f *fixture) servedVersions() string {
	return f.kubectl("get", "crds", "--output=jsonpath={.items[*].spec.versions[?(@.served==true)].name}")
}

func (f *fixture) wantHiddenCRDs() {
	f.Helper()
	if served := f.servedVersions(); served != "" {
		f.Errorf("the CRDs serve %s", served)
	}
}

// checkRestartShowsNoOldObject makes Strata's objects differ from the CRD's, and polls
// them while kube-apiserver starts. Any error but a 404 tells a client to try again.
func (f *fixture) checkRestartShowsNoOldObject() {
	const apiServices = "/apis/apiregistration.k8s.io/v1/apiservices"
	f.apply(widget("v1", "name: fresh", "replicas: 1"))
	f.kubectl("patch", "widget", "shared", "--type=merge", `--patch={"spec": {"colour": "green"}}`)
	client, err := rest.UnversionedRESTClientFor(dynamic.ConfigFor(f.Config))
	f.check(err)
	// The longer it takes to read the APIServices, the longer the CRDs are on their own.
	for i := range 60 {
		ballast := fmt.Appendf(nil, `{"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": {"name": "v%[1]d.ballast.example.com", "labels": {"ballast": ""}, "annotations": {"ballast": %[2]q}},
			"spec": {"group": "ballast.example.com", "version": "v%[1]d", "groupPriorityMinimum": 1, "versionPriority": 1}}`, i+1, strings.Repeat("x", 250_000))
		f.check(client.Post().AbsPath(apiServices).Body(ballast).Do(f.Context()).Error())
	}
	f.APIServer.Kill()

	ctx, cancel := context.WithCancel(f.Context())
	var polls sync.WaitGroup
	defer polls.Wait()
	defer cancel()
	wanted := map[string]string{"/fresh": `"name":"fresh"`, "/shared": `"colour":"green"`, "": `"name":"fresh"`}
	var answered atomic.Int64
	for path, text := range wanted {
		var once sync.Once
		polls.Go(func() {
			// The loop ends with ctx, or at the first wrong answer.
			_ = wait.PollUntilContextCancel(ctx, 2*time.Millisecond, true, func(ctx context.Context) (bool, error) {
				result := client.Get().AbsPath("/apis", group, "v1/namespaces/default/widgets"+path).MaxRetries(0).Do(ctx)
				body, err := result.Raw()
				wrong := apierrors.IsNotFound(err) || (err == nil && !strings.Contains(string(body), text))
				if wrong {
					f.Errorf("while kube-apiserver starts, widgets%s gives %v: %s", path, err, body)
				}
				if wrong || err == nil {
					once.Do(func() { answered.Add(1) })
				}
				return wrong, nil
			})
		})
	}
	f.check(f.StartAPIServer(f.Context()))
	f.eventually(func(context.Context) error {
		if int(answered.Load()) < len(wanted) {
			return errors.New("the group does not answer again")
		}
		return nil
	})
	f.check(client.Delete().AbsPath(apiServices).Param("labelSelector", "ballast").Do(f.Context()).Error())
}

// checkOldCRDsAreHarmless applies them again, as GitOps tools do, and tries to change them.
func (f *fixture) checkOldCRDsAreHarmless() {
	f.wantHiddenCRDs()
	f.apply(f.crds)
	f.apply(f.crds, "--server-side", "--field-manager=gitops")
	if !f.servedByStrata() {
		f.Fatal("applying the CRDs took the group back")
	}
	newVersion := strings.Replace(f.crds, "name: v1alpha1", "name: v1alpha1\n    served: true\n    storage: false\n"+
		"    schema: {openAPIV3Schema: {type: object}}\n  - name: v2", 1)
	_, bins, _ := strings.Cut(f.crds, "---\n")
	for crds, refusal := range map[string]string{
		newVersion: "would have no effect",
		strings.NewReplacer(withWeight...).Replace(f.crds):               "spec.properties.weight",
		strings.NewReplacer("bins", "boxes", "Bin", "Box").Replace(bins): "--api",
	} {
		_, err := f.Kubectl().WithStdin(crds).Run(f.Context(), "apply", "--filename=-")
		f.wantText(fmt.Sprint(err), refusal)
	}
	f.wantHiddenCRDs()
	f.wantKindsInOpenAPI(f.Config)
}

// awaitPathsInOpenAPI waits until a kube-apiserver that has started since the adoption has merged the probe's document and the group's.
func (f *fixture) awaitPathsInOpenAPI(config *rest.Config) {
	f.Helper()
	f.eventually(func(ctx context.Context) error {
		document, err := discovery.NewDiscoveryClientForConfigOrDie(config).RESTClient().Get().AbsPath("/openapi/v2").DoRaw(ctx)
		for _, path := range []string{group + "/v1/widgets", group + "/v1alpha1/widgets", "strata-adoption." + group + "/openapi/"} {
			if err == nil && !strings.Contains(string(document), `"/apis/`+path+`"`) {
				err = fmt.Errorf("/openapi/v2 lacks %s", path)
			}
		}
		return err
	})
}

// wantKindsInOpenAPI reads /openapi/v2 as Argo CD does, which fails if it defines a kind twice.
func (f *fixture) wantKindsInOpenAPI(config *rest.Config) {
	f.Helper()
	f.eventually(func(ctx context.Context) error {
		document, err := discovery.NewDiscoveryClientForConfigOrDie(config).OpenAPISchema()
		if err != nil {
			return err
		}
		models, err := proto.NewOpenAPIData(document)
		if err != nil {
			return err
		}
		parser, err := managedfields.NewGVKParser(models, false)
		if err != nil {
			return err
		}
		for _, gvk := range []schema.GroupVersionKind{
			{Version: "v1", Kind: "Pod"}, {Group: group, Version: "v1", Kind: "Bin"}, {Group: group, Version: "v1", Kind: "Widget"}, {Group: group, Version: "v1alpha1", Kind: "Widget"},
		} {
			object := &unstructured.Unstructured{}
			object.SetGroupVersionKind(gvk)
			object.SetName("some")
			if parser.Type(gvk) == nil {
				return fmt.Errorf("/openapi/v2 lacks %s", gvk)
			} else if _, err := parser.Type(gvk).FromUnstructured(object.Object); err != nil {
				return err
			}
		}
		explained, err := f.Kubectl().Run(ctx, "explain", "widgets.spec.replicas")
		if err == nil && !strings.Contains(explained, "How many to make.") {
			err = fmt.Errorf("kubectl explain says %s", explained)
		}
		return err
	})
}

// removeOldCRDs removes those of an adopted group, and then applies them again.
func (c *clients) removeOldCRDs() {
	c.webhook.off.Store(true)
	const dependents = "ancient counter ending lingering shared"
	before := c.snapshot()
	_, warning, err := c.Kubectl().Output(c.Context(), "delete", "crd", "bins."+group, "--dry-run=server")
	c.check(err)
	c.wantText(warning, "its objects stay", "Tools that read this CRD")

	for _, name := range []string{"widgets." + group, "bins." + group} {
		c.removeCRD(name)
	}
	c.wantObjects(before)
	c.wantKindsInOpenAPI(c.Config)

	c.apply(c.crds)
	c.kubectl("wait", "--for=condition=Established", "--timeout=3m", "crd", "--all")
	c.wantHiddenCRDs()
	c.wantObjects(before)
	c.wantKindsInOpenAPI(c.Config)
	c.wantCaughtUp()
	c.wantDependents(dependents)
}

// removeCRD runs the commands of docs/guides/adopt.md.
func (f *fixture) removeCRD(name string) {
	runbook, err := os.ReadFile(filepath.Join(cluster.Root(), "docs", "guides", "adopt.md"))
	f.check(err)
	_, section, _ := strings.Cut(string(runbook), "### Removing them")
	commands := strings.Split(section, "```")[1]
	kubectl, err := cluster.Tool("kubectl")
	f.check(err)
	script := strings.NewReplacer("sh\n", "set -e\n", "kubectl", kubectl+" --kubeconfig="+f.Kubeconfig, "widgets.example.com", name).Replace(commands)
	_, err = cluster.Run(f.Context(), script, "sh")
	f.check(err)
	f.kubectl("wait", "--for=delete", "--timeout=3m", "crd/"+name)
}
