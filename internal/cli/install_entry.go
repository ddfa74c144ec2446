package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/mcp-tether/mcp-tether/install"
)

// parseBridgeFlags reads a bridge's command line, such as the arguments in a host's entry.
func parseBridgeFlags(args []string) (*bridgeFlags, error) {
	flags := &bridgeFlags{}
	if err := parse(flags, args); err != nil {
		return nil, usageError{err}
	}
	return flags, nil
}

// checkFlags reports why the bridge would refuse an entry's arguments, as far as that can be
// known without the host. It opens the files that they name only if thorough is set.
func (e *configEditor) checkFlags(server install.Server, thorough bool) error {
	server, unknown := server.Resolve(e.con.getenv)
	flags, err := parseBridgeFlags(server.Args)
	if err != nil {
		return err
	}
	unfilled := func(arg string) bool {
		return slices.ContainsFunc(unknown, func(placeholder string) bool { return strings.Contains(arg, placeholder) })
	}
	if unfilled(flags.URL) {
		return nil
	}
	// Any value will do for a header, but not for a path or a JSON object.
	if !thorough || slices.ContainsFunc(server.Args, func(arg string) bool { return unfilled(arg) && !slices.Contains(flags.Header, arg) }) {
		_, err = serverURL(flags.URL, flags.AllowHTTP)
		return err
	}
	asStarted := *e.con
	asStarted.lookupEnv = func(name string) (string, bool) {
		if value, set := server.Env[name]; set || unfilled("${"+name+"}") {
			return value, true
		}
		return e.con.lookupEnv(name)
	}
	config, err := flags.configure(&asStarted, zerolog.Nop())
	if err == nil {
		closeCredentials(config)
	}
	return err
}

// signIn connects as the entry will, which also fills the remembered lists. It takes a process
// of its own, because Go reads proxy and CA variables once and each entry has its own.
func (e *configEditor) signIn(ctx context.Context, server install.Server, inProject bool) error {
	server, unknown := server.Resolve(e.con.getenv)
	if len(unknown) > 0 {
		return fmt.Errorf("it cannot connect from here without a value for %s", strings.Join(unknown, ", "))
	}
	e.sayf("Connecting to %s...", server.Name)
	login := exec.CommandContext(ctx, e.executable, append([]string{"login", "--if-needed"}, server.Args...)...)
	login.Stdin, login.Stdout, login.Stderr, login.Env = e.con.stdin, e.con.stdout, e.con.stderr, os.Environ()
	if !inProject {
		// What works only in this folder would fail in the host.
		login.Dir, login.Env = string(os.PathSeparator), append(login.Env, "MCP_TETHER_HOME="+e.system.Absolute(e.system.StateDir))
	}
	for name, value := range server.Env {
		login.Env = append(login.Env, name+"="+value)
	}
	// An interrupt lets a token exchange that is under way be saved.
	login.Cancel, login.WaitDelay = func() error { return login.Process.Signal(os.Interrupt) }, 3*time.Second
	err := login.Run()
	if errors.As(err, new(*exec.ExitError)) {
		return errors.New("the connection failed") // login has said why
	}
	return err
}
