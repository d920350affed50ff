package limits

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/strata/strata/internal/extent"
	"github.com/strata/strata/internal/kind/quantity"
	v1 "github.com/strata/strata/pkg/apis/workloads/v1"
)

// fewItems is within a fuzzer's reach.
var fewItems = extent.Limit{Entries: 1 << 30, Items: 3}

// FuzzShape compares the quick count with that of a real parser.
func FuzzShape(f *testing.F) {
	for _, seed := range []string{`[{},{},{}]`, `{"a":[ {}, {"b":[{},{}]}]}`, `["\\",{},"\"[{,{,{,{"]`, strings.Repeat("[", 101) + strings.Repeat("]", 101)} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		err := fewItems.Check(data)
		if !json.Valid(data) {
			return
		}
		var open []json.Delim
		depth, items := 0, 0
		tokens := json.NewDecoder(bytes.NewReader(data))
		tokens.UseNumber()
		for token, end := tokens.Token(); end == nil; token, end = tokens.Token() {
			switch delim, _ := token.(json.Delim); delim {
			case '{', '[':
				if delim == '{' && len(open) > 0 && open[len(open)-1] == '[' {
					items++
				}
				open = append(open, delim)
				depth = max(depth, len(open))
			case '}', ']':
				open = open[:len(open)-1]
			}
		}
		if past := depth > extent.MaxDepth || items > fewItems.Items; past != (err != nil) {
			t.Errorf("%d levels and %d objects in lists gave: %v", depth, items, err)
		}
	})
}

// FuzzProtobufCount does the same against the generated decoder.
func FuzzProtobufCount(f *testing.F) {
	for variables := range 4 {
		pool := v1.WorkerPool{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"a": "\x12\x00"}, OwnerReferences: make([]metav1.OwnerReference, 1)}}
		pool.Spec.Template.Containers = []v1.Container{{Command: []string{"a"}, Env: make([]v1.EnvVar, variables)}}
		seed, err := pool.Marshal()
		if err != nil {
			f.Fatal(err)
		}
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		passes := func(data []byte) bool { return checkProtobuf(fewItems, data, reflect.TypeFor[v1.WorkerPool]()) == nil }
		passed := passes(data)
		var pool v1.WorkerPool
		if quantity.CheckProtobuf(data, new(v1.WorkerPool).Unmarshal) != nil || pool.Unmarshal(data) != nil {
			return
		}
		items := len(pool.OwnerReferences) + len(pool.ManagedFields) + len(pool.Status.Conditions) + len(pool.Spec.Template.Containers)
		for _, container := range pool.Spec.Template.Containers {
			items += len(container.Env)
		}
		if pool.Spec.Autoscaling != nil {
			items += len(pool.Spec.Autoscaling.Metrics)
		}
		canonical, err := pool.Marshal()
		if within := items <= fewItems.Items; err != nil || (passed && !within) || passes(canonical) != within {
			t.Errorf("with %d objects in lists, it passed: %t, and encoded anew: %t, %v", items, passed, passes(canonical), err)
		}
	})
}

// FuzzEmptyDocuments checks that those around a YAML body change nothing.
func FuzzEmptyDocuments(f *testing.F) {
	for _, seed := range []string{"a: b\n", "---\r\na: [&x 1, *x]\r\n", "# note\n{a: 1}\n...\n", "a: |\n  ---\n", "a: 1\n---\nb: 2\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, body string) {
		// A byte order mark is gone by now, and a directive must come first.
		if body += "\n"; !utf8.ValidString(body) || strings.ContainsAny(body, "\ufeff%") {
			return
		}
		_, want, err := extent.ReadYAML([]byte(body))
		if err != nil || !bytes.HasPrefix(want, []byte("{")) {
			return
		}
		if _, got, err := extent.ReadYAML([]byte("---\n# nothing\n---\n" + body + "---\n")); err != nil || !bytes.Equal(got, want) {
			t.Errorf("got %s, %v, want %s", got, err, want)
		}
	})
}
