package reconnect

import (
	"github.com/mcp-tether/mcp-tether/auth"
	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/era"
	"github.com/mcp-tether/mcp-tether/internal/session"
	"github.com/mcp-tether/mcp-tether/internal/transport"
)

// A Status is the state of a link at one moment.
type Status struct {
	Hello    *era.Hello      // nil until the host has said who it is
	Session  session.Session // nil while there is none
	Protocol classify.Protocol
	// Outage is the last failure, while the server is known to be away. A refusal of credentials is none.
	Outage    *transport.Exchange
	SigningIn bool
}

// Status returns what is known of the link, and asks the server nothing.
func (l *Link) Status() Status {
	source, interactive := l.config.Credentials.(auth.Interactive)
	signingIn := interactive && source.SigningIn()
	l.mu.Lock()
	defer l.mu.Unlock()
	status := Status{Hello: l.hello, Session: l.session, Protocol: l.protocol, SigningIn: signingIn}
	if failure := l.health.failure; failure != nil && failure.cause != classify.Credentials {
		status.Outage = failure.Exchange
	}
	return status
}

func (l *Link) current() session.Session {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.session
}
