package servertest

import (
	"bytes"
	"strings"
	"sync"
)

// Output collects a stream, and can be read while it is written.
type Output struct {
	mu        sync.Mutex
	text      strings.Builder
	firstLine chan struct{}
	once      sync.Once
}

// NewOutput returns an empty Output.
func NewOutput() *Output { return &Output{firstLine: make(chan struct{})} }

func (o *Output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if bytes.ContainsRune(p, '\n') {
		o.once.Do(func() { close(o.firstLine) })
	}
	return o.text.Write(p)
}

func (o *Output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}
