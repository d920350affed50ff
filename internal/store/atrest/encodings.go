package atrest

import (
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/strata/strata/internal/kind"
)

// Form is one way to send a kind's objects, such as JSON at v1, or the rows of a table at v2.
type Form struct {
	budget     *Budget
	encode     func(hub kind.Object) ([]byte, error)
	compressor compressor
}

// NewForm returns a form whose encodings count against a budget. encode must depend on the object alone.
func NewForm(budget *Budget, encode func(hub kind.Object) ([]byte, error)) *Form {
	return &Form{budget: budget, encode: encode}
}

// encoding is a value in one form. The same value has another resourceVersion in the event of its deletion.
type encoding struct {
	form            *Form
	resourceVersion string
	bytes           Bytes
}

// encodingOverhead is the memory that an encoding takes beside its bytes.
const encodingOverhead = 192

// Encoded returns an object in a form. The object must be as stored. It is decoded
// and encoded only the first time, if the budget has room to keep the result.
func (o *Object) Encoded(form *Form) (Bytes, error) {
	v := o.value
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, e := range v.encodings {
		if e.form == form && e.resourceVersion == o.ResourceVersion {
			encodingHits.Inc()
			return e.bytes, nil
		}
	}
	encodingMisses.Inc()
	hub, err := o.Hub()
	if err != nil {
		return Bytes{}, err
	}
	text, err := form.encode(hub)
	if err != nil {
		return Bytes{}, err
	}
	e := &encoding{form: form, resourceVersion: o.ResourceVersion, bytes: form.compressor.compress(text)}
	if form.budget.charge(e) {
		v.encodings = append(slices.DeleteFunc(v.encodings, func(other *encoding) bool { return other.form == form }), e)
	}
	return e.bytes, nil
}

// Budget bounds the memory of encodings. Nothing is evicted: an encoding goes when its
// object has changed and has left the watch history. So a list that is larger than the
// budget goes on finding the part that fits.
type Budget struct {
	limit int64
	used  atomic.Int64
}

// NewBudget returns a budget of so many bytes.
func NewBudget(bytes int64) *Budget { return &Budget{limit: bytes} }

// charge reports whether there is room for an encoding, and takes that room until it is collected.
func (b *Budget) charge(e *encoding) bool {
	size := int64(e.bytes.Size() + encodingOverhead)
	if b.used.Add(size) > b.limit {
		b.used.Add(-size)
		return false
	}
	encodingBytes.Add(float64(size))
	runtime.AddCleanup(e, charge.release, charge{b, size})
	return true
}

type charge struct {
	budget *Budget
	size   int64
}

func (c charge) release() {
	c.budget.used.Add(-c.size)
	encodingBytes.Add(-float64(c.size))
}
