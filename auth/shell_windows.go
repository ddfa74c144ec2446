package auth

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"syscall"
)

// shellCommand hands line to cmd.exe untouched: cmd.exe does not undo the quoting that os/exec adds.
func shellCommand(ctx context.Context, line string) *exec.Cmd {
	command := exec.CommandContext(ctx, cmp.Or(os.Getenv("ComSpec"), "cmd.exe"))
	command.SysProcAttr = &syscall.SysProcAttr{CmdLine: `cmd.exe /d /s /c "` + line + `"`, HideWindow: true}
	return command
}
