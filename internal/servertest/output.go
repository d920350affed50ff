package servertest

import (
	"bytes"
	"strings"
	"sync"
	"testing"
	"time"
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

// Eventually waits until check returns nil, and fails the test with its last
// error if it never does.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			t.Fatalf("still after %v: %v", Patience, err)
		}
		time.Sleep(50 * time.Millisecond)
	}
}
