package cluster

import (
	"os/exec"
	"syscall"
)

// dieWithParent keeps a test that panics or times out from leaving servers behind.
func dieWithParent(cmd *exec.Cmd) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
}
