package doctor

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/cli/report"
)

const unbuffer = "Turn response buffering and compression off for this path (nginx: proxy_buffering off), " +
	"or have the server send the header X-Accel-Buffering: no and flush at once."

// holdLimit is how long the start of a stream may take before something must be holding it back.
func (e *exam) holdLimit() time.Duration { return 3*time.Second + 2*min(e.roundTrip, time.Second) }

// checkStream returns the stream of notifications, if it stays open.
func (e *exam) checkStream(ctx context.Context) *watcher {
	topic := topicStream
	switch {
	case e.isOldSSE():
		e.ok(topic, "Open and not buffered: it carried every answer so far.")
		return nil
	case e.Config.NoListen:
		e.ok(topic, "None is opened, because of --no-listen.")
		return nil
	case e.terms.IsModern() && !e.pushes():
		e.ok(topic, "None in this revision, and the server announces no changes to listen for.")
		return nil
	case e.terms.IsModern():
		topic = "Listen"
	}
	defer e.printer.Waiting("Opening the stream of notifications")()
	w := e.watch(ctx)
	heldBack := w.heldBack(e.holdLimit(), e.terms.IsModern()) // subscriptions/listen is acknowledged at once
	if e.blockedBy(ctx, w) {
		w.stop()
		e.add(report.Findingf(report.Fail, topic, "While the stream is open, the server answers no other request, so every call would hang.").
			Diagnosed(streamBlocks, "Pass --no-listen, or have the server take several requests at once."))
		return nil
	}
	if heldBack {
		e.add(report.Findingf(report.Warn, topic, "Nothing arrived within %s: a proxy buffers the stream, or the server does not flush it. "+
			"Notifications and progress will come late or never.", report.Duration(e.holdLimit())).Diagnosed("buffered", unbuffer))
		if e.Idle > 0 { // how it ends still shows a time-out
			return w
		}
		w.stop()
		return nil
	}
	if closed(w.opened) && !w.await(nil, w.openedAt.Sub(w.began)+report.AtOnce) {
		e.ok(topic, "Opens at once and stays open.")
		return w
	}
	w.stop()
	e.add(e.explainStream(topic, w))
	return nil
}

const streamBlocks = "stream-blocks"

// blockedBy reports whether a request gets no answer while the stream is open.
func (e *exam) blockedBy(ctx context.Context, w *watcher) bool {
	if closed(w.ended) {
		return false
	}
	// A server that is merely slow has shown that in its list of tools.
	limited, cancel := context.WithTimeout(ctx, e.holdLimit()+2*e.tools.took)
	defer cancel()
	return try(limited, e.session, nil).Status == 0 && limited.Err() != nil
}

// explainStream is for a stream that was refused or has closed at once.
func (e *exam) explainStream(topic string, w *watcher) report.Finding {
	x := w.exchange
	switch fate := classify.FateOfStream(x.Attempt, false); {
	case closed(w.opened) && x.EventID && x.Retry > 0 && x.Err == nil:
		return report.Findingf(report.OK, topic, "The server closes it and asks to be polled every %s, which the bridge does.", report.Duration(x.Retry))
	case closed(w.opened) && !x.RPCError:
		return report.Findingf(report.Warn, topic, "The stream closes at once (after %s), so the bridge keeps reopening it and "+
			"notifications can be missed.", report.Duration(x.Age)).Diagnosed(report.ClosesAtOnce())
	case x.Status/100 == 2 && x.Status != http.StatusNoContent && !e.terms.IsModern():
		return report.Findingf(report.Warn, topic, "The stream has the wrong content type: %.60q, not text/event-stream. No notifications will arrive.",
			x.Redact(x.Header.Get("Content-Type"))).Diagnosed("content-type",
			"Have the server send Content-Type: text/event-stream, or 405 if it has no stream. Check that no web page or cache takes GET on this path.")
	case x.Status == http.StatusMethodNotAllowed && !e.pushes():
		return report.Findingf(report.OK, topic, "The server offers none (HTTP 405), which is allowed.")
	case fate == classify.StreamAbsent || fate == classify.StreamRefused && !denied(x):
		return report.Findingf(report.Note, topic, "None: %s. Calls work, but changes to the lists are not announced.", seen(x.Problem())).
			Diagnosed("no-stream", "")
	}
	return report.Findingf(report.Warn, topic, "It cannot be opened: %s.", seen(x.Problem())).Diagnosed("stream-fails",
		sentence(cmp.Or(x.Problem().Advice, "Let the gateway pass this request on, or have it answer 405 so that the bridge stops asking")))
}

// checkIdle watches the stream for as long as --idle says.
func (e *exam) checkIdle(ctx context.Context, w *watcher) {
	if e.Idle == 0 {
		return
	}
	if e.isOldSSE() {
		w = e.watch(ctx)
		defer w.stop()
	}
	if w == nil {
		e.add(report.Findingf(report.Note, topicIdle, "Not tested: there is no stream that stays open.").Diagnosed("idle-untested", ""))
		return
	}
	done := e.printer.Waiting("Watching the stream for " + report.Duration(e.Idle))
	cut := w.await(nil, e.Idle)
	done()
	if cut && !closed(w.opened) && w.exchange.Age < e.holdLimit() { // refused, rather than held back until it was cut
		e.add(report.Findingf(report.Note, topicIdle, "Not tested: to one more stream, %s.", seen(w.exchange.Problem())).Diagnosed("idle-untested", ""))
		return
	}
	beats, gap := w.heartbeats()
	pulse := "No heartbeats arrived."
	if beats > 0 {
		pulse = fmt.Sprintf("%s arrived, at most %s apart.", report.Count(beats, "heartbeat"), report.Duration(gap))
	}
	if !cut {
		e.ok(topicIdle, "The stream was not cut in %s. %s", report.Duration(e.Idle), pulse)
		return
	}
	e.add(e.explainCut(w, pulse))
}

func (e *exam) explainCut(w *watcher, pulse string) report.Finding {
	x := w.exchange
	beats, gap := w.heartbeats()
	silence := x.Silence
	if !closed(w.opened) || w.openedAt.Sub(w.began) > e.holdLimit() { // buffered, so the times of its bytes say nothing
		beats, silence, pulse = 0, x.Age, "Any heartbeats were held back."
	}
	switch {
	case e.Config.BodyTimeout > 0 && x.Err != nil && silence >= e.Config.BodyTimeout:
		return report.Findingf(report.Warn, topicIdle, "--body-timeout ended the stream %s after its last byte. %s", report.Duration(silence), pulse).
			Diagnosed("body-timeout", "Raise --body-timeout, or drop it.")
	case x.Err == nil && x.EventID && x.Retry > 0:
		return report.Findingf(report.OK, topicIdle, "The server closed the stream after %s and asked for it to be resumed, which the bridge does. %s",
			report.Duration(x.Age), pulse)
	case beats > 0 && silence <= gap+gap/10: // it has survived a silence as long before
		return report.Findingf(report.Warn, topicIdle, "The stream was cut %s after it opened and only %s after its last byte: a lifetime limit, or a restart. %s",
			report.Duration(x.Age), report.Duration(silence), pulse).Diagnosed(report.LifetimeCut(x.Age))
	}
	if beats == 0 {
		pulse += " On a silent stream, a limit on lifetime or a restart would look the same."
	}
	return report.Findingf(report.Warn, topicIdle, "The stream was cut %s after its last byte: an idle time-out on the path. %s",
		report.Duration(silence), pulse).Diagnosed(report.IdleCut(silence))
}
