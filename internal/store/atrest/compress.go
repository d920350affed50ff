package atrest

import (
	"bytes"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/klauspost/compress/s2"
)

// Bytes is a text in memory, which may be compressed. It never changes.
type Bytes struct {
	data []byte
	// dictionary is nil if data is the text itself.
	dictionary *s2.Dict
	length     int
}

// Len returns the length of the text.
func (b Bytes) Len() int { return b.length }

// Size returns the memory that it takes.
func (b Bytes) Size() int { return cap(b.data) }

// AppendTo adds the text to out.
func (b Bytes) AppendTo(out []byte) []byte {
	if b.dictionary == nil {
		return append(out, b.data...)
	}
	start := len(out)
	out = slices.Grow(out, b.length)[:start+b.length]
	if _, err := b.dictionary.Decode(out[start:], b.data); err != nil {
		panic("memory is corrupt: " + err.Error())
	}
	return out
}

const (
	// The first firstSamples texts stay as they are, so a small resource needs no dictionary.
	firstSamples = 32
	// A dictionary has the latest dictionaryBytes of the samples, and up to sampleBytes of each.
	dictionaryBytes = 32 << 10
	sampleBytes     = 12 << 10
)

// compressor compresses texts that are alike, such as the objects of one resource. One object
// alone hardly shrinks, but it shares its field names, most of its managedFields and many
// values with the others. So samples of the earlier texts are the dictionary for the later ones.
//
// The dictionary gets a new sample each time that the number of texts has doubled. It thus
// follows a change in the objects, and a billion texts keep no more than 26 dictionaries alive.
type compressor struct {
	texts      atomic.Uint64
	dictionary atomic.Pointer[s2.Dict]

	mu      sync.Mutex
	samples []byte
}

var scratchBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// compress keeps no reference to text.
func (c *compressor) compress(text []byte) Bytes {
	if n := c.texts.Add(1); n < firstSamples || bits.OnesCount64(n) == 1 {
		c.sample(text, n >= firstSamples)
	}
	dictionary := c.dictionary.Load()
	if dictionary == nil {
		return Bytes{data: bytes.Clone(text), length: len(text)}
	}
	scratch := scratchBuffers.Get().(*bytes.Buffer)
	defer scratchBuffers.Put(scratch)
	scratch.Grow(s2.MaxEncodedLen(len(text)))
	room := scratch.AvailableBuffer()
	return Bytes{data: bytes.Clone(dictionary.Encode(room[:cap(room)], text)), dictionary: dictionary, length: len(text)}
}

func (c *compressor) sample(text []byte, renew bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	text = text[:min(len(text), sampleBytes)]
	c.samples = slices.Concat(c.samples[max(0, len(c.samples)+len(text)-dictionaryBytes):], text)
	if renew {
		c.dictionary.Store(s2.MakeDict(c.samples, nil))
	}
}
