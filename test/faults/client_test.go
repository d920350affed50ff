//go:build faults

package faults

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"syscall"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

const (
	group          = "workloads.strata.dev"
	requestTimeout = 3 * time.Second
)

// The suite spells out each version, so as not to rely on the converters that it tests.
var (
	imagePaths = map[string]string{
		"v1": "/spec/template/containers/0/image", "v1beta1": "/spec/container/image", "v1alpha1": "/spec/image",
	}
	specs = map[string]string{
		"v1": `{"replicas":%[2]d,"autoscaling":{"maxReplicas":9},
			"template":{"containers":[{"name":"worker","image":%[1]q},{"name":"hidden","image":%[3]q}]}}`,
		"v1beta1":  `{"replicas":%[2]d,"autoscaling":{"maxReplicas":9},"container":{"name":"worker","image":%[1]q}}`,
		"v1alpha1": `{"size":%[2]d,"maxSize":9,"image":%[1]q}`,
	}
)

func encode(c call, resourceVersion string) []byte {
	spec := fmt.Sprintf(specs[c.version], c.sent.image, c.sent.replicas, c.sent.hidden)
	return fmt.Appendf(nil, `{"apiVersion":"%s/%s","kind":"WorkerPool","metadata":{"name":%q,"resourceVersion":%q},"spec":%s}`,
		group, c.version, c.name, resourceVersion, spec)
}

// decode reads an object as the given version, so one in another comes out wrong.
func decode(obj *unstructured.Unstructured, version string) (p pool) {
	p.replicas, _, _ = unstructured.NestedInt64(obj.Object, "spec", "replicas")
	switch version {
	case "v1alpha1":
		p.replicas, _, _ = unstructured.NestedInt64(obj.Object, "spec", "size")
		p.image, _, _ = unstructured.NestedString(obj.Object, "spec", "image")
	case "v1beta1":
		p.image, _, _ = unstructured.NestedString(obj.Object, "spec", "container", "image")
	default:
		containers, _, _ := unstructured.NestedSlice(obj.Object, "spec", "template", "containers")
		for i, container := range containers {
			if image := container.(map[string]any)["image"].(string); i == 0 {
				p.image = image
			} else {
				p.hidden += image
			}
		}
	}
	return p
}

func revisionOf(resourceVersion string) int64 {
	revision, _ := strconv.ParseInt(resourceVersion, 10, 64)
	return revision
}

// client talks to one server.
type client struct {
	rest    *rest.RESTClient
	dynamic *dynamic.DynamicClient
	// crdKind is set if a PUT needs a resourceVersion.
	crdKind bool
}

func resourceAt(version string) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: group, Version: version, Resource: "workerpools"}
}

func (cl client) pools(version string) dynamic.ResourceInterface {
	return cl.dynamic.Resource(resourceAt(version)).Namespace("default")
}

func newClient(config *rest.Config, crdKind bool) (client, error) {
	config = dynamic.ConfigFor(config)
	config.WarningHandler = rest.NoWarnings{}
	restClient, err := rest.UnversionedRESTClientFor(config)
	return client{rest: restClient, dynamic: dynamic.New(restClient), crdKind: crdKind}, err
}

// send makes a call exactly once. The error is for an answer that no fault excuses.
func (cl client) send(c call) (answer, error) {
	var request *rest.Request
	path := "/apis/" + group + "/" + c.version + "/namespaces/default/workerpools/"
	switch c.verb {
	case get:
		request = cl.rest.Get().AbsPath(path, c.name)
	case create:
		request = cl.rest.Post().AbsPath(path).Body(encode(c, ""))
	case replace:
		var resourceVersion string
		if cl.crdKind {
			current, err := cl.send(call{verb: get, name: c.name, version: c.version})
			if current.outcome != done || err != nil {
				return current, err
			}
			resourceVersion = fmt.Sprint(current.revision)
		}
		request = cl.rest.Put().AbsPath(path, c.name).Body(encode(c, resourceVersion))
	case patch:
		request = cl.rest.Patch(types.JSONPatchType).AbsPath(path, c.name).
			Body(fmt.Appendf(nil, `[{"op":"replace","path":%q,"value":%q}]`, imagePaths[c.version], c.sent.image))
	case scale:
		request = cl.rest.Patch(types.MergePatchType).AbsPath(path, c.name, "scale").
			Body(fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, c.sent.replicas))
	case remove:
		request = cl.rest.Delete().AbsPath(path, c.name)
	}
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	result := request.MaxRetries(0).Do(ctx)
	if err := result.Error(); err != nil {
		return classify(c, err)
	}
	if c.verb == remove {
		return answer{outcome: done}, nil
	}
	obj, version := &unstructured.Unstructured{}, c.version
	if c.verb == scale {
		version = richest // which names the count as Scale does
	}
	body, _ := result.Raw()
	err := obj.UnmarshalJSON(body)
	return answer{outcome: done, pool: decode(obj, version), revision: revisionOf(obj.GetResourceVersion())}, err
}

func classify(c call, err error) (answer, error) {
	var status *apierrors.StatusError
	switch {
	case apierrors.IsNotFound(err):
		return answer{outcome: missing}, nil
	case apierrors.IsAlreadyExists(err):
		return answer{outcome: present}, nil
	case apierrors.IsConflict(err), apierrors.IsTooManyRequests(err), errors.Is(err, syscall.ECONNREFUSED):
		return answer{outcome: refused}, nil
	case errors.As(err, &status) && status.ErrStatus.Code < http.StatusInternalServerError:
		return answer{outcome: refused}, fmt.Errorf("%+v: %w", c, err)
	case c.verb == get:
		return answer{outcome: refused}, nil
	}
	return answer{outcome: unknown}, nil
}
