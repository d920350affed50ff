package cluster

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Run runs a program to its end and returns its standard output. A failure
// wraps the *exec.ExitError and holds the standard error.
func Run(ctx context.Context, stdin, program string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdin = strings.NewReader(stdin)
	stdout, _, err := RunCommand(cmd)
	return stdout, err
}

// RunCommand is Run for a command with its own environment or folder. It returns the standard error too.
func RunCommand(cmd *exec.Cmd) (stdout, stderr string, err error) {
	var out, errOut bytes.Buffer
	cmd.Stdout, cmd.Stderr = &out, &errOut
	if err = cmd.Run(); err != nil {
		err = fmt.Errorf("%s %s: %w\n%s", filepath.Base(cmd.Path), strings.Join(cmd.Args[1:], " "), err, &errOut)
	}
	return out.String(), errOut.String(), err
}

// Kubectl runs the real kubectl. Its discovery cache lies beside the kubeconfig.
type Kubectl struct {
	Kubeconfig string
	Stdin      string
	// Env holds extra variables, as NAME=VALUE.
	Env []string
}

// WithStdin returns a Kubectl that reads text on its standard input.
func (k Kubectl) WithStdin(text string) Kubectl {
	k.Stdin = text
	return k
}

// Run returns kubectl's standard output, and fails as the function Run does.
func (k Kubectl) Run(ctx context.Context, args ...string) (string, error) {
	stdout, _, err := k.Output(ctx, args...)
	return stdout, err
}

// Output is Run, with the standard error too.
func (k Kubectl) Output(ctx context.Context, args ...string) (stdout, stderr string, err error) {
	program, err := Tool("kubectl")
	if err != nil {
		return "", "", err
	}
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdin = strings.NewReader(k.Stdin)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+k.Kubeconfig, "KUBECACHEDIR="+k.Kubeconfig+".cache", "KUBERC=off")
	cmd.Env = append(cmd.Env, k.Env...)
	return RunCommand(cmd)
}
