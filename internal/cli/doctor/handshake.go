package doctor

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/cli/hostless"
	"github.com/mcp-tether/mcp-tether/internal/cli/report"
	"github.com/mcp-tether/mcp-tether/internal/era"
	"github.com/mcp-tether/mcp-tether/internal/session"
	"github.com/mcp-tether/mcp-tether/internal/text"
	"github.com/mcp-tether/mcp-tether/internal/transport"
	"github.com/mcp-tether/mcp-tether/reconnect"
)

const readTheAnswer = "If the answer asks for something, put it in the URL or a --header. Otherwise read the server's log"

// checkHandshake reports the credentials and the transport, and whether there is a session to examine.
func (e *exam) checkHandshake(ctx context.Context) bool {
	done := e.printer.Waiting("Waiting for the handshake")
	connected := e.link.Connect(ctx, reconnect.ForTerminal)
	done()
	if connected.Session == nil {
		e.explainHandshake(ctx, connected.Exchange, connected.Problem)
		return false
	}
	e.session, e.terms = connected.Session, connected.Session.Terms()
	e.report.Transport, e.report.Revision = transportName(e.terms), e.terms.Revision
	e.tools = e.listTools(ctx)
	if e.tools.problem != nil && e.credentials.denied().err != nil { // some servers let anyone shake hands
		e.reportTerms()
		e.credentialsRejected(ctx, *e.tools.problem)
		return false
	}
	e.credentialsAccepted()
	e.reportTerms()
	return true
}

func (e *exam) reportTerms() {
	info := e.terms.Result.Get("serverInfo")
	switch name := e.knocked.Redact(strings.TrimSpace(info.Get("name").Text() + " " + info.Get("version").Text())); e.terms.Revision {
	case "2024-10-07", "2024-11-05", "2025-03-26", "2025-06-18", era.LatestLegacy, era.Modern:
		e.ok(topicTransport, "%s, revision %s. The server is %.60q.", e.report.Transport, e.terms.Revision, name)
	default:
		e.add(report.Findingf(report.Warn, topicTransport, "%s, but the server chose %.20q, which is no revision of MCP. Hosts may refuse it.",
			e.report.Transport, e.terms.Revision).Diagnosed("revision", "Have the server answer initialize with a protocolVersion such as "+era.LatestLegacy+"."))
	}
}

func transportName(terms *session.Terms) string {
	if terms.Protocol == classify.OldSSE {
		return "HTTP+SSE"
	}
	return "Streamable HTTP"
}

func (e *exam) explainHandshake(ctx context.Context, x *transport.Exchange, p transport.Problem) {
	switch {
	case denied(x):
		e.credentialsRejected(ctx, p)
	case errors.Is(x.Err, session.ErrNotKept):
		e.add(report.Findingf(report.Fail, topicSession, "The session id was not kept between requests: "+
			"the request after initialize was answered with HTTP 404.").Diagnosed(notSticky()))
	case x.Status == http.StatusTooManyRequests:
		p.Advice = "Wait, and try again: the server or its gateway limits the rate of requests. Other hosts on this machine may count too"
		e.fail(topicTransport, "rate-limit", p)
	case looksMisplaced(x):
		e.explainPlace(ctx, p)
	case x.Status >= http.StatusInternalServerError:
		p.Advice = cmp.Or(p.Advice, "Read the server's log. A 502, 503 or 504 comes from a gateway that cannot reach the server behind it")
		e.fail(topicTransport, "server-error", p)
	case errors.Is(x.Err, context.DeadlineExceeded):
		p.Advice = cmp.Or(p.Advice, "Try again if the server may be starting. If its log shows an answer, a proxy holds it back. "+unbuffer)
		e.fail(topicTransport, "no-answer", p)
	case x.Status == 0 && e.knocked.Status == 0 && e.Config.URL.Scheme == "https":
		e.failTLS(x) // in TLS 1.3, a client is refused after its own side of the handshake is done
	case x.Status == 0 && x.Sent:
		p.Advice = cmp.Or(p.Advice, "Check that the port is the server's and whether it needs https://. "+
			"In a container, the server must listen on 0.0.0.0, not on localhost")
		e.fail(topicTransport, "hangs-up", p)
	default:
		p.Advice = cmp.Or(p.Advice, readTheAnswer)
		e.fail(topicTransport, "handshake", p)
	}
}

