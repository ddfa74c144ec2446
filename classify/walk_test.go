package classify

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

// A response is one thing that the model server can do with a request.
type response struct {
	name string
	Attempt
	// afterRun says that it can come after a handler has run; echoed, that a control then meets it too.
	afterRun, echoed bool
}

// responses has every kind of sign. Whatever only the assumptions of docs/recovery.md rule out can follow a run.
func responses() []response {
	status := func(code int, text string) Attempt {
		return Attempt{Sent: true, InSession: true, Status: code, Text: text}
	}
	with := func(a Attempt, change func(*Attempt)) Attempt { change(&a); return a }
	rpc := func(a Attempt) Attempt { a.RPCError = true; return a }
	own := func(a Attempt) Attempt { a.RPCError, a.Answered = true, true; return a }
	coded := func(code int, modern bool) Attempt {
		return with(own(status(400, "")), func(a *Attempt) { a.Code, a.Modern = code, modern })
	}
	stream := with(status(200, ""), func(a *Attempt) { a.Streamed = true })
	all := []response{
		{"no connection", Attempt{}, false, false},
		{"a transport's 404", rpc(status(404, "Session not found")), false, false},
		{"the same to a request in no session", with(rpc(status(404, "Session not found")), func(a *Attempt) { a.InSession = false }), true, true},
		{"a result", Attempt{Sent: true, Status: 200, Answered: true}, true, false},
		{"an error", own(status(200, "no such order")), true, false},
		{"an error in band about a session", own(status(200, "session expired")), true, true},
		{"the same at the start", with(own(status(200, "session expired")), func(a *Attempt) { a.NewSession = true }), true, true},
		{"a reset", Attempt{Sent: true}, true, true},
		{"an empty stream", stream, true, true},
		{"a stream with an id", with(stream, func(a *Attempt) { a.EventID = true }), true, true},
		{"a bare 404", status(404, "session not found"), true, true},
		{"a 404 with the id", own(status(404, "Session not found")), true, false},
		{"a 404 of JSON-RPC about something else", rpc(status(404, "no such route")), true, true},
		{"a 404 page", with(status(404, "<html>"), func(a *Attempt) { a.Page = true }), true, true},
		{"a 400 about a session", rpc(status(400, "No valid session ID provided")), true, false},
		{"a 307", with(status(307, ""), func(a *Attempt) { a.Redirected = true }), true, false},
		{"a 500 of HTTP+SSE", status(500, "SSE connection not established"), true, false},
		{"a 500 about a session", status(500, "session not found"), true, true},
		{"a version error", coded(CodeUnsupportedVersion, true), true, false},
		{"a header error", coded(CodeHeaderMismatch, true), true, true},
	}
	for _, a := range []Attempt{{Sent: true}, status(404, ""), status(429, "")} {
		a.Pending = true
		all = append(all, response{fmt.Sprint(a.Status, " with the answer pending"), a, true, a.Status != 429})
	}
	for _, code := range []int{302, 408, 502} {
		all = append(all, response{fmt.Sprint(code), status(code, ""), true, true})
	}
	for _, code := range []int{401, 403, 409, 410, 421, 429} {
		all = append(all, response{fmt.Sprint(code), status(code, ""), true, false}, response{fmt.Sprint(code, " with the id"), own(status(code, "")), true, false})
	}
	for _, code := range []int{401, 403, 429} {
		slow := with(status(code, ""), func(a *Attempt) { a.Latency, a.OwnChallenge = 3*time.Second, code != 429 })
		all = append(all, response{fmt.Sprint("a slow ", code), slow, true, true})
		if code != 429 {
			challenge := with(status(code, ""), func(a *Attempt) { a.Challenge, a.OwnChallenge = true, true })
			all = append(all, response{fmt.Sprint("an own challenge ", code), challenge, false, false})
		}
	}
	return all
}

func resumes() []Attempt {
	all := []Attempt{
		{Status: 200, Streamed: true, Answered: true},
		{Status: 200, Streamed: true, Events: 1},
		{Status: 200, Streamed: true},
		{Silent: true},
		{},
		{Status: 401},
		{Status: 404, RPCError: true, Text: "Session not found"},
		{Status: 409},
	}
	for i := range all {
		all[i].Sent, all[i].EventID = true, true
	}
	return all
}

