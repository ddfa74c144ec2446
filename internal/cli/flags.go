package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/state"
	"github.com/mcp-tether/mcp-tether/internal/text"
	"github.com/mcp-tether/mcp-tether/reconnect"
)

// bridgeFlags are the bridge's whole command line, which login and doctor take too.
type bridgeFlags struct {
	URL          string `arg:"" name:"URL" help:"The server's MCP endpoint."`
	CallbackPort port   `arg:"" name:"CALLBACK-PORT" optional:"" help:"The port on which a sign-in returns."`

	credentialFlags `embed:""`
	recoveryFlags   `embed:""`
	toolFlags       `embed:""`
	protocolFlags   `embed:""`
	networkFlags    `embed:""`
	stateFlags      `embed:""`
	logFlags        `embed:""`
}

type recoveryFlags struct {
	RetryFor         duration `group:"Recovery" default:"45s" help:"How long a call waits for the server after a failure."`
	ReadOnlyTool     []string `group:"Recovery" sep:"none" placeholder:"PATTERN" help:"Treat these tools as reads, which may be sent again. * matches anything. Repeatable."`
	NeverReplay      []string `group:"Recovery" sep:"none" placeholder:"PATTERN" help:"Treat these tools as writes, whatever the server says. Repeatable."`
	IdempotencyKey   []string `group:"Recovery" sep:"none" placeholder:"TOOL=ARGUMENT" help:"A call of TOOL that has ARGUMENT may be sent again: the server runs it once. Repeatable."`
	ReplayIdempotent bool     `group:"Recovery" help:"Send tools marked idempotentHint again too."`
	StrictWrites     bool     `group:"Recovery" help:"Never send a write a second time, even after the server has refused it."`
	KeepAlive        bool     `group:"Recovery" help:"Ping the server every 30 s, so that a quiet session is not dropped."`
	PingInterval     duration `group:"Recovery" placeholder:"30s" help:"Ping this often. Implies --keep-alive."`
}

type toolFlags struct {
	IgnoreTool []string `group:"Tools" sep:"none" placeholder:"PATTERN" help:"Hide these tools and refuse calls to them. * matches anything, and case is ignored. Repeatable."`
	AllowTool  []string `group:"Tools" sep:"none" placeholder:"PATTERN" help:"Hide all tools but these. Repeatable."`
	ReadOnly   bool     `group:"Tools" help:"Hide all tools but those marked readOnlyHint or named by --read-only-tool."`
}

type protocolFlags struct {
	Transport      string `group:"Protocol" enum:"http-first,sse-first,http-only,sse-only" default:"http-first" placeholder:"ORDER" help:"http-first (the default), sse-first, http-only or sse-only. SSE is the HTTP+SSE transport of 2024-11-05."`
	Protocol       string `group:"Protocol" enum:"auto,legacy" default:"auto" placeholder:"MODE" help:"auto (the default), or legacy to never try revision 2026-07-28."`
	MaxMessageSize size   `group:"Protocol" default:"256MiB" help:"The largest message in either direction. A larger one fails alone."`
}

type stateFlags struct {
	StateDir string `group:"State and logging" placeholder:"DIR" help:"Where tokens, remembered lists and the journal are kept. Default: MCP_TETHER_HOME, else ~/.mcp-tether."`
}

func (f *stateFlags) root(con *console) (state.Dir, error) {
	return state.Locate(cmp.Or(f.StateDir, con.getenv("MCP_TETHER_HOME")))
}

const defaultPingInterval = 30 * time.Second

// configure checks the flags and the files that they name, and makes no network request.
// The caller ends with closeCredentials.
func (f *bridgeFlags) configure(con *console, log zerolog.Logger) (reconnect.Config, error) {
	config, err := f.assemble(con, log)
	if err != nil {
		return config, usageError{err}
	}
	return config, nil
}

