// Package process deals with being a host's child: its signals, its death and its closed pipes.
package process

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// UntilSignal returns a context that ends when the process is asked to stop.
func UntilSignal(parent context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(parent, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
}

// UntilOrphaned returns a context that ends when the parent process has died. That does not always
// close stdin: a sibling may have inherited the pipe.
func UntilOrphaned(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(parent)
	go func(host int) {
		if awaitDeath(ctx, host) {
			cancel()
		}
	}(os.Getppid())
	return ctx, cancel
}

// SurviveBrokenPipes makes a write to a closed stdout or stderr an error instead of the end of the
// process. Unlike ignoring the signal, this is not inherited by child processes.
func SurviveBrokenPipes() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) }