// A world is the policy's state and the truth behind it.
type world struct {
	state  State
	action Action

	isWrite    bool  // the tool, as the server has it now
	class      Class // as the bridge's last list has it
	lenient    bool  // the server may act and then give any response at all, as --strict-writes allows for
	writeRuns  int
	ran        bool // any attempt has
	ranAsWrite bool // one has that the bridge knew to be a write
	unseen     bool // one has run as a write or keyed write, and got no response

	last        int // the response to the last attempt
	lastRan     bool
	reconnected bool // a handshake has worked since
	controls    int  // that were refused alike and led to another attempt
	challenged  [2]bool
}

// An edge is an event and what it does to the truth. It waits if only the time for retries bounds it.
type edge struct {
	name  string
	event Event
	world world
	waits bool
}

var catalogue = responses()

func (r response) isAnswer() bool { return SignOf(r.Attempt).Fate == Answered }

func (r response) isDeliverable() bool {
	return r.Answered || r.Status/100 == 4 && !slices.Contains([]int{401, 403, 404, 408, 410, 421, 429}, r.Status)
}

// sameAsAnswer maps each response to the first that would be as good an answer to the host.
var signs, sameAsAnswer = func() (signs []Sign, first []int) {
	for _, r := range catalogue {
		signs = append(signs, SignOf(r.Attempt))
		first = append(first, slices.IndexFunc(catalogue, func(o response) bool { return o.isAnswer() == r.isAnswer() && o.isDeliverable() == r.isDeliverable() }))
	}
	return signs, first
}()

func (w world) edges() (edges []edge) {
	add := func(name string, event Event, next world) { edges = append(edges, edge{name, event, next, false}) }
	switch w.action {
	case Connect:
		add("no session", Event{}, w)
		add("a session", Event{Result: Done, Class: w.class}, w)
		if deployed := w; w.class.Hinted && w.class.Kind != Write { // and another call has fetched the list
			deployed.isWrite, deployed.class = true, Class{Kind: Write}
			add("a deploy that makes it a write", Event{Result: Done, Class: deployed.class}, deployed)
		} else if w.ranAsWrite {
			deployed.isWrite, deployed.class = false, Class{Read, true}
			add("a deploy that makes it a read", Event{Result: Done, Class: deployed.class}, deployed)
		}
	case Send:
		return w.attempts()
	case Resume:
		for _, a := range resumes() {
			add(fmt.Sprint("a resume meets ", a.Status), Event{Sign: SignOfResume(a)}, w.after(a))
		}
	case Await:
		for name, a := range map[string]Attempt{"the answer comes": {Answered: true}, "it is overdue": {Pending: true}, "the stream ends": {}} {
			add(name, Event{Sign: SignOfAwait(a)}, w.after(a))
		}
	case Control:
		add("the control works", Event{Result: Done}, w)
		add("the control fails otherwise", Event{}, w)
		if r := catalogue[w.last]; !w.lastRan || w.lenient || r.echoed && !w.reconnected || w.controls >= 3 {
			add("the control is refused alike", Event{Result: RefusedAlike}, w)
		}
	case Reconnect:
		add("the handshake fails", Event{}, w)
		w.reconnected = true
		add("the handshake works", Event{Result: Done}, w)
	case CompareHeaders:
		if add("the headers stay", Event{}, w); !w.lastRan || w.lenient {
			add("the headers change", Event{Result: Done}, w)
		}
	case ListTools:
		add("no list", Event{}, w)
		if w.isWrite {
			w.class = Class{Kind: Write}
		} else if w.class.Kind == Write {
			w.class.Kind = Read
		}
		add("a list", Event{Result: Done, Class: w.class}, w)
	case Refresh, Wait:
		add("giving up", Event{}, w)
		edges = append(edges, edge{"going on", Event{Result: Done}, w, w.action == Wait})
	case ReportUnknown:
		if w.state.Resumable() || w.state.MayAnswerLate() {
			edges = append(edges, edge{"listening on", Event{Result: Done}, w, true})
		}
	default:
	}
	return edges
}

// after takes a further wait for the answer to an attempt.
func (w world) after(a Attempt) world {
	if a.Answered {
		w.last, w.unseen = slices.IndexFunc(catalogue, func(r response) bool { return r.name == "a result" }), false
	}
	return w
}

func (w world) attempts() (edges []edge) {
	for i, r := range catalogue {
		for _, runs := range []bool{false, true} {
			next := w
			next.last, next.lastRan, next.reconnected = i, runs, false
			repeatedChallenge := false
			if r.OwnChallenge && w.isWrite {
				repeatedChallenge, next.challenged[r.Status&2>>1] = w.challenged[r.Status&2>>1], w.challenged[r.Status&2>>1] || r.Latency == 0
			}
			if runs && !r.afterRun && !repeatedChallenge && (!w.lenient || !r.Sent) {
				continue
			}
			if next.ran = w.ran || runs; runs && w.isWrite {
				next.writeRuns++
			}
			next.ranAsWrite = w.ranAsWrite || runs && w.class == Class{Kind: Write}
			next.unseen = w.unseen || runs && w.state.Kind() != Read && r.Status == 0
			edges = append(edges, edge{r.name, Event{Sign: signs[i]}, next, false})
		}
	}
	return edges
}

