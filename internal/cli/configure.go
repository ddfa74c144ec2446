package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/reconnect"
)

const (
	defaultPingInterval = 30 * time.Second
	// terminalRetryFor is how long a person at a terminal is kept waiting for a server that is away.
	terminalRetryFor = 3 * time.Second
)

// configure checks the flags and the files that they name, and makes no network request.
// The caller ends with closeCredentials.
func (f *bridgeFlags) configure(con *console, log zerolog.Logger, signIn ...signInOption) (reconnect.Config, error) {
	config, err := f.assemble(con, log, signIn)
	if err != nil {
		return config, usageError{err}
	}
	return config, nil
}

// configureAtTerminal is configure for a command that a person is watching.
func (f *bridgeFlags) configureAtTerminal(con *console, signIn ...signInOption) (reconnect.Config, error) {
	config, err := f.configure(con, f.logger(con.stderr, zerolog.ErrorLevel), signIn...)
	config.RetryFor = min(config.RetryFor, terminalRetryFor)
	return config, err
}

func (f *bridgeFlags) assemble(con *console, log zerolog.Logger, signIn []signInOption) (config reconnect.Config, err error) {
	config = reconnect.Config{
		UserAgent: program + "/" + currentVersion(), NoCookies: f.DisableCookies, Log: log,
		Transports: reconnect.Transports(f.Transport), LegacyOnly: f.Protocol == "legacy",
		RetryFor: max(time.Duration(f.RetryFor), time.Nanosecond), PingInterval: time.Duration(f.PingInterval),
		BodyTimeout: time.Duration(f.BodyTimeout), MaxMessageSize: int(f.MaxMessageSize),
		IgnoreTools: f.IgnoreTool, AllowTools: f.AllowTool, ReadOnlyTools: f.ReadOnly, NoListen: f.NoListen,
		AnswerWithin: time.Duration(f.AnswerWithin), RepeatGuard: reconnect.RepeatGuard(f.RepeatGuard),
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
	if config.ReadBacks, err = f.readBacks(); err != nil {
		return config, err
	}
	if config.Transport, err = f.transport(con, log); err != nil {
		return config, err
	}
	root, err := f.root(con)
	if err != nil {
		return config, err
	}
	config.StateDir, config.Account = string(root), f.Account
	opened, err := f.open(credentialSetting{
		server: config.URL, callbackPort: int(f.CallbackPort), transport: config.Transport,
		root: root, signIn: signIn, log: log, stderr: con.stderr, lookupEnv: con.lookupEnv,
	})
	config.Credentials, config.Identity = opened, opened.identity
	return config, err
}

// closeCredentials lets a token exchange that is under way be saved.
func closeCredentials(config reconnect.Config) {
	if closer, ok := config.Credentials.(io.Closer); ok {
		_ = closer.Close()
	}
}

func (f *recoveryFlags) policy() (classify.Policy, error) {
	policy := classify.Policy{
		ReadOnlyTools: f.ReadOnlyTool, NeverReplay: f.NeverReplay, ReplayIdempotent: f.ReplayIdempotent, StrictWrites: f.StrictWrites,
		SessionState: classify.SessionState(f.SessionState),
	}
	for _, pair := range f.IdempotencyKey {
		tool, argument, _ := strings.Cut(pair, "=")
		if tool == "" || argument == "" {
			return policy, fmt.Errorf("--idempotency-key %q is not TOOL=ARGUMENT", pair)
		}
		policy.IdempotencyKeys = append(policy.IdempotencyKeys, classify.IdempotencyKey{Tool: tool, Argument: argument})
	}
	return policy, nil
}

func (f *recoveryFlags) readBacks() (rules []reconnect.ReadBack, err error) {
	for _, rule := range f.ReadBack {
		tool, rest, _ := strings.Cut(rule, "=")
		reader, argument, _ := strings.CutLast(rest, ":")
		if tool == "" || reader == "" || argument == "" {
			return nil, fmt.Errorf("--read-back %q is not TOOL=READER:ARGUMENT", rule)
		}
		rules = append(rules, reconnect.ReadBack{Tool: tool, Reader: reader, Argument: argument})
	}
	return rules, nil
}
