//go:build !windows

package oauth

import (
	"os/exec"
	"syscall"
)

// detach keeps the browser alive when a host kills our process group, and a text browser off the terminal.
func detach(command *exec.Cmd) { command.SysProcAttr = &syscall.SysProcAttr{Setsid: true} }
