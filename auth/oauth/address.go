package oauth

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"

	"github.com/mcp-tether/mcp-tether/internal/text"
)

// checkAddress decides whether a request or a browser may be sent to address.
func checkAddress(address string, trustLoopback bool) error {
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" || u.User != nil || u.Fragment != "" {
		return errors.New("the address is not an https URL, or has a password or fragment")
	}
	ip, _ := netip.ParseAddr(u.Hostname())
	switch local := text.IsLoopback(u.Hostname()); {
	case local && !trustLoopback || ip.IsUnspecified() || ip.IsLinkLocalUnicast():
		return fmt.Errorf("%s is a local address, which a remote server may not name", originOf(address))
	case u.Scheme == "https" || u.Scheme == "http" && local:
		return nil
	}
	return fmt.Errorf("%s does not use https", originOf(address))
}

// originOf names an address from a server in a message.
func originOf(address string) string {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		return "an address that is not a URL"
	}
	return excerpt(text.Origin(u))
}

// excerpt makes a server's words fit for a message.
func excerpt(s string) string { return fmt.Sprintf("%.300s", text.Sanitize(s)) }
