package oauth

import (
	"cmp"
	"crypto/md5" //nolint:gosec // picks a port number, and protects nothing
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/url"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// Callback says where the browser returns after a sign-in. Every field has a default.
type Callback struct {
	Host       string // in the redirect URI
	BindHost   string // to listen on
	Port       int    // pins the port
	Path       string
	SuccessURL string // shown in place of the built-in page
}

func (c Callback) check() error {
	if c.Port < 0 || c.Port > 65535 {
		return fmt.Errorf("the callback port %d is not between 1 and 65535", c.Port)
	}
	if c.Path != "" && (c.Path[0] != '/' || strings.ContainsAny(c.Path, "?# ")) {
		return errors.New("--callback-path must start with / and hold no ?, # or space")
	}
	// Nothing is appended to it, so unlike an endpoint it may use plain http anywhere.
	if u, err := url.Parse(c.SuccessURL); c.SuccessURL != "" && (err != nil || u.Host == "" || u.User != nil || u.Scheme != "https" && u.Scheme != "http") {
		return errors.New("--auth-success-url must be an http or https URL with no password")
	}
	if u, err := url.Parse(c.redirectURI(1)); err != nil || u.Port() != "1" || u.User != nil || strings.Contains(u.Hostname(), ":") && net.ParseIP(u.Hostname()) == nil {
		return errors.New("--host must be a host name or address, with no scheme or port")
	}
	return nil
}

func (c Callback) bindHost() string { return cmp.Or(strings.Trim(c.BindHost, "[] "), "127.0.0.1") }
func (c Callback) path() string     { return cmp.Or(c.Path, "/oauth/callback") }

// host has the defaults of mcp-remote, so that a client registered for it works unchanged.
func (c Callback) host() string {
	switch {
	case c.Host != "":
		return strings.Trim(c.Host, "[]")
	case c.bindHost() == "::1":
		return "::1"
	case runtime.GOOS == "windows":
		return "127.0.0.1"
	}
	return "localhost"
}

func (c Callback) redirectURI(port int) string {
	return "http://" + net.JoinHostPort(c.host(), strconv.Itoa(port)) + c.path()
}

// bind listens on port, or on any for 0.
func (c Callback) bind(port int) (listeners []net.Listener, bound int, err error) {
	first, err := net.Listen("tcp", net.JoinHostPort(c.bindHost(), strconv.Itoa(port)))
	if err != nil {
		return nil, 0, err
	}
	if address, ok := first.Addr().(*net.TCPAddr); ok {
		bound = address.Port
	}
	if c.host() != "localhost" || c.BindHost != "" {
		return []net.Listener{first}, bound, nil
	}
	// A browser may take localhost for ::1, where another program must not get the code.
	second, err := net.Listen("tcp", net.JoinHostPort("::1", strconv.Itoa(bound)))
	switch {
	case err == nil:
		return []net.Listener{first, second}, bound, nil
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, 0, errors.Join(err, first.Close())
	}
	return []net.Listener{first}, bound, nil // this machine has no IPv6
}

// callbackPort is stable for a server, because a pre-registered client's redirect URI holds it.
// It is the port that mcp-remote derives from the same flags when there is no --header.
func (c *Config) callbackPort() int {
	params, _ := json.Marshal(c.AuthorizeParams)
	if len(c.AuthorizeParams) == 0 {
		params = nil
	}
	parts := []string{c.Server.String(), c.resourceOr(""), string(params), c.ClientMetadataURL}
	if c.AuthorizationServer != "" {
		parts = append(parts, "authorization-server="+c.AuthorizationServer)
	}
	sum := md5.Sum([]byte(strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "|"))) //nolint:gosec // as above
	return cmp.Or(c.Callback.Port, 3335+int(binary.BigEndian.Uint16(sum[:]))%45816)
}

// pinsPort is false for a client metadata document: any outgoing connection may hold the derived port,
// and a server has to allow every port of a loopback redirect URI (RFC 8252, section 7.3).
func (c *Config) pinsPort() bool { return c.Callback.Port != 0 || c.Client.ID != "" }

func portConflict(port int, cause error) error {
	return fmt.Errorf("the sign-in needs the callback port %d (%w): free it, or give another port after the URL "+
		"and register that with the authorization server", port, cause)
}
