package atrest

import (
	"runtime"
	"slices"
	"sync/atomic"
	"time"
)

// Form is one way to send a kind's objects, such as JSON at v1, or the rows of a table at v2.
type Form struct {
	budget     *Budget
	encode     func(*Object) ([]byte, error)
	compressor compressor
	// lastUsed is in Unix seconds.
	lastUsed atomic.Int64
}

// NewForm returns a form whose encodings count against a budget. encode must depend on the object alone.
func NewForm(budget *Budget, encode func(*Object) ([]byte, error)) *Form {
	return &Form{budget: budget, encode: encode}
}

// idleAfter is how long a form must have gone unused before another may take its room.
const idleAfter = time.Minute

// Use notes that a request is about to ask for encodings in this form.
func (f *Form) Use() *Form {
	f.lastUsed.Store(time.Now().Unix())
	return f
}

func (f *Form) isIdle() bool { return time.Since(time.Unix(f.lastUsed.Load(), 0)) > idleAfter }

// encoding is a value in one form. The same value has another resourceVersion in the event of its deletion.
type encoding struct {
	form            *Form
	resourceVersion string
	bytes           Bytes
	// cleanup gives the encoding's room back when it is collected.
	cleanup runtime.Cleanup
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
		if e.form == form && e.resourceVersion == o.ResourceVersion && !v.unreadable.Load() {
			encodingHits.Inc()
			return e.bytes, nil
		}
	}
	encodingMisses.Inc()
	text, err := form.encode(o)
	if err != nil {
		return Bytes{}, err
	}
	e := &encoding{form: form, resourceVersion: o.ResourceVersion, bytes: form.compressor.compress(text)}
	if !form.budget.hasRoom(e.size()) {
		idle := slices.IndexFunc(v.encodings, func(other *encoding) bool { return other.form.isIdle() })
		if idle < 0 {
			return e.bytes, nil
		}
		v.encodings[idle].release()
		v.encodings = slices.Delete(v.encodings, idle, idle+1)
	}
	if form.budget.hasRoom(e.size()) {
		e.charge()
		v.encodings = append(slices.DeleteFunc(v.encodings, func(other *encoding) bool { return other.form == form }), e)
	}
	return e.bytes, nil
}

// Budget bounds the memory of encodings. An encoding goes when its object has changed and has
// left the watch history, or when the budget is full and its form is idle. A form in use keeps
// its room, so a list that is larger than the budget goes on finding the part that fits.
type Budget struct {
	limit int64
	used  atomic.Int64
}

// NewBudget returns a budget of so many bytes.
func NewBudget(bytes int64) *Budget { return &Budget{limit: bytes} }

func (b *Budget) hasRoom(size int64) bool { return b.used.Load()+size <= b.limit }

// charge is room in a budget, and a negative size gives it back.
type charge struct {
	budget *Budget
	size   int64
}

func (c charge) apply() {
	c.budget.used.Add(c.size)
	encodingBytes.Add(float64(c.size))
}

// charge takes room for an encoding until it is released or collected.
func (e *encoding) charge() {
	charge{e.form.budget, e.size()}.apply()
	e.cleanup = runtime.AddCleanup(e, charge.apply, charge{e.form.budget, -e.size()})
}

func (e *encoding) release() {
	e.cleanup.Stop()
	charge{e.form.budget, -e.size()}.apply()
}

func (e *encoding) size() int64 { return int64(e.bytes.Size() + encodingOverhead) }
