//go:build e2e

package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	applymetav1 "k8s.io/client-go/applyconfigurations/meta/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/kube-openapi/pkg/util/proto"
	"k8s.io/utils/ptr"

	"github.com/strata/strata/pkg/generated/clientset/versioned"
	"github.com/strata/strata/pkg/generated/clientset/versioned/scheme"
)

func TestReplicasThatStartTogetherRegisterOnce(t *testing.T) {
	inSharedCluster(t)
	wantEqual(t, "the number of certificates issued", strings.Count(shared.serverLogs(), "Issued a certificate"), 1)
	secret, err := shared.Client.CoreV1().Secrets("strata-system").Get(t.Context(), "strata-serving-cert", metav1.GetOptions{})
	check(t, err)
	services, err := shared.install.APIServices(t.Context())
	check(t, err)
	wantEqual(t, "the number of APIServices", len(services), 3)
	for _, service := range services {
		if !bytes.Equal(service.Spec.CABundle, secret.Data["ca.crt"]) || service.Spec.InsecureSkipTLSVerify {
			t.Errorf("%s does not verify by the shared CA", service.Name)
		}
		wantEqual(t, service.Name+"'s condition", fmt.Sprint(service.Status.Conditions[0].Type, "=", service.Status.Conditions[0].Status), "Available=True")
		for _, entry := range service.ManagedFields {
			if entry.Manager == "strata" && entry.Operation == metav1.ManagedFieldsOperationUpdate {
				t.Errorf("a replica has rewritten %s: %s", service.Name, entry.FieldsV1)
			}
		}
		wantEqual(t, service.Name+"'s owner", service.OwnerReferences[0].Kind+"/"+service.OwnerReferences[0].Name, "ClusterRole/strata")
	}
}

func TestKubectlThroughTheHost(t *testing.T) {
	_, k := inSharedCluster(t)
	// The host fetches discovery and schemas a moment after an APIService becomes available.
	for _, v := range poolVersions {
		eventually(t, func(context.Context) error {
			_, err := k.try("explain", "workerpools", "--api-version="+v.apiVersion())
			return err
		})
	}
	wantEqual(t, "api-resources", strings.Join(strings.Fields(k.run("api-resources", "--api-group="+group, "--no-headers")), " "),
		"workerpools wp workloads.strata.dev/v1 true WorkerPool")
	var discovered metav1.APIGroup
	check(t, json.Unmarshal([]byte(k.run("get", "--raw=/apis/"+group)), &discovered))
	for i, v := range poolVersions {
		wantEqual(t, "the version in discovery", discovered.Versions[i].Version, v.name)
		k.run("apply", "--filename="+v.example())
		wantText(t, k.run("explain", "workerpools.spec."+v.replicasField, "--api-version="+v.apiVersion()), "VERSION:    "+v.name, v.replicasField+" <integer>")
		k.run("scale", v.resource(), v.pool, "--replicas=7")
		wantEqual(t, "the count", k.field(v.resource(), v.pool, "{.spec."+v.replicasField+"}"), "7")
	}
	wantText(t, k.run("get", "all"), "DESIRED", "render", "mailer", "thumbnails")
	_, warnings, err := k.Output(t.Context(), "get", poolVersions[2].resource())
	check(t, err)
	wantText(t, warnings, "Warning", "deprecated")
}

// protobufOnly asks for protobuf first, as the cluster's controllers do, and
// fails the test on a successful answer in anything else.
func protobufOnly(t *testing.T) *rest.Config {
	config := rest.CopyConfig(shared.Config)
	config.ContentType = runtime.ContentTypeProtobuf
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	config.WarningHandler = rest.NoWarnings{}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			response, err := next.RoundTrip(r)
			if err == nil && !strings.HasPrefix(response.Header.Get("Content-Type"), runtime.ContentTypeProtobuf) {
				t.Errorf("%s %s was answered with %s in %s", r.Method, r.URL, response.Status, response.Header.Get("Content-Type"))
			}
			return response, err
		})
	})
	return config
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func restClients(config *rest.Config) map[string]rest.Interface {
	clients := versioned.NewForConfigOrDie(config)
	return map[string]rest.Interface{
		"v1":       clients.WorkloadsV1().RESTClient(),
		"v1beta1":  clients.WorkloadsV1beta1().RESTClient(),
		"v1alpha1": clients.WorkloadsV1alpha1().RESTClient(),
	}
}

func nextEvent(t *testing.T, w watch.Interface) (watch.Event, metav1.Object) {
	t.Helper()
	select {
	case event := <-w.ResultChan():
		object, err := meta.Accessor(event.Object)
		if err != nil {
			t.Fatalf("the watch gave %s %v", event.Type, event.Object)
		}
		return event, object
	case <-time.After(time.Minute):
		t.Fatal("the watch gave no event")
		return watch.Event{}, nil
	}
}

