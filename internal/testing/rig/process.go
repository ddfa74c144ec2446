package rig

import (
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

// A Process is a running command. It is killed when the test ends, and a failed test logs its stderr.
type Process struct {
	Cmd *exec.Cmd

	tb     testing.TB
	stderr Transcript
	exited chan struct{}
}

// Start starts a command and keeps its stderr.
func Start(tb testing.TB, cmd *exec.Cmd) *Process {
	tb.Helper()
	p := &Process{Cmd: cmd, tb: tb, exited: make(chan struct{})}
	cmd.Stderr = &p.stderr
	cmd.WaitDelay = time.Second // a grandchild may keep the pipes open
	Check(tb, cmd.Start())
	go func() {
		_ = cmd.Wait() // Wait reads the exit code from ProcessState
		close(p.exited)
	}()
	tb.Cleanup(func() {
		p.Kill()
		if stderr := p.Stderr(); tb.Failed() && stderr != "" {
			tb.Logf("stderr of %s:\n%s", filepath.Base(cmd.Path), stderr[max(0, len(stderr)-8<<10):])
		}
	})
	return p
}

// Serve starts a command and waits until it listens on a TCP address.
func Serve(tb testing.TB, cmd *exec.Cmd, address string) *Process {
	tb.Helper()
	p := Start(tb, cmd)
	Eventually(tb, "a listener on "+address, func() bool {
		if p.Exited() {
			tb.Fatalf("%s ended before it listened", cmd)
		}
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return p
}

// Stderr returns what the process has written there so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Wait waits for the end and returns the exit code, which is -1 if a signal killed the process.
func (p *Process) Wait() int {
	p.tb.Helper()
	Receive(p.tb, "the exit of "+filepath.Base(p.Cmd.Path), p.exited)
	return p.Cmd.ProcessState.ExitCode()
}

// Kill ends the process without warning.
func (p *Process) Kill() {
	_ = p.Cmd.Process.Kill() // it may have ended already
	<-p.exited
}

// A Transcript can be read while a process writes to it.
type Transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (t *Transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *Transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}
