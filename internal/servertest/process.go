package servertest

import (
	"context"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"testing"

	"github.com/strata/strata/test/cluster"
)

var strataBinary = sync.OnceValues(func() (string, error) { return cluster.Program(context.Background(), "cmd/strata") })

// Binary returns the path of the strata binary, which is built at most once.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := strataBinary()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// Process is a Server that runs as a child process. Stop sends it SIGTERM.
type Process struct {
	*Server
	process *cluster.Process
}

// StartProcess runs a binary's serve command and waits until it is ready.
func StartProcess(t testing.TB, binary string, flags ...string) *Process {
	t.Helper()
	p := NewProcess(t, binary)
	p.Restart(flags...)
	return p
}

// NewProcess returns a process that has not been started yet.
func NewProcess(t testing.TB, binary string) *Process {
	p := &Process{Server: newServer(t)}
	p.launch = func(args []string, stdout, stderr *Output) (func(), func() error) {
		cmd := exec.Command(binary, args...)
		cmd.Stdout, cmd.Stderr = stdout, stderr
		process := cluster.Background(t, cmd)
		p.process = process
		// This runs before Background's kill, so that every test checks a clean end.
		t.Cleanup(p.Stop)
		return func() { _ = process.Signal(syscall.SIGTERM) }, process.Wait
	}
	return p
}

// Pid returns the id of the latest run.
func (p *Process) Pid() int { return p.process.PID() }

// Signal sends a signal to the latest run.
func (p *Process) Signal(signal os.Signal) error { return p.process.Signal(signal) }

// Kill ends the process as kill -9 does, and waits until it has gone.
func (p *Process) Kill() {
	p.process.Kill()
	p.stop = nil
}
