package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"
)

const (
	// patience bounds each wait. It is long because the machine may be busy.
	patience     = 3 * time.Minute
	pollInterval = 50 * time.Millisecond
	stopGrace    = 30 * time.Second
)

// Root returns the top folder of the source tree.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// Tool returns the path of a program that hack/install-tools.sh installs.
func Tool(name string) (string, error) {
	dir := os.Getenv("STRATA_TOOLS")
	if dir == "" {
		dir = "bin"
	}
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(Root(), dir)
	}
	path, err := exec.LookPath(filepath.Join(dir, name))
	if err != nil {
		return "", fmt.Errorf("%s is not in %s: run hack/install-tools.sh", name, dir)
	}
	return path, nil
}

// Build compiles the main package in dir, which is absolute or relative to
// Root, and writes the program to output.
func Build(ctx context.Context, dir, output string) error {
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(Root(), dir)
	}
	build := exec.CommandContext(ctx, "go", "build", "-ldflags=-w", "-o", output, ".")
	build.Dir = dir
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building %s: %w\n%s", dir, err, out)
	}
	return nil
}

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
func StartCommand(logPath string, cmd *exec.Cmd) (*Process, error) {
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	cmd.Stdout, cmd.Stderr = log, log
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

// Signal sends the process a signal.
func (p *Process) Signal(signal os.Signal) error { return p.cmd.Process.Signal(signal) }

// Stop sends SIGTERM and returns an error unless the process exits with 0.
func (p *Process) Stop() error {
	_ = p.Signal(syscall.SIGTERM) // It may have ended already.
	select {
	case <-p.exited:
		return p.err
	case <-time.After(stopGrace):
		p.Kill()
		return fmt.Errorf("%s ignored SIGTERM for %s", p.cmd.Path, stopGrace)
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

// Eventually polls until condition returns nil, or else returns its last error.
func Eventually(ctx context.Context, condition func(context.Context) error) error {
	return EventuallyAfter(ctx, 0, condition)
}

// EventuallyAfter is Eventually for a condition that may take longer than usual.
func EventuallyAfter(ctx context.Context, longer time.Duration, condition func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience+longer)
	defer cancel()
	var last error
	for interval := pollInterval; ; interval = min(interval+interval/4, 5*pollInterval) {
		err := condition(ctx)
		if err == nil {
			return nil
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		select {
		case <-ctx.Done():
			return errors.Join(context.Cause(ctx), last)
		case <-time.After(interval):
		}
	}
}
