package reconnect

import (
	"cmp"
	"net/http"
	"net/url"
	"time"

	"github.com/rs/zerolog"

	"github.com/mcp-tether/mcp-tether/auth"
	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/catalog"
	"github.com/mcp-tether/mcp-tether/internal/state"
	"github.com/mcp-tether/mcp-tether/internal/transport"
)

// Defaults of Config.
const (
	DefaultRetryFor       = 45 * time.Second // hosts give up at 60
	DefaultMaxMessageSize = 256 << 20
)

// Config describes one server. Only URL is required.
type Config struct {
	URL *url.URL
	// Transport dials, with its proxy and TLS settings. By default it honours the proxy variables.
	Transport   *http.Transport
	Credentials auth.Source
	UserAgent   string
	NoCookies   bool

	Transports Transports
	LegacyOnly bool // never try 2026-07-28
	NoListen   bool // open no stream of notifications

	Policy classify.Policy
	// RetryFor is how long a call waits for the server after a failure.
	RetryFor time.Duration
	// PingInterval, if set, keeps a quiet session and the path to it alive.
	PingInterval time.Duration
	// BodyTimeout, if set, is the longest silence within a response.
	BodyTimeout    time.Duration
	MaxMessageSize int

	// AnswerWithin, if set, is when a tool call that still runs is answered so. The same call again collects it.
	AnswerWithin time.Duration
	RepeatGuard  RepeatGuard
	ReadBacks    []ReadBack

	// A tool that these hide cannot be called either.
	IgnoreTools   classify.Patterns
	AllowTools    classify.Patterns
	ReadOnlyTools bool

	// StateDir holds the journal and what is remembered between starts. If empty, nothing is stored.
	StateDir string
	// Account, if set, gives the server a separate folder in StateDir, journal included.
	Account string
	// Identity separates what is remembered for different users of one server.
	Identity string
	Log      zerolog.Logger
}

// Transports says which transports are tried, and in what order. The default is HTTPFirst.
type Transports string

// The values of --transport. HTTP is Streamable HTTP in any revision; SSE is HTTP+SSE of 2024-11-05.
const (
	HTTPFirst Transports = "http-first"
	SSEFirst  Transports = "sse-first"
	HTTPOnly  Transports = "http-only"
	SSEOnly   Transports = "sse-only"
)

// RepeatGuard says what meets the repeat of a write that may have run. The default is GuardAsk.
type RepeatGuard string

// The values of --repeat-guard.
const (
	GuardAsk  RepeatGuard = "ask" // the person, or hold where the host cannot
	GuardHold RepeatGuard = "hold"
	GuardOff  RepeatGuard = "off" // and take a host's time-out for a cancellation
)

// A ReadBack names the read that shows what became of a write whose outcome is unknown.
type ReadBack struct {
	Tool     string // a pattern
	Reader   string
	Argument string // of the write, which the reader is called with
}

func (c Config) withDefaults() Config {
	if c.Transport == nil {
		c.Transport = transport.Network{Proxy: http.ProxyFromEnvironment}.Transport()
	}
	if c.Credentials == nil {
		c.Credentials = auth.Chain{}
	}
	c.UserAgent = cmp.Or(c.UserAgent, "mcp-tether")
	c.Transports = cmp.Or(c.Transports, HTTPFirst)
	c.RetryFor = cmp.Or(c.RetryFor, DefaultRetryFor)
	c.MaxMessageSize = c.MessageLimit()
	return c
}

// MessageLimit returns the size of the largest message that is relayed, in either direction.
func (c Config) MessageLimit() int { return cmp.Or(c.MaxMessageSize, DefaultMaxMessageSize) }

func (c Config) protocols() []classify.Protocol {
	var allowed []classify.Protocol
	if c.Transports != SSEOnly && !c.LegacyOnly {
		allowed = append(allowed, classify.Modern)
	}
	if c.Transports != SSEOnly {
		allowed = append(allowed, classify.Streamable)
	}
	if c.Transports != HTTPOnly {
		allowed = append(allowed, classify.OldSSE)
	}
	return allowed
}

func (c Config) client() *transport.Client {
	return transport.NewClient(transport.Options{
		URL: c.URL, Transport: c.Transport, Credentials: c.Credentials, UserAgent: c.UserAgent,
		NoCookies: c.NoCookies, MaxMessageSize: c.MaxMessageSize, BodyTimeout: c.BodyTimeout,
	})
}

func (c Config) filter() catalog.Filter {
	return catalog.Filter{Ignore: c.IgnoreTools, Allow: c.AllowTools, ReadOnly: c.ReadOnlyTools, Trusted: c.Policy.ReadOnlyTools}
}

func (c Config) memory() catalog.Memory {
	memory := catalog.Memory{Identity: c.Identity, Log: c.Log}
	if c.StateDir != "" {
		memory.Dir = state.Dir(c.StateDir).Server(c.URL.String()).Account(c.Account)
	}
	return memory
}

// Forget removes the handshakes and lists that are remembered for the server and identity.
func (c Config) Forget() error { return c.memory().Forget() }
