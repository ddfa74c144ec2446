package rig

import (
	"context"
	"crypto/tls"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"sync"
	"syscall"
	"testing"
)

var portsGiven sync.Map

// FreeAddress returns a loopback address, as "127.0.0.1:port", on which nothing listens. The port
// lies below those that systems hand out, so it stays free while a server restarts.
func FreeAddress(tb testing.TB) string {
	tb.Helper()
	syscall.ForkLock.RLock() // a child that is forked during the probe would keep the port
	defer syscall.ForkLock.RUnlock()
	for range 100 {
		address := "127.0.0.1:" + strconv.Itoa(12000+rand.N(20000))
		if _, given := portsGiven.LoadOrStore(address, true); given {
			continue
		}
		if listener, err := net.Listen("tcp", address); err == nil && listener.Close() == nil {
			return address
		}
	}
	tb.Fatal("no free port on loopback")
	return ""
}

// A Site is an HTTP server in the test's own process that can crash and come back at its address.
type Site struct {
	Address string      // "host:port"; a free one on loopback if empty
	TLS     *tls.Config // nil for plain HTTP
	HTTP2   bool        // offered over TLS

	server *http.Server
	idle   sync.Map // its keys are connections
}

// Serve starts the site, or starts it again after Crash. It stops when the test ends.
func (s *Site) Serve(tb testing.TB, handler http.Handler) *Site {
	tb.Helper()
	if s.Address == "" {
		s.Address = FreeAddress(tb)
	}
	var listener net.Listener
	// A child that another test has just forked holds the last listener until it execs.
	Eventually(tb, s.Address+" to be free", func() bool {
		var err error
		listener, err = net.Listen("tcp", s.Address)
		return err == nil
	})
	if s.server == nil {
		tb.Cleanup(s.Crash)
	}
	server := &http.Server{Handler: handler, TLSConfig: s.TLS.Clone(), Protocols: new(http.Protocols), ErrorLog: log.New(io.Discard, "", 0)}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(s.HTTP2)
	server.ConnState = func(conn net.Conn, state http.ConnState) {
		if state == http.StateIdle {
			s.idle.Store(conn, nil)
		} else {
			s.idle.Delete(conn)
		}
	}
	s.server = server
	serving := make(chan struct{})
	server.BaseContext = func(net.Listener) context.Context { close(serving); return context.Background() }
	go func() {
		if s.TLS != nil {
			_ = server.ServeTLS(listener, "", "") // ends with Crash
		} else {
			_ = server.Serve(listener)
		}
	}()
	Receive(tb, "the site to start", serving) // from then on, Crash closes the listener
	return s
}

// Crash closes the listener and every connection, with no word to any client.
func (s *Site) Crash() { s.server.Close() }

// CloseIdle closes the connections that carry no request, as a keep-alive time-out does.
func (s *Site) CloseIdle() {
	for conn := range s.idle.Range {
		s.idle.Delete(conn)
		// Close alone tells the peer nothing while a child that another test has just forked holds the socket.
		_ = conn.(interface{ CloseWrite() error }).CloseWrite()
		conn.(net.Conn).Close()
	}
}

// Origin returns the scheme and the address.
func (s *Site) Origin() string {
	if s.TLS != nil {
		return "https://" + s.Address
	}
	return "http://" + s.Address
}

// URL returns the address of the MCP endpoint.
func (s *Site) URL() string { return s.Origin() + "/mcp" }
