package auth

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/windows"
)

// os/exec closes the handle of the first thread, which ResumeThread would need.
var ntResumeProcess = windows.NewLazySystemDLL("ntdll.dll").NewProc("NtResumeProcess")

// shellCommand hands line to cmd.exe untouched: cmd.exe does not undo the quoting that os/exec adds.
// Hosts pass on few variables, so neither ComSpec nor PATH need lead to it.
func shellCommand(ctx context.Context, line string) *exec.Cmd {
	system, err := windows.GetSystemDirectory()
	command := exec.CommandContext(ctx, filepath.Join(system, "cmd.exe"))
	command.Err = cmp.Or(err, command.Err)
	command.SysProcAttr = &syscall.SysProcAttr{CmdLine: `cmd.exe /d /s /c "` + line + `"`, HideWindow: true}
	return command
}

// runTree runs a command in a job of its own, so that a time-out ends its children too. It starts
// suspended, or it could have a child before it is in the job.
func runTree(command *exec.Cmd) error {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return os.NewSyscallError("CreateJobObject", err)
	}
	defer windows.CloseHandle(job) //nolint:errcheck // nothing is left to do about it
	command.SysProcAttr.CreationFlags |= windows.CREATE_SUSPENDED
	command.Cancel = func() error {
		_ = command.Process.Kill() // it may not be in the job yet
		return windows.TerminateJobObject(job, 1)
	}
	if err := command.Start(); err != nil {
		return err
	}
	var joinErr error
	err = command.Process.WithHandle(func(process uintptr) { joinErr = resumeIn(job, windows.Handle(process)) })
	if err = errors.Join(err, joinErr); err != nil {
		_, _ = command.Process.Kill(), command.Wait()
		return err
	}
	return command.Wait()
}

func resumeIn(job, process windows.Handle) error {
	if err := windows.AssignProcessToJobObject(job, process); err != nil {
		return os.NewSyscallError("AssignProcessToJobObject", err)
	}
	if status, _, _ := ntResumeProcess.Call(uintptr(process)); status != 0 {
		return os.NewSyscallError("NtResumeProcess", windows.NTStatus(status)) //nolint:gosec // a status has 32 bits
	}
	return nil
}