func (f *bridgeFlags) assemble(con *console, log zerolog.Logger) (config reconnect.Config, err error) {
	config = reconnect.Config{
		UserAgent: program + "/" + currentVersion(), NoCookies: f.DisableCookies, Log: log,
		Transports: reconnect.Transports(f.Transport), LegacyOnly: f.Protocol == "legacy",
		RetryFor: max(time.Duration(f.RetryFor), time.Nanosecond), PingInterval: time.Duration(f.PingInterval),
		BodyTimeout: time.Duration(f.BodyTimeout), MaxMessageSize: int(f.MaxMessageSize),
		IgnoreTools: f.IgnoreTool, AllowTools: f.AllowTool, ReadOnlyTools: f.ReadOnly,
	}
	if f.KeepAlive {
		config.PingInterval = cmp.Or(config.PingInterval, defaultPingInterval)
	}
	if config.URL, err = serverURL(f.URL, f.AllowHTTP); err != nil {
		return config, err
	}
	if config.Policy, err = f.policy(); err != nil {
		return config, err
	}
	if config.Transport, err = f.transport(con, log); err != nil {
		return config, err
	}
	root, err := f.root(con)
	if err != nil {
		return config, err
	}
	config.StateDir = string(root)
	config.Credentials, err = f.source(credentialSetting{
		server: config.URL, callbackPort: int(f.CallbackPort), transport: config.Transport,
		dir: root.Server(config.URL.String()), log: log, stderr: con.stderr, lookupEnv: con.lookupEnv,
	})
	config.Identity = f.identity(con.lookupEnv)
	return config, err
}

// closeCredentials lets a token exchange that is under way be saved.
func closeCredentials(config reconnect.Config) {
	if closer, ok := config.Credentials.(io.Closer); ok {
		_ = closer.Close()
	}
}

func (f *recoveryFlags) policy() (classify.Policy, error) {
	policy := classify.Policy{ReadOnlyTools: f.ReadOnlyTool, NeverReplay: f.NeverReplay, ReplayIdempotent: f.ReplayIdempotent, StrictWrites: f.StrictWrites}
	for _, pair := range f.IdempotencyKey {
		tool, argument, _ := strings.Cut(pair, "=")
		if tool == "" || argument == "" {
			return policy, fmt.Errorf("--idempotency-key %q is not TOOL=ARGUMENT", pair)
		}
		policy.IdempotencyKeys = append(policy.IdempotencyKeys, classify.IdempotencyKey{Tool: tool, Argument: argument})
	}
	return policy, nil
}

// serverURL never quotes more of the URL than its origin: the rest may hold a key.
func serverURL(written string, allowHTTP bool) (*url.URL, error) {
	written = strings.TrimSpace(written)
	server, err := url.Parse(written)
	var invalid *url.Error
	switch {
	case !strings.Contains(written, "://"):
		start := written[:strings.IndexAny(written+"/", "/?#@")]
		return nil, fmt.Errorf("%.60q is neither a command nor a URL that starts with https:// (see %s --help)", start, program)
	case errors.As(err, &invalid):
		return nil, fmt.Errorf("the server's URL is not valid: %w", invalid.Err)
	case server.Scheme != "https" && server.Scheme != "http":
		return nil, fmt.Errorf("the server's URL starts with %s://, and must start with https://", server.Scheme)
	case server.Hostname() == "":
		return nil, errors.New("the server's URL has no host name")
	case server.Port() != "" && new(port).UnmarshalText([]byte(server.Port())) != nil:
		return nil, fmt.Errorf("the server's URL has the port %s, which is not between 1 and 65535", server.Port())
	case server.Scheme == "http" && !allowHTTP && !isLoopback(server.Hostname()):
		return nil, fmt.Errorf("the URL %s is not encrypted: use https://, or pass --allow-http on a network that you trust", text.Origin(server))
	}
	server.Fragment, server.RawFragment = "", ""
	return server, nil
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return err == nil && address.IsLoopback() || strings.EqualFold(host, "localhost")
}

type port uint16

func (p *port) UnmarshalText(written []byte) error {
	number, err := strconv.ParseUint(string(written), 10, 16)
	if *p = port(number); err != nil || number == 0 {
		return errors.New("the argument after the URL must be a port between 1 and 65535; a value with spaces must arrive as one argument")
	}
	return nil
}
