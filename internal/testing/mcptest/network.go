package mcptest

import (
	"bytes"
	"context"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"
)

// window is how many unread bytes a connection holds before its writer blocks.
const window = 64 << 10

// A Network connects the bridge to the server in memory, so that synctest can see every wait.
type Network struct {
	accepted chan net.Conn
	closed   chan struct{}

	mu       sync.Mutex // guards the rest
	dialErr  error
	dialTime time.Duration
	dials    []time.Time
	wires    []*wire
}

// DialContext is for an http.Transport.
func (n *Network) DialContext(ctx context.Context, _, _ string) (net.Conn, error) {
	w := &wire{}
	w.changed.L = &w.mu
	n.mu.Lock()
	dialTime := n.dialTime
	n.mu.Unlock()
	time.Sleep(dialTime)
	n.mu.Lock()
	err := n.dialErr
	if n.dials = append(n.dials, time.Now()); err == nil {
		n.wires = append(slices.DeleteFunc(n.wires, (*wire).isOver), w)
	}
	n.mu.Unlock()
	if err == nil {
		select {
		case n.accepted <- &conn{wire: w, side: serverSide}:
			return &conn{wire: w, side: bridgeSide}, nil
		case <-ctx.Done():
			err = ctx.Err()
			w.change(func() { w.closed = [2]bool{true, true} })
		}
	}
	return nil, &net.OpError{Op: "dial", Net: "tcp", Err: err}
}

// FailDials makes every new connection fail with the error, until it is called with nil.
func (n *Network) FailDials(err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.dialErr = err
}

// SlowDials makes every new connection take so long.
func (n *Network) SlowDials(duration time.Duration) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.dialTime = duration
}

// Dials returns the time of every try to connect.
func (n *Network) Dials() []time.Time {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.dials)
}

// Reset breaks every open connection, and both ends are told.
func (n *Network) Reset() { n.each(func(w *wire) { w.reset = true }) }

// Silence makes every open connection swallow what is written to it, as after a change of network.
func (n *Network) Silence() { n.each(func(w *wire) { w.silent = true }) }

// Open counts the connections that the bridge has not closed. Silent ones are left to time out.
func (n *Network) Open() (count int) {
	n.each(func(w *wire) {
		if !w.closed[bridgeSide] && !w.silent {
			count++
		}
	})
	return count
}

func (n *Network) each(do func(*wire)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, w := range n.wires {
		w.change(func() { do(w) })
	}
}

type listener struct{ *Network }

func (l listener) Accept() (net.Conn, error) {
	select {
	case c := <-l.accepted:
		return c, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l listener) Close() error { close(l.closed); return nil }
func (listener) Addr() net.Addr { return &net.TCPAddr{} }

const bridgeSide, serverSide = 0, 1

// A wire is one connection. Its arrays are indexed by side.
type wire struct {
	mu            sync.Mutex
	changed       sync.Cond
	unread        [2]bytes.Buffer
	closed        [2]bool
	reset, silent bool
}

func (w *wire) change(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
	w.changed.Broadcast()
}

func (w *wire) isOver() (over bool) {
	w.change(func() { over = w.closed[bridgeSide] && w.closed[serverSide] })
	return over
}

type conn struct {
	*wire
	side     int
	deadline time.Time // for reading
}

func (c *conn) Read(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for ; ; c.changed.Wait() {
		switch {
		case c.closed[c.side]:
			return 0, net.ErrClosed
		case c.unread[c.side].Len() > 0:
			c.changed.Broadcast()
			return c.unread[c.side].Read(p)
		case c.reset:
			return 0, &net.OpError{Op: "read", Net: "tcp", Err: syscall.ECONNRESET}
		case c.closed[1-c.side] && !c.silent:
			return 0, io.EOF
		case !c.deadline.IsZero() && !time.Now().Before(c.deadline):
			return 0, os.ErrDeadlineExceeded
		}
	}
}

func (c *conn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for peer := 1 - c.side; ; c.changed.Wait() {
		switch {
		case c.closed[c.side]:
			return 0, net.ErrClosed
		case c.reset, c.closed[peer] && !c.silent:
			return 0, &net.OpError{Op: "write", Net: "tcp", Err: syscall.EPIPE}
		case c.silent:
			return len(p), nil
		case c.unread[peer].Len() < window:
			c.changed.Broadcast()
			return c.unread[peer].Write(p)
		}
	}
}

func (c *conn) Close() error {
	c.change(func() { c.closed[c.side] = true })
	return nil
}

// SetReadDeadline serves net/http, which interrupts a read with a time in the past and sets no other.
func (c *conn) SetReadDeadline(t time.Time) error {
	c.change(func() { c.deadline = t })
	return nil
}

func (c *conn) SetDeadline(t time.Time) error  { return c.SetReadDeadline(t) }
func (*conn) SetWriteDeadline(time.Time) error { return nil }
func (*conn) LocalAddr() net.Addr              { return &net.TCPAddr{} }
func (*conn) RemoteAddr() net.Addr             { return &net.TCPAddr{} }
