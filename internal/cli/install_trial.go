package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/mcp-tether/mcp-tether/install"
	"github.com/mcp-tether/mcp-tether/internal/text"
	"github.com/mcp-tether/mcp-tether/internal/transport"
)

// checkFlags reports why the bridge would refuse an entry's arguments, as far as that can be
// known without the host. It opens the files that they name only if thorough is set.
func (e *configEditor) checkFlags(server install.Server, thorough bool) error {
	server, err := e.vault.reveal(server)
	if err != nil {
		return err
	}
	server, unknown := e.system.Resolve(server)
	flags, err := parseBridgeFlags(server.Args)
	if err != nil || unfilled(flags.URL, unknown) != "" {
		return err
	}
	// Any value will do for a header, but not for a path or a JSON object.
	if !thorough || slices.ContainsFunc(e.system.Flags.Split(server.Args), func(a install.Argument) bool {
		return unfilled(a.Value, unknown) != "" && e.system.Flags[a.Flag].Holds != install.HoldsHeader
	}) {
		_, err = serverURL(flags.URL, flags.AllowHTTP)
		return err
	}
	for _, missing := range unknown {
		server.Env[strings.Trim(missing, "${}")] = ""
	}
	config, err := flags.configure(e.con.withVariables(server.Env), zerolog.Nop())
	if err == nil {
		closeCredentials(config)
	}
	return err
}

// errNoConnection follows the words of login, which has said why.
var errNoConnection = errors.New("the connection failed")

// signIn connects as the entry will, which also fills the remembered lists. It takes a process
// of its own, because Go reads proxy and CA variables once and each entry has its own.
func (e *configEditor) signIn(ctx context.Context, server install.Server, inProject bool) error {
	server, unknown := e.system.Resolve(e.system.ForAnyHost(server))
	if len(unknown) > 0 {
		return fmt.Errorf("it cannot connect from here without a value for %s", strings.Join(unknown, ", "))
	}
	e.sayf("Connecting to %s...", server.Name)
	login := self(ctx, append([]string{"login", "--if-needed"}, server.Args...)...)
	login.Stdin, login.Stdout, login.Stderr, login.Env = e.con.stdin, e.con.stdout, e.con.stderr, os.Environ()
	if !inProject {
		// What works only in this folder would fail in the host.
		login.Dir, login.Env = string(os.PathSeparator), append(login.Env, homeVariable+"="+e.system.Absolute(e.system.StateDir))
	}
	for name, value := range server.Env {
		login.Env = append(login.Env, name+"="+value)
	}
	err := login.Run()
	if errors.As(err, new(*exec.ExitError)) {
		return errNoConnection
	}
	return err
}

// self prepares another run of this program.
func self(ctx context.Context, args ...string) *exec.Cmd {
	executable, err := os.Executable()
	cmd := exec.CommandContext(ctx, executable, args...)
	cmd.Err = cmp.Or(err, cmd.Err)
	// An interrupt lets a token exchange that is under way be saved.
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(os.Interrupt) }, 3*time.Second
	return cmd
}

// isAway reports whether an entry's server takes no connection, so that no other bridge would reach it either.
// Behind a proxy that cannot be known.
func (e *configEditor) isAway(ctx context.Context, server install.Server) bool {
	server, _ = e.system.Resolve(server)
	flags, err := parseBridgeFlags(server.Args)
	if err != nil {
		return false
	}
	address, err := serverURL(flags.URL, true)
	if err != nil || flags.Proxy != "" {
		return false
	}
	con, variable := e.con.withVariables(server.Env), address.Scheme+"_proxy"
	if con.getenv(variable)+con.getenv(strings.ToUpper(variable)) != "" && !text.IsLoopback(address.Hostname()) {
		return false
	}
	network := transport.Network{ConnectTimeout: time.Duration(flags.ConnectTimeout)}
	connection, err := network.Transport().DialContext(ctx, "tcp", net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), address.Scheme)))
	if err == nil {
		_ = connection.Close()
	}
	return err != nil
}
