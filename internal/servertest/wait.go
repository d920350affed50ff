package servertest

import (
	"context"
	"testing"
	"time"

	"github.com/strata/strata/test/cluster"
)

// WaitTimeout bounds every wait, and allows for a heavily loaded machine.
const WaitTimeout = cluster.WaitTimeout

// Eventually waits until check returns nil, and fails the test with its last
// error if it never does.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	// The test's own context would not do, as it ends before the cleanups run.
	if err := cluster.Poll(context.Background(), 50*time.Millisecond, WaitTimeout, func(context.Context) error { return check() }); err != nil {
		t.Fatal(err)
	}
}
