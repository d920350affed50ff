// Package stack spares a request's goroutines the cost of growing step by step.
package stack

import "runtime"

// Reserve grows the calling goroutine's stack to 32 KiB at once. Left alone it
// doubles several times deep inside a request, and each time the runtime walks
// and moves every frame. Call it while the stack is still shallow.
//
//go:noinline
func Reserve() {
	var frame [20 << 10]byte
	runtime.KeepAlive(&frame)
}
