package encoding_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/framer"

	"github.com/strata/strata/internal/servertest"
	"github.com/strata/strata/internal/servertest/pooltest"
	v1 "github.com/strata/strata/pkg/apis/workloads/v1"
	"github.com/strata/strata/pkg/generated/clientset/versioned/scheme"
)

// history makes random requests of servers that share one etcd.
type history struct {
	*testing.T
	random *rand.Rand
	// servers start with the one that has no cache.
	servers []client
	exists  map[string]bool
	// revisions are those of all writes so far.
	revisions []string
}

func pick[T any](h *history, choices ...T) T { return choices[h.random.IntN(len(choices))] }

func TestCachedAnswersAreByteIdentical(t *testing.T) {
	etcd := servertest.StartEtcd(t)
	h := &history{T: t, random: rand.New(rand.NewPCG(6, 1)), exists: map[string]bool{}}
	// The smallest cache holds only a few of the objects.
	for _, size := range []string{"0", "8Ki", "64Mi"} {
		server := servertest.Start(t, pooltest.API(), etcd.Flag(), "--encoding-cache-size", size)
		h.servers = append(h.servers, newClient(t, server.Config))
	}
	h.servers[0].send(http.MethodPost, poolsAt("v1", "a"), asJSON, h.manifest("sentinel"))
	before := h.servers[0].hits()
	for round := range 24 {
		h.endRound(fmt.Sprint("start-", round))
		version, accept := pick(h, versions...), pick(h, asJSON, asJSON, asProtobuf, asProtobuf, asJSON+";as=PartialObjectMetadata;g=meta.k8s.io;v=v1")
		compareWatches := h.startWatches(version, accept)
		for range 6 {
			h.write()
			// This list meets whatever the watches have left in the cache.
			h.same(http.MethodGet, poolsAt(version, "")+"?resourceVersionMatch=Exact&resourceVersion="+h.latest(), strings.Replace(accept, "Metadata", "MetadataList", 1))
			h.compareLists()
			h.same(http.MethodGet, poolsAt(version, "a")+"/sentinel", accept)
		}
		for range 2 {
			h.compareTables()
		}
		end := fmt.Sprint("end-", round)
		h.endRound(end)
		compareWatches(end)
	}
	if hits := h.servers[0].hits() - before; hits < 200 {
		t.Errorf("only %d objects came from a cache, which proves little", hits)
	}
}

func (h *history) manifest(name string) []byte {
	// Quantities that are not canonical, text that JSON escapes, and fields that only v1 shows.
	return fmt.Appendf(nil, `{"apiVersion": "workloads.strata.dev/v1", "kind": "WorkerPool", "metadata": {"name": %q, "labels": {"side": "left"}},
		"spec": {"template": {"containers": [{"name": "main", "image": "main:1", "env": [{"name": "Z", "value": "<é&\u2028>"}, {"name": "A"}],
			"resources": {"requests": {"cpu": "0.5"}}}%s]},
		"autoscaling": {"maxReplicas": 9, "metrics": [{"resource": "memory", "averageValue": "1024Mi"}]}}}`,
		name, pick(h, "", `, {"name": "logs", "image": "logs:1"}`))
}

// endRound writes to an object that every watch selects.
func (h *history) endRound(text string) {
	h.record(h.servers[0].send(http.MethodPatch, poolsAt("v1", "a")+"/sentinel", asJSON, fmt.Appendf(nil, `{"metadata": {"annotations": {"round": %q}}}`, text)))
}

func (h *history) record(answer []byte) {
	var written metav1.PartialObjectMetadata
	if err := json.Unmarshal(answer, &written); err != nil {
		h.Fatal(err)
	}
	if written.ResourceVersion != "" {
		h.revisions = append(h.revisions, written.ResourceVersion)
	}
}

func (h *history) latest() string { return h.revisions[len(h.revisions)-1] }

// revision returns a recent one, mostly the latest.
func (h *history) revision() string {
	return h.revisions[max(0, len(h.revisions)-pick(h, 1, 1, 1, 2, 9))]
}

