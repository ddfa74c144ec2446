package cli

import (
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/mcp-tether/mcp-tether/internal/text"
)

// serverURL never quotes more of the URL than its origin: the rest may hold a key.
func serverURL(written string, allowHTTP bool) (*url.URL, error) {
	written = strings.TrimSpace(written)
	if err := checkIsURL(written); err != nil {
		return nil, err
	}
	if strings.Contains(written, " -") {
		return nil, errors.New("the server's URL and a flag arrived as one argument: split them into separate arguments")
	}
	server, err := url.Parse(written)
	var invalid *url.Error
	switch {
	case errors.As(err, &invalid):
		return nil, fmt.Errorf("the server's URL is not valid: %w", invalid.Err)
	case server.Scheme != "https" && server.Scheme != "http":
		return nil, fmt.Errorf("the server's URL starts with %s://, and must start with https://", server.Scheme)
	case server.Hostname() == "":
		return nil, errors.New("the server's URL has no host name")
	case server.Port() != "" && new(port).UnmarshalText([]byte(server.Port())) != nil:
		return nil, fmt.Errorf("the server's URL has the port %s, which is not between 1 and 65535", server.Port())
	case server.Scheme == "http" && !allowHTTP && !text.IsLoopback(server.Hostname()):
		return nil, fmt.Errorf("the URL %s is not encrypted: use https://, or pass --allow-http on a network that you trust", text.Origin(server))
	}
	server.Fragment, server.RawFragment = "", ""
	return server, nil
}

func checkIsURL(written string) error {
	if strings.Contains(written, "://") {
		return nil
	}
	return fmt.Errorf("%.60q is neither a command nor a URL that starts with https:// (see %s --help)%s", startOf(written), program, text.Suggest(written, commandNames()))
}

// startOf is the part of a mistyped URL that holds no key.
func startOf(written string) string { return written[:strings.IndexAny(written+"/", "/?#@")] }

type port uint16

func (p *port) UnmarshalText(written []byte) error {
	number, err := strconv.ParseUint(string(written), 10, 16)
	if *p = port(number); err != nil || number == 0 {
		return errors.New("the argument after the URL must be a port between 1 and 65535; a value with spaces must arrive as one argument")
	}
	return nil
}
