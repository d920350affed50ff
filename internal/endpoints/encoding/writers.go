package encoding

import (
	"bufio"
	"bytes"
	"io"
	"sync"
)

const bigWrite = 256 << 10

var (
	bigWriters = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, bigWrite) }}
	buffers    = sync.Pool{New: func() any { return new(bytes.Buffer) }}
)

// bigWriter gathers small writes. Each one that reaches the connection costs a
// frame and a system call, here and again in the aggregator's proxy.
type bigWriter struct{ *bufio.Writer }

func newBigWriter(w io.Writer) bigWriter {
	b := bigWriter{bigWriters.Get().(*bufio.Writer)}
	b.Reset(w)
	return b
}

// room returns an empty slice in the writer's own buffer, with room for so many bytes if the buffer is that large.
func (b bigWriter) room(bytes int) []byte {
	if b.Available() < bytes {
		_ = b.Flush() // The next write returns the same error.
	}
	return b.AvailableBuffer()
}

func (b bigWriter) release() {
	b.Reset(nil)
	bigWriters.Put(b.Writer)
}

func getBuffer() *bytes.Buffer { return buffers.Get().(*bytes.Buffer) }

func putBuffer(b *bytes.Buffer) {
	b.Reset()
	buffers.Put(b)
}

func writeAll(w io.Writer, parts ...[]byte) error {
	for _, part := range parts {
		if _, err := w.Write(part); err != nil {
			return err
		}
	}
	return nil
}
