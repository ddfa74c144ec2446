package cli

import (
	"cmp"

	"github.com/mcp-tether/mcp-tether/internal/state"
)

// bridgeFlags are the bridge's whole command line, which login and doctor take too.
type bridgeFlags struct {
	URL          string `arg:"" name:"URL" help:"The server's MCP endpoint."`
	CallbackPort port   `arg:"" name:"CALLBACK-PORT" optional:"" help:"The port on which a sign-in returns."`

	bridgeOptions `embed:""`
}

func (f *bridgeFlags) written() string { return f.URL }

// bridgeOptions are its flags without its positional arguments.
type bridgeOptions struct {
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
	StrictWrites     bool     `group:"Recovery" help:"Never send a write a second time, even on proof that the server refused it."`
	AnswerWithin     duration `group:"Recovery" placeholder:"DURATION" help:"Answer a tool call that still runs by then, for a host with a fixed time limit. The same call again collects its result."`
	RepeatGuard      string   `group:"Recovery" enum:"ask,hold,off" default:"ask" placeholder:"MODE" help:"What meets the repeat of a write that may have run: ask the person (the default), hold it once, or off."`
	ReadBack         []string `group:"Recovery" sep:"none" placeholder:"TOOL=READER:ARGUMENT" help:"When the outcome of TOOL is unknown, call READER with its ARGUMENT and quote the reply. Repeatable."`
	SessionState     string   `group:"Recovery" enum:"auto,kept,none" default:"auto" placeholder:"MODE" help:"Which unmarked tools are held once after a session is lost: those with a suspect name (auto, the default), all (kept), or no tool at all (none)."`
	KeepAlive        bool     `group:"Recovery" help:"Ping the server every 30 s, so that a quiet session is not dropped."`
	PingInterval     duration `group:"Recovery" placeholder:"DURATION" help:"Ping this often. Implies --keep-alive."`
}

type toolFlags struct {
	IgnoreTool []string `group:"Tools" sep:"none" placeholder:"PATTERN" help:"Hide these tools and refuse calls to them. * matches anything, and case is ignored. Repeatable."`
	AllowTool  []string `group:"Tools" sep:"none" placeholder:"PATTERN" help:"Hide all tools but these. Repeatable."`
	ReadOnly   bool     `group:"Tools" help:"Hide all tools but those marked readOnlyHint or named by --read-only-tool."`
}

type protocolFlags struct {
	Transport      string `group:"Protocol" enum:"http-first,sse-first,http-only,sse-only" default:"http-first" placeholder:"ORDER" help:"http-first (the default), sse-first, http-only or sse-only. SSE is the HTTP+SSE transport of 2024-11-05."`
	Protocol       string `group:"Protocol" enum:"auto,legacy" default:"auto" placeholder:"MODE" help:"auto (the default), or legacy to never try revision 2026-07-28."`
	NoListen       bool   `group:"Protocol" help:"Open no stream of notifications, for a server that takes one request at a time."`
	MaxMessageSize size   `group:"Protocol" default:"256MiB" help:"The largest message in either direction. A larger one fails alone."`
}

type stateFlags struct {
	StateDir string `group:"State and logging" placeholder:"DIR" holds:"folder" help:"Where tokens, remembered lists and the journal are kept. Default: MCP_TETHER_HOME, else ~/.mcp-tether."`
}

func (f *stateFlags) root(con *console) (state.Dir, error) {
	return state.Locate(cmp.Or(f.StateDir, con.getenv(homeVariable)))
}
