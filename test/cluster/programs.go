package cluster

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

// Root returns the top folder of the source tree.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

func fromRoot(dir string) string {
	if filepath.IsAbs(dir) {
		return dir
	}
	return filepath.Join(Root(), dir)
}

// Tool returns the path of a program that hack/install-tools.sh installs.
func Tool(name string) (string, error) {
	dir := fromRoot(cmp.Or(os.Getenv("STRATA_TOOLS"), "bin"))
	path, err := exec.LookPath(filepath.Join(dir, name))
	if err != nil {
		return "", fmt.Errorf("%s is not in %s: run hack/install-tools.sh", name, dir)
	}
	return path, nil
}

// Program compiles the main package in dir, which is absolute or relative to
// Root. It returns a path in Go's build cache, so all suites share one link.
func Program(ctx context.Context, dir string) (path string, err error) {
	// go run keeps what it links in the cache, and echo tells where. The run
	// that does the linking may name a temporary copy, which is gone by now.
	for range 2 {
		cmd := exec.CommandContext(ctx, "go", "run", "-exec", "echo", ".")
		cmd.Dir = fromRoot(dir)
		if path, _, err = RunCommand(cmd); err != nil {
			break
		}
		if path, err = exec.LookPath(strings.TrimSpace(path)); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("building %s: %w", dir, err)
}

// Build writes a copy of the Program in dir to output.
func Build(ctx context.Context, dir, output string) error {
	path, err := Program(ctx, dir)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(output), 0o755); err != nil {
		return err
	}
	// If this process wrote the file, a child forked meanwhile would hold it
	// open, and running it would fail with "text file busy".
	_, err = Run(ctx, "", "cp", path, output)
	return err
}
