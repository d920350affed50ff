package atrest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"
	"testing/fstest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/strata/strata/internal/etcd/stored"
	"github.com/strata/strata/internal/kind/crdfiles"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestEveryTextComesBackWhole(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var c compressor
	var texts [][]byte
	var held []Bytes
	for i := range 600 {
		text := make([]byte, []int{0, 1, 20, 3000, 200_000}[i%5]/(1+i/100))
		for j := range text {
			text[j] = byte(random.IntN(1 + i%7*40))
		}
		texts, held = append(texts, text), append(held, c.compress(text))
	}
	for i, text := range texts {
		if got := held[i].AppendTo([]byte("start")); !bytes.Equal(got, append([]byte("start"), text...)) || held[i].Len() != len(text) {
			t.Fatalf("text %d, of %d bytes, came back as %d other bytes", i, len(text), len(got))
		}
	}
}

func TestTextsThatAreAlikeShrink(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var c compressor
	// The objects change their looks after a while.
	for _, count := range []int{40, 100} {
		var common []byte
		for range 100 {
			common = fmt.Appendf(common, "%x", random.Uint64())
		}
		var last Bytes
		for i := range count {
			last = c.compress(fmt.Appendf(nil, "name-%d %s", i, common))
		}
		if last.Size() > last.Len()/10 {
			t.Errorf("%d bytes take %d", last.Len(), last.Size())
		}
	}
}

type countingObserver struct{ decoded int }

func (c *countingObserver) Decoded(stored.Object)                   { c.decoded++ }
func (c *countingObserver) Unidentified(cause error) error          { return cause }
func (c *countingObserver) Unreadable(_ *Object, cause error) error { return cause }

const lamps = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: lamps.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Lamp, plural: lamps}
  versions:
  - name: v1
    served: true
    storage: true
    selectableFields: [{jsonPath: .spec.room}]
    schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {room: {type: string}}}}}}
`

func newCodec() (*Codec, *countingObserver) {
	k := must(must(crdfiles.ReadFS(fstest.MapFS{"lamps.yaml": {Data: []byte(lamps)}})).Kinds())[0]
	observer := &countingObserver{}
	return NewCodec(k, stored.NewFormat(k), observer), observer
}

func lamp(c *Codec, rest string) *Object {
	obj, _, err := c.Decode([]byte(`{"kind":"Lamp","apiVersion":"example.com/v1","metadata":{"name":"a","namespace":"b"`+rest), nil, nil)
	must(obj, err).(*Object).ResourceVersion = "1"
	return obj.(*Object)
}

func TestSelectorsDecodeOnlyWhatTheyNeed(t *testing.T) {
	const whole, broken = `,"labels":{"on":"yes"}},"spec":{"room":"hall"}}`, `,"labels":7}}`
	for _, c := range []struct {
		rest, byLabel, byField string
		matches                bool
		decoded                int
	}{
		{whole, "", "metadata.name=a", true, 0},
		{whole, "on=yes", "", true, 0},
		{whole, "on=no", "", false, 0},
		{whole, "on=yes", "metadata.name!=a", false, 0},
		{whole, "on=yes", "v1/spec.room=hall,metadata.namespace=b", true, 1},
		{whole, "on=no", "v1/spec.room=hall", false, 1},
		{whole, "", "v1/spec.room=attic", false, 1},
		// The answer is to fail on it, and not to lack it.
		{broken, "on=no", "", true, 0},
		{broken, "", "v1/spec.room=attic", true, 0},
		{broken, "on=no", "metadata.name=other", false, 0},
	} {
		codec, observer := newCodec()
		object, predicate := lamp(codec, c.rest), Select(must(labels.Parse(c.byLabel)), must(fields.ParseSelector(c.byField)))
		for range 2 {
			if got := must(predicate.Matches(object)); got != c.matches || observer.decoded != c.decoded {
				t.Errorf("%+v: got %t after %d decodings", c, got, observer.decoded)
			}
		}
	}
}

func TestAnEncodingIsKeptWithinTheBudgetAndFreedWithItsObject(t *testing.T) {
	codec, observer := newCodec()
	budget := NewBudget(encodingOverhead + 100)
	form := NewForm(budget, func(o *Object) ([]byte, error) {
		return []byte("at " + must(o.Hub()).GetResourceVersion()), nil
	}).Use()
	expect := func(o *Object, text string, decoded int) {
		t.Helper()
		if got := string(must(o.Encoded(form)).AppendTo(nil)); got != text || observer.decoded != decoded {
			t.Errorf("got %q after %d decodings, want %q after %d", got, observer.decoded, text, decoded)
		}
	}
	first, second := lamp(codec, "}}"), lamp(codec, "}}")
	expect(first, "at 1", 1)
	expect(first, "at 1", 1)
	deleted := first.DeepCopyObject().(*Object)
	deleted.ResourceVersion = "2"
	expect(deleted, "at 2", 2)
	// There is no room for this one.
	expect(second, "at 1", 3)
	expect(second, "at 1", 4)
	runtime.KeepAlive(first)

	if err := wait.PollUntilContextTimeout(t.Context(), time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		runtime.GC()
		return budget.used.Load() == 0, nil
	}); err != nil {
		t.Fatal(errors.Join(errors.New("the budget was not given back"), err))
	}
	expect(second, "at 1", 5)
	expect(second, "at 1", 5)

	// A form takes the room of another only once that is idle.
	earlier := form
	form = NewForm(budget, earlier.encode).Use()
	expect(second, "at 1", 6)
	earlier.lastUsed.Store(0)
	expect(second, "at 1", 7)
	expect(second, "at 1", 7)
}

func TestTheEventOfAWriteSharesItsValue(t *testing.T) {
	codec, _ := newCodec()
	data := lamp(codec, "}}").JSON()
	written := codec.ForEtcd(&metav1.PartialObjectMetadata{}, data)
	if lamp(codec, "}}").value != written.value || lamp(codec, `},"spec":{}}`).value == written.value {
		t.Error("only an equal value may be shared, and it must be")
	}
}

func TestAValueThatASelectorCouldNotJudgeGivesNoMetadata(t *testing.T) {
	codec, _ := newCodec()
	object := lamp(codec, `},"spec":{"ro`)
	predicate := Select(labels.Everything(), fields.OneTermEqualSelector("v1/spec.room", "attic"))
	if !must(predicate.Matches(object)) || object.LoadMetadata() == nil {
		t.Error("a list of metadata would lack the object, or have it although it may not match")
	}
}