func denied(x *transport.Exchange) bool {
	return x.Status == http.StatusUnauthorized || x.Status == http.StatusForbidden
}

// looksMisplaced reports a response that may come from something other than an MCP endpoint of this transport.
func looksMisplaced(x *transport.Exchange) bool {
	return x.TurnedAway() || errors.Is(x.Err, transport.ErrNoEndpoint) || errors.Is(x.Err, transport.ErrOldTransport) ||
		x.Status != 0 && x.Status < http.StatusInternalServerError && !x.RPCError && !x.Streamed
}

// explainPlace looks for the endpoint nearby.
func (e *exam) explainPlace(ctx context.Context, p transport.Problem) {
	defer e.printer.Waiting("Looking for the endpoint")()
	if e.Config.Transports == reconnect.HTTPOnly || e.Config.Transports == reconnect.SSEOnly {
		if found := e.probe(ctx, e.Config.URL.Path); found != "" {
			p.Advice = "Drop --transport " + string(e.Config.Transports) + ": this URL " + found
			e.fail(topicTransport, "wrong-transport", p)
			return
		}
	}
	for _, c := range e.candidates() {
		if found := e.probe(ctx, c.path); found != "" {
			p.Seen, p.Advice = "wrong path: "+p.Seen, "Use "+c.name+", which "+found
			e.fail(topicTransport, "wrong-path", p)
			return
		}
	}
	// An HTTP+SSE server turns POST away, and its stream is all that shows it to be there.
	stream := e.watch(ctx)
	defer stream.stop()
	if stream.heldBack(e.holdLimit(), true) {
		e.add(report.Findingf(report.Fail, topicTransport, "POST is turned away and GET gets no event within %s: "+
			"this looks like an HTTP+SSE server behind a proxy that buffers its stream.", report.Duration(e.holdLimit())).Diagnosed("buffered", unbuffer))
		return
	}
	p.Advice = cmp.Or(p.Advice, readTheAnswer) + ". Neither /mcp nor /sse works on this origin"
	e.fail(topicTransport, "no-endpoint", p)
}

// A candidate is a path, and words for it that repeat nothing of the given URL's, which may hold a key.
type candidate struct{ path, name string }

func (e *exam) candidates() (list []candidate) {
	given := e.Config.URL.Path
	base := strings.TrimSuffix(given, "/")
	parent := base[:max(0, strings.LastIndex(base, "/"))]
	query := ""
	if e.Config.URL.RawQuery != "" {
		query = " with the same query"
	}
	tried := map[string]bool{given: true}
	add := func(path, name string) {
		if !tried[path] {
			tried[path], list = true, append(list, candidate{path, name})
		}
	}
	for _, end := range []string{"/mcp", "/sse"} {
		add(end, text.Origin(e.Config.URL)+end+query)
	}
	for _, end := range []string{"/mcp", "/sse"} {
		add(base+end, "the URL with "+end+" added to its path")
		add(parent+end, "the URL with "+end+" in place of the last part of its path")
	}
	return list
}

// probe says what is at another path of the origin, or "" if no MCP server is.
func (e *exam) probe(ctx context.Context, path string) string {
	config, address := e.Config, *e.Config.URL
	if path != address.Path {
		address.Path, address.RawPath = path, ""
	}
	config.URL, config.Transports, config.Credentials = &address, reconnect.HTTPFirst, asTheyAre{e.credentials}
	link := openLink(config)
	defer hostless.Close(ctx, link)
	ctx, cancel := context.WithTimeout(ctx, trialTimeout/2)
	defer cancel()
	switch connected := link.Connect(ctx, reconnect.ForTerminal); {
	case connected.Session != nil:
		return "works (" + transportName(connected.Session.Terms()) + ")"
	case connected.Exchange.Status == http.StatusUnauthorized:
		return "is there and asks for credentials"
	}
	return ""
}
