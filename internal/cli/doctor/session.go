package doctor

import (
	"context"
	"fmt"
	"sync"
	"uuid"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/cli/report"
	"github.com/mcp-tether/mcp-tether/internal/transport"
)

// Two replicas picked at random pass this many requests once in 4,096 runs.
const inTurn, inParallel = 4, 8

func notSticky() (code, remedy string) {
	return "session-not-kept", "Requests probably reach replicas that do not share sessions. Make the balancer sticky by cookie or by " +
		"client address (nginx: ip_hash), share the session store, or run the server stateless."
}

// mintedID returns the session id that the server put on its answer in place of the one sent, if any.
func mintedID(x *transport.Exchange) string {
	if id := x.Header.Get(transport.SessionHeader); x.Status/100 == 2 && id != x.SentHeader.Get(transport.SessionHeader) {
		return id
	}
	return ""
}

// checkSession reports whether the session holds, without which later steps would only fail at random.
func (e *exam) checkSession(ctx context.Context) bool {
	switch {
	case e.terms.IsModern():
		e.ok(topicSession, "None in this revision, so a restart loses nothing.")
		return true
	case e.terms.ID == "" && !e.isOldSSE():
		e.ok(topicSession, "None: the server is stateless, so a restart loses nothing.")
		return true
	}
	defer e.printer.Waiting("Testing the session")()
	answers := make([]*transport.Exchange, inTurn)
	for i := range answers {
		if answers[i] = try(ctx, e.session, nil); answers[i].Err != nil {
			answers = answers[:i+1] // one time-out is enough to wait for
			break
		}
	}
	if !e.sessionHeld(ctx, answers, "between requests", "one after another") {
		return false
	}
	answers = make([]*transport.Exchange, inParallel)
	var requests sync.WaitGroup
	e.link.Dialer.Client.DropConnections() // a balancer may choose by connection
	for i := range answers {
		requests.Go(func() { answers[i] = try(ctx, e.session, nil) })
	}
	requests.Wait()
	if !e.sessionHeld(ctx, answers, "between parallel requests (no stickiness)", "at once") {
		return false
	}
	e.ok(topicSession, "Kept over %d requests in turn and %d at once.", inTurn, inParallel)
	return true
}

func (e *exam) sessionHeld(ctx context.Context, answers []*transport.Exchange, between, how string) bool {
	var lost, failed []*transport.Exchange
	minted := 0
	for _, x := range answers {
		switch sign := classify.SignOf(x.Attempt); {
		case sign.Cause == classify.Session:
			lost = append(lost, x)
		case mintedID(x) != "":
			minted++
			e.endSession(ctx, mintedID(x))
		case !x.Answered && sign.Cause != classify.RateLimit:
			failed = append(failed, x)
		}
	}
	switch {
	case len(lost) > 0:
		e.add(report.Findingf(report.Fail, topicSession, "The session id is not kept %s. For %d of %d sent %s, %s.",
			between, len(lost), len(answers), how, seen(lost[0].Problem())).Diagnosed(notSticky()))
	case minted > 0:
		e.add(report.Findingf(report.Warn, topicSession, "The session id is not kept %s. %d of %d sent %s were answered under a new id.",
			between, minted, len(answers), how).Diagnosed(notSticky()))
	case len(failed) > 0:
		e.add(report.Findingf(report.Fail, topicSession, "%d of %d requests sent %s failed: %s.", len(failed), len(answers), how, seen(failed[0].Problem())).
			Diagnosed("requests-fail", "Read the logs of the server and its gateway. One replica may be down, or fail on a session that another opened."))
	default:
		return true
	}
	return false
}

// checkStaleID shows what the first request after a restart would meet.
func (e *exam) checkStaleID(ctx context.Context) {
	if e.terms.ID == "" {
		return
	}
	defer e.printer.Waiting("Sending a stale session id")()
	x := try(ctx, e.under(ctx, uuid.NewV4().String()), nil)
	const remedy = "Have the server answer an unknown session id with HTTP 404, as the specification says."
	met := fmt.Sprintf("An unknown id gets HTTP %d", x.Status)
	if excerpt := x.Problem().Excerpt; excerpt != "" {
		met += fmt.Sprintf(" (%.60q)", excerpt)
	}
	sign := classify.SignOf(x.Attempt)
	// A write would get this request as its control.
	switch provable := sign.Fate == classify.Refused && sign.Proof != classify.Unprovable && (sign.Cause == classify.Session || sign.Cause == classify.NoCause); {
	case provable && !e.Config.Policy.StrictWrites:
		e.ok(topicStale, "%s. After a restart the bridge opens a new session and sends the call there.", met)
	case provable:
		e.ok(topicStale, "%s. The bridge then opens a new session; with --strict-writes, a write that met this fails.", met)
	case sign.Cause == classify.Session, sign.Cause == classify.Unready:
		e.add(report.Findingf(report.Warn, topicStale, "%s, which a tool could have caused too. After a restart the bridge "+
			"opens a new session, but a write that met this fails.", met).Diagnosed("stale-id-unclear", remedy))
	case mintedID(x) != "":
		e.endSession(ctx, mintedID(x))
		fallthrough
	case x.Answered && !x.RPCError:
		e.add(report.Findingf(report.Note, topicStale, "An unknown id is accepted, so after a restart a call runs without its session's state.").
			Diagnosed("stale-id-accepted", ""))
	case sign.Cause == classify.RateLimit:
		e.add(report.Findingf(report.Note, topicStale, "Not tested: %s.", seen(x.Problem())))
	default:
		e.add(report.Findingf(report.Warn, topicStale, "To an unknown id, %s. That does not show that nothing ran, so the first "+
			"write after a restart fails or ends as outcome unknown.", seen(x.Problem())).Diagnosed("stale-id-fails", remedy))
	}
}
