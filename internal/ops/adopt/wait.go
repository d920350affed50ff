package adopt

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	pollInterval = 50 * time.Millisecond
	// stepTimeout bounds each wait for the cluster or the servers.
	stepTimeout = time.Minute
)

// await polls until a condition holds, and otherwise returns its last error.
func await(ctx context.Context, timeout time.Duration, condition func(context.Context) error) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, pollInterval, timeout, true, func(ctx context.Context) (bool, error) {
		err := condition(ctx)
		if last == nil || ctx.Err() == nil {
			last = err
		}
		return err == nil, nil
	})
	if err != nil && last != nil && ctx.Err() == nil {
		return last
	}
	return err
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// rollBack runs do after a failure, even after an interruption, and returns the cause.
func rollBack(ctx context.Context, cause error, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*stepTimeout)
	defer cancel()
	if err := do(ctx); err != nil {
		return fmt.Errorf("%w; going back failed too: %w", cause, err)
	}
	return cause
}
