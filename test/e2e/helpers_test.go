//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	workloadsv1 "github.com/strata/strata/pkg/apis/workloads/v1"
	"github.com/strata/strata/pkg/generated/clientset/versioned"
	typedv1 "github.com/strata/strata/pkg/generated/clientset/versioned/typed/workloads/v1"
	"github.com/strata/strata/test/cluster"
)

const group = "workloads.strata.dev"

// poolVersion is a version, with the pool that artifacts/examples has for it.
type poolVersion struct{ name, pool, replicasField string }

var poolVersions = []poolVersion{{"v1", "render", "replicas"}, {"v1beta1", "mailer", "replicas"}, {"v1alpha1", "thumbnails", "size"}}

// resource is how kubectl is asked for this version.
func (v poolVersion) resource() string { return "workerpools." + v.name + "." + group }

func (v poolVersion) apiVersion() string { return group + "/" + v.name }

func (v poolVersion) example() string {
	return filepath.Join(cluster.Root(), "artifacts", "examples", v.name+".yaml")
}

func newPool(name string) *workloadsv1.WorkerPool {
	return &workloadsv1.WorkerPool{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       workloadsv1.WorkerPoolSpec{Template: workloadsv1.WorkerTemplate{Containers: []workloadsv1.Container{{Name: "worker", Image: "worker:1"}}}},
	}
}

func poolClient(config *rest.Config, namespace string) typedv1.WorkerPoolInterface {
	return versioned.NewForConfigOrDie(config).WorkloadsV1().WorkerPools(namespace)
}

var dryRun = metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, condition func(context.Context) error) {
	t.Helper()
	check(t, cluster.Eventually(t.Context(), condition))
}

// isGone turns the result of a Get into a condition.
func isGone[T any](_ T, err error) error {
	switch {
	case apierrors.IsNotFound(err):
		return nil
	case err == nil:
		return errors.New("it still exists")
	default:
		return err
	}
}

// failsWith returns nil if err is an error that says text.
func failsWith(err error, text string) error {
	if err == nil || !strings.Contains(err.Error(), text) {
		return fmt.Errorf("got %v, want an error that says %q", err, text)
	}
	return nil
}

func wantText(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%q is missing from:\n%s", part, got)
		}
	}
}

func wantEqual[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	check(t, err)
	return string(content)
}

// kubectl runs the real one, in a namespace unless that is empty.
type kubectl struct {
	t *testing.T
	cluster.Kubectl
	namespace string
}

func (k kubectl) withStdin(text string) kubectl {
	k.Stdin = text
	return k
}

func (k kubectl) try(args ...string) (string, error) {
	if k.namespace != "" {
		args = append([]string{"--namespace=" + k.namespace}, args...)
	}
	return k.Run(k.t.Context(), args...)
}

// run ends the test if kubectl fails.
func (k kubectl) run(args ...string) string {
	k.t.Helper()
	out, err := k.try(args...)
	if err != nil {
		k.t.Fatalf("%v\n%s", err, out)
	}
	return out
}

func (k kubectl) apply(manifest string) {
	k.t.Helper()
	k.withStdin(manifest).run("apply", "--filename=-")
}

// field returns a JSONPath's value in one object.
func (k kubectl) field(resource, name, path string) string {
	k.t.Helper()
	return k.run("get", resource, name, "--output=jsonpath="+path)
}