func TestProtobufFirst(t *testing.T) {
	namespace, _ := inSharedCluster(t)
	ctx, pools := t.Context(), poolClient(shared.Config, namespace)
	for version, client := range restClients(protobufOnly(t)) {
		partial := metadata.NewForConfigOrDie(protobufOnly(t)).Resource(schema.GroupVersionResource{Group: group, Version: version, Resource: "workerpools"}).Namespace(namespace)
		request := func(verb string) *rest.Request { return client.Verb(verb).Namespace(namespace).Resource("workerpools") }
		for _, deleteAll := range []func() error{
			func() error { _, err := request(http.MethodDelete).Do(ctx).Get(); return err },
			func() error { return partial.DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}) },
		} {
			_, err := pools.Create(ctx, newPool("pool"), metav1.CreateOptions{})
			check(t, err)
			list, err := request(http.MethodGet).Do(ctx).Get()
			check(t, err)
			wantEqual(t, "the length of the list at "+version, meta.LenList(list), 1)
			partialList, err := partial.List(ctx, metav1.ListOptions{})
			check(t, err)
			wantEqual(t, "the length of the metadata list at "+version, len(partialList.Items), 1)

			from := metav1.ListOptions{ResourceVersion: partialList.ResourceVersion, Watch: true}
			whole, err := request(http.MethodGet).VersionedParams(&from, scheme.ParameterCodec).Watch(ctx)
			check(t, err)
			metadataOnly, err := partial.Watch(ctx, from)
			check(t, err)
			check(t, deleteAll())
			for _, w := range []watch.Interface{whole, metadataOnly} {
				event, object := nextEvent(t, w)
				wantEqual(t, "the event at "+version, fmt.Sprint(event.Type, " ", object.GetName()), "DELETED pool")
				w.Stop()
			}
		}
	}
}

func TestWatchWithInitialEvents(t *testing.T) {
	namespace, k := inSharedCluster(t)
	k.run("apply", "--filename="+poolVersions[0].example(), "--filename="+poolVersions[1].example())
	for _, config := range []*rest.Config{shared.Config, protobufOnly(t)} {
		for version, client := range restClients(config) {
			w, err := client.Get().Namespace(namespace).Resource("workerpools").VersionedParams(&metav1.ListOptions{
				Watch: true, SendInitialEvents: ptr.To(true), AllowWatchBookmarks: true, ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan,
			}, scheme.ParameterCodec).Watch(t.Context())
			check(t, err)
			var got []string
			for range 3 {
				event, object := nextEvent(t, w)
				got = append(got, fmt.Sprintf("%s %T %s%s", event.Type, object, object.GetName(), object.GetAnnotations()[metav1.InitialEventsAnnotationKey]))
			}
			w.Stop()
			wantEqual(t, "the start of the watch", strings.Join(got, ", "),
				fmt.Sprintf("ADDED *%[1]s.WorkerPool mailer, ADDED *%[1]s.WorkerPool render, BOOKMARK *%[1]s.WorkerPool true", version))
		}
	}
}

func TestTheHostsOpenAPI(t *testing.T) {
	inSharedCluster(t)
	client, err := rest.HTTPClientFor(shared.Config)
	check(t, err)
	fetch := func(path, containing string) (body []byte) {
		eventually(t, func(context.Context) error {
			response, err := client.Get(shared.Config.Host + path)
			if err != nil {
				return err
			}
			defer func() { _ = response.Body.Close() }()
			if body, err = io.ReadAll(response.Body); err == nil && (response.StatusCode != http.StatusOK || !bytes.Contains(body, []byte(containing))) {
				err = fmt.Errorf("%s: %s, without %s", path, response.Status, containing)
			}
			return err
		})
		return body
	}
	for _, v := range poolVersions {
		path := "/apis/" + v.apiVersion() + "/namespaces/{namespace}/workerpools/{name}/scale"
		fetch("/openapi/v3", "apis/"+v.apiVersion()+`"`)
		checkReferences(t, fetch("/openapi/v3/apis/"+v.apiVersion(), path))
		fetch("/openapi/v2", path)
	}
	checkReferences(t, fetch("/openapi/v2", group))

	document, err := shared.Client.Discovery().OpenAPISchema()
	check(t, err)
	// Parsing the models fails on a reference that leads nowhere.
	models, err := proto.NewOpenAPIData(document)
	check(t, err)
	for _, v := range poolVersions {
		wantText(t, strings.Join(models.ListModels(), " ")+" ", "workloads."+v.name+".WorkerPool ")
	}
	checkEachKindIsDefinedOnce(t, shared, "workloads.v1.WorkerPool")
}

// checkEachKindIsDefinedOnce waits for a definition in the host's /openapi/v2, and then uses that document as client-go does.
func checkEachKindIsDefinedOnce(t *testing.T, c *testCluster, definition string) {
	t.Helper()
	var document []byte
	eventually(t, func(ctx context.Context) (err error) {
		document, err = c.Client.Discovery().RESTClient().Get().AbsPath("/openapi/v2").SetHeader("Accept", "application/json").DoRaw(ctx)
		if err == nil && !bytes.Contains(document, []byte(definition+`"`)) {
			err = fmt.Errorf("/openapi/v2 lacks %s", definition)
		}
		return err
	})
	checkReferences(t, document)
	if renamed := regexp.MustCompile(`io\.k8s\.[\w.]+_v2`).Find(document); renamed != nil {
		t.Errorf("the host has a second definition, %s", renamed)
	}
	_, err := applymetav1.NewUnstructuredExtractor(c.Client.Discovery())
	check(t, err)
}

var reference = regexp.MustCompile(`"\$ref":"#/([^"]*)"`)

func checkReferences(t *testing.T, document []byte) {
	t.Helper()
	type section map[string]json.RawMessage
	var parsed struct {
		Definitions, Parameters section
		Components              struct{ Schemas section }
	}
	check(t, json.Unmarshal(document, &parsed))
	targets := map[string]bool{}
	for prefix, names := range map[string]section{"definitions/": parsed.Definitions, "parameters/": parsed.Parameters, "components/schemas/": parsed.Components.Schemas} {
		for name := range names {
			targets[prefix+name] = true
		}
	}
	references := reference.FindAllSubmatch(document, -1)
	if len(references) == 0 {
		t.Error("the document has no references")
	}
	for _, match := range references {
		if !targets[string(match[1])] {
			t.Fatalf("the reference %s leads nowhere", match[1])
		}
	}
}
