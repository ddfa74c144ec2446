//go:build !windows

package auth

import (
	"context"
	"os/exec"
	"syscall"
)

// shellCommand runs line in a process group of its own, so that a time-out ends a whole pipeline.
func shellCommand(ctx context.Context, line string) *exec.Cmd {
	command := exec.CommandContext(ctx, "/bin/sh", "-c", line)
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	return command
}
