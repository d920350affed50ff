package servertest

import (
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
)

var binaries sync.Map

// Binary returns the path of the strata binary. Go builds it at most once, and
// keeps it in the build cache.
func Binary(t testing.TB) string {
	t.Helper()
	return Build(t, "github.com/strata/strata/cmd/strata")
}

// Build is Binary for any main package that the module can build.
func Build(t testing.TB, pkg string) string {
	t.Helper()
	build, _ := binaries.LoadOrStore(pkg, sync.OnceValues(func() ([]byte, error) {
		// go run keeps what it links in the cache, and echo tells where.
		cmd := exec.Command("go", "run", "-exec", "echo", pkg)
		cmd.Stderr = os.Stderr
		if _, err := cmd.Output(); err != nil {
			return nil, err
		}
		// The first answer may name a temporary copy.
		return exec.Command("go", cmd.Args[1:]...).Output()
	}))
	path, err := build.(func() ([]byte, error))()
	if err != nil {
		t.Fatalf("building %s: %v", pkg, err)
	}
	return strings.TrimSpace(string(path))
}

// Process is a Server that runs as a child process. Stop sends it SIGTERM.
type Process struct {
	*Server
	process *os.Process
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
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		p.process = cmd.Process
		t.Cleanup(func() {
			p.Stop()
			_ = cmd.Process.Kill()
		})
		return func() { _ = cmd.Process.Signal(syscall.SIGTERM) }, cmd.Wait
	}
	return p
}

// Pid returns the id of the latest run.
func (p *Process) Pid() int { return p.process.Pid }

// Signal sends a signal to the latest run.
func (p *Process) Signal(signal os.Signal) error { return p.process.Signal(signal) }

// Kill ends the process as kill -9 does, and waits until it has gone.
func (p *Process) Kill() {
	_ = p.process.Kill()
	_ = p.wait()
	p.stop = nil
}
