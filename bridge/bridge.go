// Package bridge is the host's side of mcp-tether: newline-delimited JSON-RPC, the calls in flight,
// their ids and their cancellation. Run is all that a program needs to embed the bridge.
//
// Every request that the host has not cancelled gets exactly one answer, and no failure of the
// server ends Run.
package bridge

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/mcp-tether/mcp-tether/reconnect"
)

// How long calls in flight, and then the end of the session, may take at shutdown.
// Hosts kill a server 2 s after they have signalled it.
const (
	finishWithin         = 5 * time.Second
	finishUrgentlyWithin = 700 * time.Millisecond
	leaveWithin          = time.Second
	leaveUrgentlyWithin  = 300 * time.Millisecond

	// maxQueuedNotifications bounds what waits for a server that is away.
	maxQueuedNotifications = 4096
)

type bridge struct {
	link      *reconnect.Link
	log       zerolog.Logger
	out       *output
	host      *host
	guard     *guard
	calls     calls
	workers   workers
	tell      chan *reconnect.Call // the host's notifications, in order
	untold    sync.WaitGroup
	sizeLimit int

	// Calls run under these, not under the context of Run, so that shutdown can give them time.
	callsCtx, listensCtx context.Context
}

// Run relays between a host on in and out and the server, until in ends, out fails or ctx ends.
// It then lets calls in flight finish briefly, answers the rest and ends the session.
// A read or write that is blocked at that point is left behind. The error is that of reading in.
func Run(ctx context.Context, in io.Reader, out io.Writer, config reconnect.Config) error {
	if config.URL == nil {
		return errors.New("bridge: the configuration has no URL")
	}
	urgent, hurry := context.WithCancel(ctx)
	defer hurry()
	b := &bridge{
		log: config.Log, out: newOutput(out, hurry), tell: make(chan *reconnect.Call, maxQueuedNotifications),
		sizeLimit: config.MessageLimit(), workers: newWorkers(),
	}
	b.host = &host{out: b.out}
	b.guard = &guard{host: b.host}
	b.link = reconnect.New(config, b.host)
	var endCalls, endListens context.CancelCauseFunc
	b.callsCtx, endCalls = context.WithCancelCause(context.WithoutCancel(ctx))
	b.listensCtx, endListens = context.WithCancelCause(b.callsCtx)
	go b.tellServer()

	read := make(chan error, 1)
	go func() { read <- b.read(in) }()
	var err error
	select {
	case err = <-read:
	case <-urgent.Done():
	}

	b.calls.close()
	b.host.leave()
	endListens(reconnect.ErrClosed)
	finished := make(chan struct{})
	go func() {
		defer close(finished)
		b.calls.running.Wait()
		b.untold.Wait()
	}()
	finishing, cancel := within(urgent, finishWithin, finishUrgentlyWithin)
	defer cancel()
	await(finishing, finished)
	endCalls(reconnect.ErrClosed)

	leaving, cancel := within(urgent, leaveWithin, leaveUrgentlyWithin)
	defer cancel()
	left := make(chan struct{})
	go func() {
		defer close(left)
		<-finished
		b.workers.stop()
		b.link.Close(leaving)
	}()
	await(leaving, left)
	select { // only a host that does not read can hold up the rest
	case <-left:
	case <-time.After(leaveUrgentlyWithin / 3):
	}
	return err
}

// within returns a context that ends after the usual time, or sooner once urgent has ended.
func within(urgent context.Context, usual, urgently time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(context.Background(), usual)
	go func() {
		if await(ctx, urgent.Done()); ctx.Err() == nil {
			select {
			case <-time.After(urgently):
				cancel()
			case <-ctx.Done():
			}
		}
	}()
	return ctx, cancel
}

func await(ctx context.Context, event <-chan struct{}) {
	select {
	case <-ctx.Done():
	case <-event:
	}
}

func (b *bridge) tellServer() {
	for {
		select {
		case notification := <-b.tell:
			b.link.Tell(b.callsCtx, notification)
			b.untold.Done()
		case <-b.workers.stopped:
			return
		}
	}
}
