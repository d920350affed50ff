package cluster

import (
	"context"
	"errors"
	"os/exec"
	"strings"
	"testing"
	"time"
)

func TestAWaitEndsWithItsProcess(t *testing.T) {
	p := Background(t, exec.Command("sh", "-c", "echo last words >&2; exit 3"))
	err := p.WaitForLog(t.Context(), "never printed")
	if err == nil || !strings.Contains(err.Error(), "exit status 3") || !strings.Contains(err.Error(), "last words") {
		t.Errorf("got %v, want the exit status and the log", err)
	}
	if p.Running() || p.Wait() == nil {
		t.Errorf("running is %t, and the result %v", p.Running(), p.Wait())
	}
}

func TestABackgroundProcessEndsWithItsTest(t *testing.T) {
	var p *Process
	t.Run("owner", func(t *testing.T) {
		p = Background(t, exec.Command("sh", "-c", "echo ready; exec sleep 600"))
		if err := p.WaitForLog(t.Context(), "ready"); err != nil {
			t.Fatal(err)
		}
	})
	if p.Running() {
		t.Error("it still runs")
	}
}

func TestPollKeepsTheLastWholeAttemptsError(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	reason, attempts := errors.New("not yet"), 0
	err := Poll(ctx, time.Millisecond, WaitTimeout, func(ctx context.Context) error {
		if attempts++; attempts == 1 {
			return reason
		}
		cancel()
		return ctx.Err()
	})
	if !errors.Is(err, reason) {
		t.Errorf("got %v", err)
	}
}
