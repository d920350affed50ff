package watches_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/strata/strata/internal/servertest"
	"github.com/strata/strata/internal/servertest/pooltest"
)

func poolsAt(version string) string {
	return "/apis/workloads.strata.dev/" + version + "/namespaces/default/workerpools"
}

func send(t *testing.T, s *servertest.Server, method, path, contentType, body string) string {
	t.Helper()
	code, answer := servertest.Do(t, s.Config, servertest.Request{Method: method, Path: path, ContentType: contentType, Body: body})
	if code >= http.StatusMultipleChoices {
		t.Fatalf("%s %s: %d: %.300s", method, path, code, answer)
	}
	return answer
}

func createPool(t *testing.T, s *servertest.Server, name, image string) {
	t.Helper()
	send(t, s, http.MethodPost, poolsAt("v1alpha1"), "", fmt.Sprintf(`{"metadata": {"name": %q}, "spec": {"image": %q}}`, name, image))
}

func open(t *testing.T, config *rest.Config, path string, header http.Header) io.Reader {
	t.Helper()
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		t.Fatal(err)
	}
	req, err := http.NewRequestWithContext(context.Background(), http.MethodGet, config.Host+path, nil)
	if err != nil {
		t.Fatal(err)
	}
	req.Header = header
	response, err := client.Do(req)
	if err != nil || response.StatusCode >= http.StatusMultipleChoices {
		t.Fatal(response, err)
	}
	t.Cleanup(func() { _ = response.Body.Close() })
	return response.Body
}

// withoutWatchList makes a reflector list first, as it does against an older server.
type withoutWatchList struct{ *cache.ListWatch }

func (withoutWatchList) IsWatchListSemanticsUnSupported() bool { return true }

func TestAWatchFromTheFutureEnds(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, pooltest.API())
	createPool(t, s, "pool", "image")
	const future = "9000000000"
	for _, query := range []string{"", "&fieldSelector=metadata.name=pool", "&sendInitialEvents=false&resourceVersionMatch=NotOlderThan"} {
		if events := send(t, s, http.MethodGet, poolsAt("v1")+"?watch=true&resourceVersion="+future+query, "", ""); !strings.Contains(events, `"code":410`) {
			t.Errorf("with %q: %s", query, events)
		}
	}

	if _, refusal := s.Do(servertest.Request{Method: http.MethodGet, Path: poolsAt("v1") + "?resourceVersion=" + future}); !strings.Contains(refusal, "ResourceVersionTooLarge") || strings.Contains(refusal, "retryAfter") {
		t.Errorf("a list from the future: %s", refusal)
	}

	t.Run("but not one that is only ahead of the cache", func(t *testing.T) {
		elsewhere, err := s.Etcd().Put(t.Context(), "/elsewhere", "")
		if err != nil {
			t.Fatal(err)
		}
		events := open(t, s.Config, fmt.Sprint(poolsAt("v1"), "?watch=true&resourceVersion=", elsewhere.Header.Revision), http.Header{})
		createPool(t, s, "next", "image")
		if event, err := bufio.NewReader(events).ReadString('\n'); !strings.Contains(event, `"name":"next"`) {
			t.Errorf("got %q, %v", event, err)
		}
	})

	t.Run("and client-go lists again", func(t *testing.T) {
		pools := dynamic.NewForConfigOrDie(s.Config).Resource(schema.GroupVersionResource{Group: "workloads.strata.dev", Version: "v1", Resource: "workerpools"})
		var moved atomic.Bool
		source := withoutWatchList{&cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				if moved.Swap(true) {
					return pools.List(ctx, options)
				}
				// The first list comes from a server with a longer history.
				list := &unstructured.UnstructuredList{}
				list.SetResourceVersion(future)
				return list, nil
			},
			WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
				return pools.Watch(ctx, options)
			},
		}}
		store := cache.NewStore(cache.MetaNamespaceKeyFunc)
		go cache.NewReflector(source, &unstructured.Unstructured{}, store, 0).RunWithContext(t.Context())
		servertest.Eventually(t, func() error {
			if _, found, _ := store.GetByKey("default/pool"); !found {
				return fmt.Errorf("the reflector has only %v", store.ListKeys())
			}
			return nil
		})
	})
}

// freezingConn stops reading when told to, like a client whose process is suspended.
type freezingConn struct {
	net.Conn
	frozen *atomic.Bool
	ended  <-chan struct{}
}

func (c freezingConn) Read(p []byte) (int, error) {
	if c.frozen.Load() {
		<-c.ended
	}
	return c.Conn.Read(p)
}

// stallWatchers opens a watch in each way that can stall, and writes until the cache has dropped them.
func stallWatchers(t *testing.T, s *servertest.Server) {
	createPool(t, s, "pool", strings.Repeat("x", 200<<10))
	var frozen atomic.Bool
	webSocket := http.Header{"Connection": {"Upgrade"}, "Upgrade": {"websocket"}, "Origin": {"https://localhost"},
		"Sec-Websocket-Version": {"13"}, "Sec-Websocket-Key": {"MDEyMzQ1Njc4OWFiY2RlZg=="}}
	for _, way := range []struct {
		protocol string
		header   http.Header
		freezes  bool
	}{{"http/1.1", http.Header{}, false}, {"http/1.1", webSocket, false}, {"h2", http.Header{}, false}, {"h2", http.Header{}, true}} {
		config := rest.CopyConfig(s.Config)
		config.NextProtos = []string{way.protocol}
		config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := (&net.Dialer{}).DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			err = conn.(*net.TCPConn).SetReadBuffer(64 << 10)
			if way.freezes {
				conn = freezingConn{conn, &frozen, t.Context().Done()}
			}
			return conn, err
		}
		open(t, config, poolsAt("v1")+"?watch=true", way.header)
	}
	frozen.Store(true)
	for step := range 70 {
		send(t, s, http.MethodPatch, poolsAt("v1")+"/pool", "application/merge-patch+json", fmt.Sprintf(`{"metadata": {"labels": {"step": "%d"}}}`, step))
	}
}

// These servers are processes, as metrics and the libraries' log are a whole process's.
func TestStalledWatchersAreClosed(t *testing.T) {
	t.Parallel()
	s := servertest.StartProcess(t, servertest.Binary(t)).Server
	stallWatchers(t, s)
	none := regexp.MustCompile(`apiserver_longrunning_requests{.*verb="WATCH",version="v1"} 0\n`)
	servertest.Eventually(t, func() error {
		if !none.MatchString(send(t, s, http.MethodGet, "/metrics", "", "")) {
			return fmt.Errorf("the metrics lack %v", none)
		}
		return nil
	})
}

func TestStalledWatchersDoNotHoldUpAShutdown(t *testing.T) {
	t.Parallel()
	s := servertest.StartProcess(t, servertest.Binary(t)).Server
	stallWatchers(t, s)
	if s.Stop(); strings.Contains(s.Log(), "Failed to shutdown") {
		t.Error(s.Log())
	}
}