func (h *history) write() {
	namespace, name := pick(h, "a", "b"), pick(h, "p", "q", "r", "s", "t")
	id, server := namespace+"/"+name, pick(h, h.servers...)
	path := poolsAt(pick(h, versions...), namespace) + "/" + name
	if !h.exists[id] {
		h.record(server.send(http.MethodPost, poolsAt("v1", namespace), asJSON, h.manifest(name)))
		h.exists[id] = true
		return
	}
	patch := func(subresource, format string, value any) {
		h.record(server.send(http.MethodPatch, path+subresource, asJSON, fmt.Appendf(nil, format, value)))
	}
	switch h.random.IntN(7) {
	case 0:
		server.send(http.MethodDelete, path, asJSON, nil)
		h.exists[id] = false
	case 1:
		patch("/scale", `{"spec": {"replicas": %d}}`, h.random.IntN(9))
	case 2:
		patch("/status", `{"status": {"observedGeneration": %d}}`, h.random.IntN(2))
	case 3:
		// The answer has the stored object's UID and resourceVersion, and other content.
		accept, body := pick(h, asJSON, asProtobuf), fmt.Appendf(nil, `{"metadata": {"labels": {"dry": "%d"}}}`, h.random.Int())
		for _, server := range h.servers {
			if answer := server.send(http.MethodPatch, path+"?dryRun=All", accept, body); !bytes.Contains(answer, []byte("f:dry")) {
				h.Fatalf("a dry run's answer lacks its change: %s", answer)
			}
		}
	default:
		patch("", `{"metadata": {"labels": {"side": %q}}}`, pick(h, "left", "right"))
	}
}

func (h *history) same(method, path, accept string) []byte {
	want := h.servers[0].send(method, path, accept, nil)
	for _, server := range h.servers[1:] {
		if got := server.send(method, path, accept, nil); !bytes.Equal(got, want) {
			h.Fatalf("%s %s as %s:\nwith a cache: %q\nwithout: %q", method, path, accept, got, want)
		}
	}
	return want
}

// sameAtOneRevision is for a request that cannot name its revision. The servers' own
// records may raise etcd's at any time, so it asks again until the first answer still holds.
func (h *history) sameAtOneRevision(method, path, accept string) {
	for {
		var answers [][]byte
		for _, server := range slices.Concat(h.servers, h.servers[:1]) {
			answers = append(answers, server.send(method, path, accept, nil))
		}
		if !bytes.Equal(answers[0], answers[len(h.servers)]) {
			continue
		}
		for _, got := range answers {
			if !bytes.Equal(got, answers[0]) {
				h.Fatalf("%s %s as %s:\nwith a cache: %q\nwithout: %q", method, path, accept, got, answers[0])
			}
		}
		return
	}
}

func (h *history) compareLists() {
	namespace := pick(h, "", "a", "b")
	path := poolsAt(pick(h, versions...), namespace) + "?" +
		pick(h, "", "", "labelSelector=side%3Dleft", "labelSelector=absent", "fieldSelector=metadata.name!%3Dp") +
		pick(h, "", "", "", "&pretty=true")
	accept, position := pick(h, asJSON, asJSON, asProtobuf, asProtobuf, "application/yaml"), "&resourceVersionMatch=Exact&resourceVersion="+h.revision()
	if namespace != "" && h.random.IntN(6) == 0 {
		h.sameAtOneRevision(http.MethodDelete, path+"&dryRun=All", accept)
	}
	path += pick(h, "", "&limit=3")
	for position != "&continue=" {
		page, err := runtime.Decode(scheme.Codecs.UniversalDeserializer(), h.same(http.MethodGet, path+position, accept))
		if err != nil {
			h.Fatal(err)
		}
		position = "&continue=" + url.QueryEscape(page.(metav1.ListInterface).GetContinue())
	}
}

// age matches the one cell that changes by itself.
var age = regexp.MustCompile(`"([0-9]+[sm])+"`)

func (h *history) compareTables() {
	path := poolsAt(pick(h, versions...), "") + "?resourceVersionMatch=Exact&resourceVersion=" + h.revision() +
		pick(h, "", "", "&includeObject=Metadata", "&includeObject=Object", "&includeObject=None", "&pretty=true")
	accept := pick(h, asTable, asTable, asTable+","+asJSON, asTable+","+asTable+";pretty=1;q=2",
		asJSON+";as=Table;v=v1beta1;g=meta.k8s.io,"+asTable, asJSON+";as=Table;v=v1;g=meta.k8s.io;q=0.1,"+asJSON)
	ageless := func(server client) []byte { return age.ReplaceAll(server.send(http.MethodGet, path, accept, nil), nil) }
	want := ageless(h.servers[0])
	for _, server := range h.servers[1:] {
		if got := ageless(server); !bytes.Equal(got, want) {
			h.Fatalf("%s as %s:\nwith a cache: %s\nwithout: %s", path, accept, got, want)
		}
	}
}

