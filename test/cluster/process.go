package cluster

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// stopTimeout is how long a process may take to end after SIGTERM.
const stopTimeout = 30 * time.Second

// Process is a running program whose output goes to a file.
type Process struct {
	logPath string
	cmd     *exec.Cmd
	exited  chan struct{}
	err     error
}

// StartProcess runs a program and appends its output to logPath.
func StartProcess(logPath, program string, args ...string) (*Process, error) {
	return StartCommand(logPath, exec.Command(program, args...))
}

// StartCommand is StartProcess for a command with its own environment or folder.
// A stream that the command already sends elsewhere is not in the log.
func StartCommand(logPath string, cmd *exec.Cmd) (*Process, error) {
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	if cmd.Stdout == nil {
		cmd.Stdout = log
	}
	if cmd.Stderr == nil {
		cmd.Stderr = log
	}
	dieWithParent(cmd)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Process{logPath: logPath, cmd: cmd, exited: make(chan struct{})}
	go func() {
		p.err = cmd.Wait()
		close(p.exited)
	}()
	return p, nil
}

// Background starts a command for a test, and kills it when the test ends.
func Background(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p, err := StartCommand(filepath.Join(t.TempDir(), "log"), cmd)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Kill)
	return p
}

// PID returns the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Log returns all that the process has printed.
func (p *Process) Log() string {
	text, err := os.ReadFile(p.logPath)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

// Exited is closed when the process has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Wait waits until the process has ended, and returns what exec.Cmd's Wait does.
func (p *Process) Wait() error {
	<-p.exited
	return p.err
}

// Running reports whether the process has not ended yet.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Signal sends the process a signal.
func (p *Process) Signal(signal os.Signal) error { return p.cmd.Process.Signal(signal) }

// Stop sends SIGTERM and returns an error unless the process exits with 0.
func (p *Process) Stop() error {
	_ = p.Signal(syscall.SIGTERM) // It may have ended already.
	select {
	case <-p.exited:
		return p.err
	case <-time.After(stopTimeout):
		p.Kill()
		return fmt.Errorf("%s ignored SIGTERM for %s", p.cmd.Path, stopTimeout)
	}
}

// Kill ends the process at once and waits until it is gone.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // It may have ended already.
	<-p.exited
}

// WaitFor polls until ready returns nil. It gives up when the process ends,
// and its error then holds the end of the log.
func (p *Process) WaitFor(ctx context.Context, ready func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		select {
		case <-p.exited:
			cancel(fmt.Errorf("it ended with %s", p.cmd.ProcessState))
		case <-ctx.Done():
		}
	}()
	if err := Eventually(ctx, ready); err != nil {
		lines := strings.Split(p.Log(), "\n")
		tail := strings.Join(lines[max(0, len(lines)-30):], "\n")
		return fmt.Errorf("waiting for %s: %w\n%s", filepath.Base(p.cmd.Path), err, tail)
	}
	return nil
}

// WaitForLog waits until the process has printed a text.
func (p *Process) WaitForLog(ctx context.Context, text string) error {
	return p.WaitFor(ctx, func(context.Context) error {
		if !strings.Contains(p.Log(), text) {
			return fmt.Errorf("it has not printed %q", text)
		}
		return nil
	})
}

// StandaloneReady is what a standalone server prints when it is ready.
const StandaloneReady = "export KUBECONFIG="
