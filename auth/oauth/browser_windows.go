package oauth

import (
	"os/exec"
	"syscall"
)

// detach keeps the browser alive when our console gets Ctrl+C.
func detach(command *exec.Cmd) {
	command.SysProcAttr = &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}