// startWatches returns a function that compares them up to the event that holds end.
func (h *history) startWatches(version, accept string) func(end string) {
	path := poolsAt(version, "") + "?watch=true" + pick(h, "", "&labelSelector=side%3Dleft", "&labelSelector=side%3Dleft") + pick(h,
		"", "&resourceVersion="+h.revision(),
		"&sendInitialEvents=true&allowWatchBookmarks=true&resourceVersionMatch=NotOlderThan&resourceVersion="+h.latest())
	var streams []io.ReadCloser
	for _, server := range h.servers {
		// A consistent list brings the watch cache up to date, so all start from one state.
		server.send(http.MethodGet, poolsAt("v1", "")+"?labelSelector=absent", asJSON, nil)
		body := server.open(http.MethodGet, path, accept, nil).Body
		if accept == asProtobuf {
			streams = append(streams, framer.NewLengthDelimitedFrameReader(body))
		} else {
			streams = append(streams, framer.NewJSONFramedReader(body))
		}
	}
	return func(end string) {
		want := h.readEvents(streams[0], end)
		for _, stream := range streams[1:] {
			if got := h.readEvents(stream, end); !bytes.Equal(got, want) {
				h.Fatalf("%s as %s:\nwith a cache: %q\nwithout: %q", path, accept, got, want)
			}
		}
	}
}

// readEvents leaves out bookmarks, which each server sends in its own time.
func (h *history) readEvents(frames io.ReadCloser, end string) (events []byte) {
	defer func() { _ = frames.Close() }()
	buffer := make([]byte, 64<<10)
	for !bytes.Contains(events, []byte(end)) {
		n, err := frames.Read(buffer)
		if err != nil {
			h.Fatalf("%v after %q", err, events)
		}
		if !bytes.Contains(buffer[:n], []byte("BOOKMARK")) {
			events = append(events, buffer[:n]...)
		}
	}
	return events
}

func TestOneEncodingServesListsAndInitialEvents(t *testing.T) {
	server := servertest.Start(t, pooltest.API())
	c := newClient(t, server.Config)
	h := &history{T: t, random: rand.New(rand.NewPCG(6, 2))}
	// These make a list that is large enough to be compressed.
	const count = 150
	for i := range count {
		c.send(http.MethodPost, poolsAt("v1", "a"), asJSON, h.manifest(fmt.Sprintf("pool-%03d", i)))
	}
	path := poolsAt("v1beta1", "a")
	expectHits := func(what string, want int, request func()) {
		t.Helper()
		before := c.hits()
		request()
		if got := c.hits() - before; got != want {
			t.Errorf("%s had %d hits, want %d", what, got, want)
		}
	}
	list := func() {
		response := c.open(http.MethodGet, path, asJSON, nil)
		defer func() { _ = response.Body.Close() }()
		var got v1.WorkerPoolList
		if err := json.NewDecoder(response.Body).Decode(&got); err != nil || len(got.Items) != count || !response.Uncompressed {
			t.Fatalf("got %d items, compressed: %t, error: %v", len(got.Items), response.Uncompressed, err)
		}
	}
	expectHits("the first list", 0, list)
	expectHits("the second list", count, list)
	c.send(http.MethodPatch, path+"/pool-007/scale", asJSON, []byte(`{"spec": {"replicas": 7}}`))
	expectHits("a list after one write", count-1, list)
	table := func() { c.send(http.MethodGet, path, asTable, nil) }
	expectHits("the first table", 0, table)
	expectHits("the second table", count, table)
	expectHits("a get", 1, func() { c.send(http.MethodGet, path+"/pool-007", asJSON, nil) })
	c.send(http.MethodPatch, path+"/pool-008", asJSON, []byte(`{"spec": {"replicas": 8}}`))
	c.send(http.MethodGet, path+"?labelSelector=absent", asJSON, nil) // A consistent list brings the watch cache up to date.
	expectHits("a get at the version of the last write", 1, func() { c.send(http.MethodGet, path+"/pool-008", asJSON, nil) })
	expectHits("a watch", count, func() {
		h.readEvents(framer.NewJSONFramedReader(c.open(http.MethodGet, path+"?watch=true", asJSON, nil).Body), "pool-149")
	})
}
