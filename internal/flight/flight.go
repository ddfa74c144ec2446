// Package flight shares one run of some work among all who ask for it at the same time.
// The run outlives any of them, and ends with its Group.
package flight

import (
	"context"
	"errors"
	"fmt"
	"sync"
)

// ErrStillRunning means that the caller's context ended first. The work goes on.
var ErrStillRunning = errors.New("not finished yet")

// A Group holds the runs in progress, by key.
type Group[T any] struct {
	lifetime context.Context
	stop     context.CancelFunc
	all      sync.WaitGroup

	mu      sync.Mutex // guards running, and orders new runs against Close
	running map[string]*run[T]
}

type run[T any] struct {
	done   chan struct{}
	result T
	err    error
}

// NewGroup returns an empty Group.
func NewGroup[T any]() *Group[T] {
	lifetime, stop := context.WithCancel(context.Background()) //nolint:gosec // Close calls stop
	return &Group[T]{lifetime: lifetime, stop: stop, running: map[string]*run[T]{}}
}

// Do waits for the run with this key, and starts work if there is none.
func (g *Group[T]) Do(ctx context.Context, key string, work func(context.Context) (T, error)) (result T, err error) {
	r, err := g.join(key, work)
	if err != nil {
		return result, err
	}
	select {
	case <-r.done:
		return r.result, r.err
	case <-ctx.Done():
		return result, fmt.Errorf("%w: %w", ErrStillRunning, ctx.Err())
	}
}

func (g *Group[T]) join(key string, work func(context.Context) (T, error)) (*run[T], error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if err := g.lifetime.Err(); err != nil {
		return nil, err
	}
	r := g.running[key]
	if r == nil {
		r = &run[T]{done: make(chan struct{})}
		g.running[key] = r
		g.all.Go(func() {
			defer close(r.done)
			r.result, r.err = work(g.lifetime)
			g.mu.Lock()
			defer g.mu.Unlock()
			delete(g.running, key)
		})
	}
	return r, nil
}

// Close cancels the context of every run and waits for them to return.
func (g *Group[T]) Close() {
	g.mu.Lock()
	g.stop()
	g.mu.Unlock()
	g.all.Wait()
}
