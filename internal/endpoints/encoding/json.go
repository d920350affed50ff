package encoding

import (
	"bytes"
	"encoding/json"
	"io"
	"iter"
	"reflect"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/store/atrest"
)

var comma = []byte(",")

type jsonFormat struct{}

func (jsonFormat) fits(view, list reflect.Type) bool {
	custom := reflect.TypeFor[json.Marshaler]()
	return view.Field(0).Type == reflect.TypeFor[metav1.TypeMeta]() && list.Field(list.NumField()-1).Tag.Get("json") == "items" &&
		!reflect.PointerTo(list).Implements(custom) &&
		(!reflect.PointerTo(view).Implements(custom) || reflect.PointerTo(view).Implements(reflect.TypeFor[kind.SelfDescribing]()))
}

func (jsonFormat) item(view kind.Object) ([]byte, error) { return kind.Marshal(view) }

func (jsonFormat) writeList(w bigWriter, empty runtime.Object, items iter.Seq[atrest.Bytes]) error {
	if err := meta.SetList(empty, []runtime.Object{}); err != nil {
		return err
	}
	shell, err := json.Marshal(empty)
	if err != nil {
		return err
	}
	before := bytes.TrimSuffix(shell, []byte("]}"))
	for item := range items {
		if err := writeAll(w, item.AppendTo(append(w.room(len(before)+item.Len()), before...))); err != nil {
			return err
		}
		before = comma
	}
	return writeAll(w, []byte("]}\n"))
}

// Kinds, groups, versions and event types have no character that JSON escapes.

func (jsonFormat) writeObject(w io.Writer, gvk schema.GroupVersionKind, item []byte) error {
	if bytes.HasPrefix(item, []byte(`{"kind":`)) {
		return writeJoined(w, "", item, "\n")
	}
	start := `{"kind":"` + gvk.Kind + `","apiVersion":"` + gvk.Group + "/" + gvk.Version + `",`
	return writeJoined(w, start, item[len("{"):], "\n")
}

// writeJSONEvent spares encoding/json a pass over an object that it has just written.
func writeJSONEvent(w io.Writer, event *metav1.WatchEvent) error {
	return writeJoined(w, `{"type":"`+event.Type+`","object":`, bytes.TrimSpace(event.Object.Raw), "}\n")
}

// writeJoined makes one write, which a WebSocket turns into one message.
func writeJoined(w io.Writer, start string, middle []byte, end string) error {
	buffer := getBuffer()
	defer putBuffer(buffer)
	buffer.WriteString(start)
	buffer.Write(middle)
	buffer.WriteString(end)
	return writeAll(w, buffer.Bytes())
}

// indentingEncoder indents the JSON that its encoder makes from stored encodings. Indenting
// what the plain serializer has indented already changes nothing.
type indentingEncoder struct{ runtime.Encoder }

func (e indentingEncoder) Encode(obj runtime.Object, w io.Writer) error {
	var compact, indented bytes.Buffer
	if err := e.Encoder.Encode(obj, &compact); err != nil {
		return err
	}
	if err := json.Indent(&indented, bytes.TrimSpace(compact.Bytes()), "", "  "); err != nil {
		return err
	}
	return writeAll(w, indented.Bytes())
}