func (w world) broken() string {
	last := catalogue[w.last]
	switch {
	case w.writeRuns > 1, w.ranAsWrite && w.action == Send:
		return "a write has run twice"
	case w.ran && (w.action == ReportNotRun || !w.state.MayHaveRun()):
		return "a call that has run is taken not to have"
	case w.action == ReportFailed && w.state.Kind() != Read:
		return "a write is reported like a read"
	case w.action == Deliver && !last.isDeliverable():
		return "a failure that leaves the outcome open is delivered as the answer"
	case w.unseen && w.action.Ends() && w.action != ReportUnknown && w.state.Kind() != Read && !last.isAnswer():
		return "a refusal hides an attempt that was lost"
	case w.state.replays > maxReplays+1:
		return "a read is replayed without limit"
	}
	return ""
}

type walk struct {
	*testing.T
	finished map[world]bool // false while it is on the path
	path     []string
	later    []func()
	ends     map[Action]bool
}

// visit follows all edges but those that wait, so to meet a world that is on the path is to find a loop without an end.
func (k *walk) visit(w world) {
	if finished, seen := k.finished[w]; seen {
		if !finished {
			k.Fatalf("a loop without a wait: %q", k.path)
		}
		return
	}
	if fault := w.broken(); fault != "" {
		k.Fatalf("%s: %q", fault, k.path)
	}
	k.finished[w], k.ends[w.action] = false, true
	edges := w.edges()
	if len(edges) == 0 && !w.action.Ends() {
		k.Fatalf("action %d has no event: %q", w.action, k.path)
	}
	for _, e := range edges {
		next := e.world
		next.state, next.action = w.state.Step(e.event)
		if next.action == ReportUnknown && next.state.Awaits() && w.action != Await {
			k.Fatalf("a pending answer is not waited for: %q", append(k.path, e.name))
		}
		if w.isWrite && w.action == Control && e.event.Result == RefusedAlike && next.action != Reconnect {
			next.controls = min(next.controls+1, 3)
		}
		if next.action != Control && next.action != Reconnect && next.action != CompareHeaders { // the model forgets what no longer matters
			next.last, next.lastRan, next.reconnected = sameAsAnswer[next.last], false, false
		}
		if k.finished[next] {
			continue
		}
		path := append(slices.Clip(k.path), e.name)
		if e.waits {
			k.later = append(k.later, func() { k.path = path; k.visit(next) })
			continue
		}
		before := k.path
		k.path = path
		k.visit(next)
		k.path = before
	}
	k.finished[w] = true
}

func TestEveryReachableStateKeepsThePromises(t *testing.T) {
	strict := Policy{StrictWrites: true}.Begin()
	for name, start := range map[string]world{
		"a write":                   {isWrite: true, class: Class{Kind: Write}},
		"a write that is unlisted":  {isWrite: true, class: Class{Write, true}},
		"a write once marked read":  {isWrite: true, class: Class{Read, true}},
		"a write once marked keyed": {isWrite: true, class: Class{Keyed, true}},
		"a strict write":            {state: strict, lenient: true, isWrite: true, class: Class{Kind: Write}},
		"a strict, unlisted write":  {state: strict, lenient: true, isWrite: true, class: Class{Write, true}},
		"a read":                    {class: Class{Kind: Read}},
		"a marked read":             {class: Class{Read, true}},
		"a read that is unlisted":   {class: Class{Write, true}},
		"a keyed write":             {class: Class{Kind: Keyed}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			k := &walk{T: t, finished: map[world]bool{}, ends: map[Action]bool{}}
			for k.visit(start); len(k.later) > 0; k.later = k.later[1:] {
				k.later[0]()
			}
			for _, action := range []Action{Resume, Control, CompareHeaders, Refresh, Deliver, ReportNotRun} {
				if !k.ends[action] {
					t.Errorf("action %d is never reached", action)
				}
			}
			if isRead := start.class == (Class{Kind: Read}); k.ends[Await] == isRead {
				t.Errorf("a pending answer is waited for: %t, want %t", isRead, !isRead)
			}
			t.Logf("%d states", len(k.finished))
		})
	}
}
