// Package mcptest puts a bridge between a scripted host and a scripted server, on an in-memory
// network inside a synctest bubble. Hours pass at once, and every time can be checked exactly.
//
// Every test is also a check for leaks: it fails if a goroutine or a connection outlives the bridge,
// or if a secret reaches the log or the host.
package mcptest

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
	"github.com/mcp-tether/mcp-tether/internal/transport"
	"github.com/mcp-tether/mcp-tether/reconnect"
)

const (
	// Secret is part of the server's URL and of every token.
	Secret = "s3cr3t-0123456789"
	// Origin is the server's. No name is ever looked up.
	Origin = "http://mcp.test"
)

// A Pairing is a kind of host and a kind of server.
type Pairing struct {
	Server     Dialect
	ModernHost bool
	HTTP2      bool
}

// Pairings that tests run over.
var (
	// Plain is the most common one: a legacy host and Streamable HTTP.
	Plain      = Pairing{Server: Streamable}
	OverHTTP2  = Pairing{Server: Streamable, HTTP2: true}
	OverSSE    = Pairing{Server: OldSSE}
	Translated = Pairing{Server: Modern}
	AllModern  = Pairing{Server: Modern, ModernHost: true}

	// WithSessions are those whose server keeps sessions.
	WithSessions = []Pairing{Plain, OverHTTP2, OverSSE}
	// LegacyHosts are those whose host begins with initialize.
	LegacyHosts = []Pairing{Plain, OverSSE, Translated}
	// ModernServers are those whose server speaks 2026-07-28 only.
	ModernServers = []Pairing{Translated, AllModern}
	// EachTransport has every transport once, for long tables.
	EachTransport = []Pairing{Plain, OverSSE, AllModern}
	// Every transport with each host that it can serve.
	Every = []Pairing{Plain, OverHTTP2, OverSSE, Translated, AllModern}
)

func (p Pairing) String() string {
	name := string(p.Server)
	if p.ModernHost {
		name = "modern host to " + name
	}
	if p.HTTP2 {
		name += " over h2"
	}
	return name
}

// A World is one test. Its fields may be changed before a bridge starts.
type World struct {
	*testing.T
	Pairing Pairing
	Server  *Server
	Config  reconnect.Config
	// Revision is what a legacy host asks for, and Capabilities what any host declares.
	Revision, Capabilities string

	began time.Time

	mu  sync.Mutex
	log strings.Builder
}

// Run runs a test in a bubble.
func Run(t *testing.T, pairing Pairing, test func(*World)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := &World{T: t, Server: newServer(t, pairing.Server), Revision: LegacyRevision, Capabilities: "{}", Pairing: pairing, began: time.Now()}
		address, err := url.Parse(Origin + "/" + Secret + "/mcp?key=" + Secret)
		rig.Check(t, err)
		w.Config = reconnect.Config{URL: address, Log: zerolog.New(logWriter{w})}
		w.UseNetwork(transport.Network{})
		t.Cleanup(w.audit)
		test(w)
	})
}

// Each runs a test for every one of the pairings, in parallel.
func Each(t *testing.T, pairings []Pairing, test func(*World)) {
	t.Helper()
	for _, pairing := range pairings {
		t.Run(pairing.String(), func(t *testing.T) {
			t.Parallel()
			Run(t, pairing, test)
		})
	}
}

// Cases runs a test for every case and every one of the pairings.
func Cases[T any](t *testing.T, cases map[string]T, test func(*World, T), pairings ...Pairing) {
	t.Helper()
	for name, value := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			Each(t, pairings, func(w *World) { test(w, value) })
		})
	}
}

// UseNetwork gives the bridge the product's own transport with these settings, dialing in memory.
func (w *World) UseNetwork(settings transport.Network) {
	transport := settings.Transport()
	transport.DialContext = w.Server.Network.DialContext
	if w.Pairing.HTTP2 {
		transport.Protocols = new(http.Protocols)
		transport.Protocols.SetUnencryptedHTTP2(true)
	}
	w.Config.Transport = transport
}

// Connect starts a bridge, shakes hands and lists the tools, as hosts do.
func (w *World) Connect() *Host {
	w.Helper()
	h := w.Start()
	h.Handshake()
	w.OK(h.Call("tools/list", "{}"))
	w.Settle()
	return h
}

// Sleep lets time pass, and returns when everything that was due has happened.
func (*World) Sleep(duration time.Duration) {
	synctest.Sleep(duration)
}

// Settle lets everything happen that follows at once.
func (w *World) Settle() { w.Sleep(500 * time.Millisecond) }

type logWriter struct{ *World }

func (w logWriter) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	fmt.Fprintf(&w.log, "%s %s", time.Since(w.began), line)
	return len(line), nil
}

// Logged returns what the bridges have logged, at every level.
func (w *World) Logged() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.log.String()
}

// audit runs after every bridge has ended. The bubble itself fails on a goroutine that is left.
func (w *World) audit() {
	w.Settle()
	if open := w.Server.Network.Open(); open > 0 {
		w.Errorf("%d connections outlive the bridge", open)
	}
	w.Server.Network.Reset()
	w.Lacks(w.Logged(), Secret)
	if w.Failed() {
		var story strings.Builder
		for _, r := range w.Server.Seen("*") {
			fmt.Fprintf(&story, "%s %s %s %.200s\n", r.Arrived.Sub(w.began), r.Name(), r.Session, r.Params)
		}
		w.Logf("the server saw:\n%.5000s\nthe bridge logged:\n%.5000s", &story, w.Logged())
	}
}
