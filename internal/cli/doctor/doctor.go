// Package doctor finds out what works on the way to a server, and says what to change. It goes
// through the bridge's own link, so what it sees is what the bridge would see. It calls no tool,
// opens no browser, and ends the sessions that it opens.
package doctor

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/mcp-tether/mcp-tether/auth/oauth"
	"github.com/mcp-tether/mcp-tether/internal/cli/hostless"
	"github.com/mcp-tether/mcp-tether/internal/cli/report"
	"github.com/mcp-tether/mcp-tether/internal/session"
	"github.com/mcp-tether/mcp-tether/internal/text"
	"github.com/mcp-tether/mcp-tether/internal/transport"
	"github.com/mcp-tether/mcp-tether/reconnect"
)

// The steps, in order.
const (
	topicDNS         = "DNS"
	topicTCP         = "TCP"
	topicProxy       = "Proxy"
	topicTLS         = "TLS"
	topicCredentials = "Credentials"
	topicCallback    = "Callback"
	topicTransport   = "Transport"
	topicSession     = "Session"
	topicStale       = "Stale id"
	topicStream      = "GET stream"
	topicResume      = "Resume"
	topicIdle        = "Idle"
	topicTools       = "Tools"
)

const (
	// retryFor lets a handshake change dialect or credentials, and is too short to hide an outage.
	retryFor = 250 * time.Millisecond
	// trialTimeout bounds a request that a working server answers at once.
	trialTimeout = 10 * time.Second
)

// Options say what to examine.
type Options struct {
	Config reconnect.Config // as the bridge would have it
	SignIn *oauth.Source    // among the credentials; nil if OAuth is off
	Idle   time.Duration    // how long to watch a stream for a cut; 0 for not at all
}

// A Report is the whole output, as --json prints it.
type Report struct {
	Version   int              `json:"version"`
	OK        bool             `json:"ok"`
	Origin    string           `json:"origin"`
	Transport string           `json:"transport,omitempty"`
	Revision  string           `json:"revision,omitempty"`
	Findings  []report.Finding `json:"findings"`
	Tools     []Tool           `json:"tools"`
}

// An exam is one run. Its steps run one after another.
type exam struct {
	Options
	printer     *report.Printer
	interrupted func() bool
	credentials *credentials
	link        *reconnect.Link
	session     session.Session // once there is one
	terms       *session.Terms
	tools       toolList
	roundTrip   time.Duration       // of the knock, with its connection
	knocked     *transport.Exchange // the first request
	report      Report
}

// Run examines the server and prints each finding as it is made.
// It returns report.ErrFindings if any needs action.
func Run(ctx context.Context, options Options, printer *report.Printer) error {
	e := &exam{
		Options: options, printer: printer, interrupted: func() bool { return ctx.Err() != nil },
		credentials: &credentials{Source: options.Config.Credentials},
		report:      Report{Version: report.Version, Origin: text.Origin(options.Config.URL), Tools: []Tool{}},
	}
	e.Config.Credentials, e.Config.RetryFor = e.credentials, retryFor
	e.link = openLink(e.Config)
	printer.Heading(e.report.Origin)
	if e.checkNetwork(ctx) && e.checkHandshake(ctx) {
		e.checkServer(ctx)
	}
	hostless.Close(ctx, e.link)
	return e.conclude()
}

func (e *exam) checkServer(ctx context.Context) {
	if e.checkSession(ctx) {
		e.checkStaleID(ctx)
		stream := e.checkStream(ctx)
		if !e.found(streamBlocks) { // such a server may not have noticed the stream's end
			e.checkResume(ctx)
		}
		e.checkIdle(ctx, stream)
		stream.stop()
	}
	e.showTools()
}

func (e *exam) found(code string) bool {
	return slices.ContainsFunc(e.report.Findings, func(f report.Finding) bool { return f.Code == code })
}

func (e *exam) conclude() error {
	const interrupted = "interrupted"
	if e.interrupted() {
		e.record(report.Findingf(report.Fail, "Doctor", "Interrupted before the end.").Diagnosed(interrupted, ""))
	}
	var topics []string
	for _, f := range e.report.Findings {
		if f.NeedsAction() && f.Code != interrupted {
			topics = append(topics, f.Topic)
		}
	}
	sentence := "Needs attention: " + strings.Join(topics, ", ") + "."
	if e.report.OK = report.Well(e.report.Findings); e.report.OK {
		sentence = "All is well."
	} else if len(topics) == 0 {
		sentence = "No fault until then."
	}
	e.printer.Blank()
	return e.printer.Conclude(e.report.OK, sentence, e.report)
}

// add reports a finding, unless it may be the work of an interruption.
func (e *exam) add(f report.Finding) {
	if !e.interrupted() {
		e.record(f)
	}
}

func (e *exam) record(f report.Finding) {
	e.report.Findings = append(e.report.Findings, f)
	e.printer.Finding(f)
}

func (e *exam) ok(topic, format string, args ...any) {
	e.add(report.Findingf(report.OK, topic, format, args...))
}

// fail reports a problem in the bridge's own words.
func (e *exam) fail(topic, code string, p transport.Problem) {
	p.Advice = cmp.Or(p.Advice, "Fix this first, then run doctor again")
	e.add(report.Findingf(report.Fail, topic, "%s", sentence(seen(p))).Diagnosed(code, sentence(p.Advice)))
}

// seen is a problem without its advice or a full stop.
func seen(p transport.Problem) string {
	p.Advice = ""
	return strings.TrimSuffix(p.String(), ".")
}

// sentence gives a clause a capital, unless it starts with a URL, and a full stop, unless it ends with one.
func sentence(clause string) string {
	words := strings.Fields(clause)
	if len(words) == 0 {
		return ""
	}
	clause = text.Capitalized(clause)
	if strings.Contains(words[len(words)-1], "://") {
		return strings.TrimSuffix(clause, ".")
	}
	return strings.TrimSuffix(clause, ".") + "."
}
