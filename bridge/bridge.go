// Package bridge is the host's side of mcp-tether: newline-delimited JSON-RPC, and a chain of steps
// (steps.go) for all that concerns the host. Run is all that a program needs to embed the bridge.
//
// Every request that the host has not cancelled gets exactly one answer, and no failure of the
// server ends Run.
package bridge

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/mcp-tether/mcp-tether/internal/journal"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/internal/wait"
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
	config reconnect.Config
	link   *reconnect.Link
	log    zerolog.Logger
	out    *output
	host   *host

	calls   calls
	workers workers
	routes  routes
	// The steps that keep state.
	progress progress
	reset    *reset
	repeats  *repeats
	guard    *guard
	tasks    *tasks
	lists    *lists

	lastRead  int64        // from the host, in the link's sequence. Only the reader uses it
	writes    atomic.Int64 // counts the attempts
	lastWrite atomic.Int64 // when its call came, in Unix nanoseconds

	notifications chan *jsonrpc.Message // of the host, in order
	unsent        sync.WaitGroup

	// Calls run under these, not under the context of Run, so that shutdown can give them time.
	callsCtx, listensCtx context.Context
	// awaited ends once the host has signalled, died or closed its end. One that only closed stdin may still read.
	awaited context.Context
}

func newBridge(config reconnect.Config, out *output) *bridge {
	b := &bridge{
		config: config, log: config.Log, out: out, host: &host{out: out}, workers: newWorkers(), reset: &reset{policy: config.Policy},
		calls: calls{byID: map[string]*call{}}, progress: progress{marks: map[string]*mark{}},
		notifications: make(chan *jsonrpc.Message, maxQueuedNotifications),
	}
	b.link = reconnect.New(config, inbound{b})
	b.repeats = &repeats{bridge: b, runs: map[journal.CallKey][]*run{}}
	b.guard = &guard{
		bridge: b, records: journal.NewGuards(b.link.Journal),
		events: map[journal.CallKey]guardEvents{}, checks: map[string]int64{}, rounds: map[string]round{},
	}
	b.tasks, b.lists = &tasks{bridge: b}, &lists{bridge: b, stale: make(chan struct{}, 1)}
	b.routes = b.newRoutes()
	return b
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
	b := newBridge(config, newOutput(out, hurry))
	b.awaited = urgent
	defer b.out.close()
	var endCalls, endListens context.CancelCauseFunc
	b.callsCtx, endCalls = context.WithCancelCause(context.WithoutCancel(ctx))
	b.listensCtx, endListens = context.WithCancelCause(b.callsCtx)
	go b.notifyServer()
	b.link.Go(b.lists.reconcile)

	read := make(chan error, 1)
	go func() { read <- b.read(in) }()
	var err error
	select {
	case err = <-read:
	case <-urgent.Done():
	}

	b.calls.close(b.guard.hostLeft)
	b.host.leave()
	endListens(reconnect.ErrClosed)
	finished := make(chan struct{})
	go func() {
		defer close(finished)
		b.guard.records.Flush()
		b.calls.running.Wait()
		b.unsent.Wait()
	}()
	finishing, cancel := within(urgent, finishWithin, finishUrgentlyWithin)
	defer cancel()
	wait.For(finishing, finished)
	endCalls(reconnect.ErrClosed)

	leaving, cancel := within(urgent, leaveWithin, leaveUrgentlyWithin)
	defer cancel()
	left := make(chan struct{})
	go func() {
		defer close(left)
		<-finished
		b.workers.stop()
		if s := b.link.Status().Session; s != nil && b.tasks.areLeft() {
			s.End() // a DELETE might end them, and the next copy can collect them
		}
		b.link.Close(leaving)
	}()
	wait.For(leaving, left)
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
		if wait.For(ctx, urgent.Done()) {
			select {
			case <-time.After(urgently):
				cancel()
			case <-ctx.Done():
			}
		}
	}()
	return ctx, cancel
}
