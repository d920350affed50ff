package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"
)

// WaitTimeout bounds each wait. It is long because the machine may be busy.
const WaitTimeout = 3 * time.Minute

// Eventually polls until condition returns nil, or else returns its last error.
func Eventually(ctx context.Context, condition func(context.Context) error) error {
	return Poll(ctx, 250*time.Millisecond, WaitTimeout, condition)
}

// Poll is Eventually with other limits. The pause between attempts grows to longestPause.
func Poll(ctx context.Context, longestPause, timeout time.Duration, condition func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var last error
	for pause := min(50*time.Millisecond, longestPause); ; pause = min(pause+pause/4, longestPause) {
		err := condition(ctx)
		if err == nil {
			return nil
		}
		// An attempt that the timeout cut short says less than the one before it.
		if last == nil || ctx.Err() == nil {
			last = err
		}
		select {
		case <-ctx.Done():
			return errors.Join(context.Cause(ctx), last)
		case <-time.After(pause):
		}
	}
}

// Listens returns a condition that holds when a TCP address accepts a connection.
func Listens(address string) func(context.Context) error {
	return func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		if err != nil {
			return err
		}
		return conn.Close()
	}
}

// answersOK returns a condition that holds when a GET of url gets 200.
func answersOK(client *http.Client, url string) func(context.Context) error {
	return func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return err
		}
		response, err := client.Do(request)
		if err != nil {
			return err
		}
		defer func() { _ = response.Body.Close() }()
		body, err := io.ReadAll(response.Body)
		if err == nil && response.StatusCode != http.StatusOK {
			err = fmt.Errorf("GET %s: %s\n%s", url, response.Status, body)
		}
		return err
	}
}
