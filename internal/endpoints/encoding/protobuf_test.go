package encoding_test

import (
	"context"
	"net/http"
	"strings"
	"testing"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	scaleconfig "k8s.io/client-go/applyconfigurations/autoscaling/v1"
	"k8s.io/client-go/rest"

	"github.com/strata/strata/internal/servertest"
	"github.com/strata/strata/internal/servertest/pooltest"
	"github.com/strata/strata/pkg/apis/workloads/v1beta1"
	"github.com/strata/strata/pkg/generated/clientset/versioned"
)

// protobufOnly fails a test on any other media type. A patch has its own.
type protobufOnly struct {
	t    *testing.T
	next http.RoundTripper
}

func (p protobufOnly) RoundTrip(req *http.Request) (*http.Response, error) {
	if sent := req.Header.Get("Content-Type"); req.Body != nil && req.Method != http.MethodPatch && sent != asProtobuf {
		p.t.Errorf("%s %s was sent as %s", req.Method, req.URL, sent)
	}
	response, err := p.next.RoundTrip(req)
	if err == nil && !strings.HasPrefix(response.Header.Get("Content-Type"), asProtobuf) {
		p.t.Errorf("%s %s was answered as %s", req.Method, req.URL, response.Header.Get("Content-Type"))
	}
	return response, err
}

func TestGeneratedClientSpeaksProtobuf(t *testing.T) {
	config := rest.CopyConfig(servertest.Start(t, pooltest.API()).Config)
	config.WarningHandler = rest.NoWarnings{}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return protobufOnly{t, next} })
	all, ctx := versioned.NewForConfigOrDie(config), t.Context()
	pools := all.WorkloadsV1beta1().WorkerPools("a")
	check := func(what string, err error, right func() bool) {
		t.Helper()
		if err != nil || !right() {
			t.Fatalf("%s failed or gave a wrong answer: %v", what, err)
		}
	}

	pool, err := pools.Create(ctx, &v1beta1.WorkerPool{
		ObjectMeta: metav1.ObjectMeta{Name: "pool"}, Spec: v1beta1.WorkerPoolSpec{Container: v1beta1.Container{Name: "main", Image: "main:1"}},
	}, metav1.CreateOptions{})
	check("Create", err, func() bool { return *pool.Spec.Replicas == 1 })
	pool.Spec.Container.Image = "main:2"
	pool, err = pools.Update(ctx, pool, metav1.UpdateOptions{})
	check("Update", err, func() bool { return pool.Generation == 2 })
	pool.Status.Replicas = 1
	pool, err = pools.UpdateStatus(ctx, pool, metav1.UpdateOptions{})
	check("UpdateStatus", err, func() bool { return pool.Status.Replicas == 1 })

	count := int32(1)
	for version, scales := range map[string]scaler{
		"v1": all.WorkloadsV1().WorkerPools("a"), "v1beta1": pools, "v1alpha1": all.WorkloadsV1alpha1().WorkerPools("a"),
	} {
		scale, err := scales.GetScale(ctx, "pool", metav1.GetOptions{})
		counts := func() bool { return scale.Spec.Replicas == count && scale.Status.Replicas == 1 }
		check(version+" GetScale", err, counts)
		count++
		scale.Spec.Replicas = count
		scale, err = scales.UpdateScale(ctx, "pool", scale, metav1.UpdateOptions{})
		check(version+" UpdateScale", err, counts)
		count++
		scale, err = scales.ApplyScale(ctx, "pool", scaleconfig.Scale().WithSpec(scaleconfig.ScaleSpec().WithReplicas(count)), metav1.ApplyOptions{FieldManager: "test", Force: true})
		check(version+" ApplyScale", err, counts)
	}

	current := func(pool *v1beta1.WorkerPool) bool {
		return *pool.Spec.Replicas == count && pool.Spec.Container.Image == "main:2"
	}
	pool, err = pools.Get(ctx, "pool", metav1.GetOptions{})
	check("Get", err, func() bool { return current(pool) })
	list, err := pools.List(ctx, metav1.ListOptions{})
	check("List", err, func() bool { return len(list.Items) == 1 && current(&list.Items[0]) })
	watch, err := pools.Watch(ctx, metav1.ListOptions{TimeoutSeconds: new(int64(servertest.WaitTimeout.Seconds()))})
	check("Watch", err, func() bool {
		defer watch.Stop()
		pool, ok := (<-watch.ResultChan()).Object.(*v1beta1.WorkerPool)
		return ok && current(pool)
	})
	if err := pools.Delete(ctx, "pool", metav1.DeleteOptions{}); err != nil {
		t.Fatal(err)
	}
}

type scaler interface {
	GetScale(context.Context, string, metav1.GetOptions) (*autoscalingv1.Scale, error)
	UpdateScale(context.Context, string, *autoscalingv1.Scale, metav1.UpdateOptions) (*autoscalingv1.Scale, error)
	ApplyScale(context.Context, string, *scaleconfig.ScaleApplyConfiguration, metav1.ApplyOptions) (*autoscalingv1.Scale, error)
}
