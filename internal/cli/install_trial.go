package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/mcp-tether/mcp-tether/install"
	"github.com/mcp-tether/mcp-tether/internal/text"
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
	login := self(ctx, append([]string{"login", "--if-needed", fmt.Sprint("--scripted=", !e.interactive)}, server.Args...)...)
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

var errAway = errors.New("its server is away, for any program")

// knock connects to an entry's server and shakes hands for TLS. It sends no request and no credentials, and runs
// nothing. It returns errAway, a certificate's fault, or nil if neither is known, as behind a proxy.
func (e *configEditor) knock(ctx context.Context, server install.Server) error {
	server, _ = e.system.Resolve(server)
	con := e.con.withVariables(server.Env)
	flags, address := directAddress(con, server)
	if address == nil {
		return nil
	}
	network, err := (&networkFlags{CAFile: flags.CAFile, IPv4: flags.IPv4, ConnectTimeout: flags.ConnectTimeout}).transport(con, zerolog.Nop())
	if err != nil {
		return nil //nolint:nilerr // the file may be there where the host starts it
	}
	connection, err := network.DialContext(ctx, "tcp", net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), address.Scheme)))
	if err != nil {
		return errAway
	}
	defer func() { _ = connection.Close() }()
	if address.Scheme != "https" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, time.Duration(flags.ConnectTimeout))
	defer cancel()
	network.TLSClientConfig.ServerName = address.Hostname()
	if fault, found := errors.AsType[*tls.CertificateVerificationError](tls.Client(connection, network.TLSClientConfig).HandshakeContext(ctx)); found {
		return fmt.Errorf("%s would refuse its server's certificate (%w): %[1]s doctor URL says what to do", program, fault.Err)
	}
	return nil
}

// directAddress returns the server's URL, if that is known and no proxy is in the way.
func directAddress(con *console, server install.Server) (*bridgeFlags, *url.URL) {
	flags, err := parseBridgeFlags(server.Args)
	if err != nil || flags.Proxy != "" {
		return nil, nil
	}
	address, err := serverURL(flags.URL, true)
	if err != nil {
		return nil, nil
	}
	if variable := address.Scheme + "_proxy"; con.getenv(variable)+con.getenv(strings.ToUpper(variable)) != "" && !text.IsLoopback(address.Hostname()) {
		return nil, nil
	}
	return flags, address
}
