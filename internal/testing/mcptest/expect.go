package mcptest

import (
	"fmt"
	"strings"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

// Equal fails the test unless the two are equal.
func (w *World) Equal(what string, got, want any) {
	w.Helper()
	if got != want {
		w.Errorf("%s: got %.1000s, want %.1000s", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

// Between fails the test unless the duration lies within the bounds.
func (w *World) Between(what string, got, least, most time.Duration) {
	w.Helper()
	if got < least || got > most {
		w.Errorf("%s: got %s, want %s to %s", what, got, least, most)
	}
}

// About is Between for a time that the docs state: never early, and at most half a second late.
func (w *World) About(what string, got, want time.Duration) {
	w.Helper()
	w.Between(what, got, want, want+500*time.Millisecond)
}

// Mentions fails the test unless the text holds each of the words, in any case.
func (w *World) Mentions(text string, words ...string) {
	w.Helper()
	rig.Mentions(w, text, words...)
}

// Lacks fails the test if the text holds any of the words.
func (w *World) Lacks(text string, words ...string) {
	w.Helper()
	for _, word := range words {
		if strings.Contains(text, word) {
			w.Errorf("%q must not be in: %.2000s", word, text)
		}
	}
}

// Seen fails the test unless so many requests of that name have arrived.
func (w *World) Seen(name string, want int) {
	w.Helper()
	w.Equal("requests for "+name, len(w.Server.Seen(name)), want)
}

// Ran fails the test unless so many requests of that name have reached a handler.
func (w *World) Ran(name string, want int) {
	w.Helper()
	w.Equal("executions of "+name, len(w.Server.Ran(name)), want)
}

// OK ends the test unless the answer is a success.
func (w *World) OK(answer Answer) Answer {
	w.Helper()
	if answer.Failed() {
		w.Fatalf("want a success, got %s", answer)
	}
	return answer
}

// IsUnknown reports whether the answer says that nobody knows whether the call ran.
func (m Message) IsUnknown() bool { return m.Failed() && strings.Contains(m.Text(), "outcome unknown") }

// IsNotRun reports whether the answer says that the call certainly did not run.
func (m Message) IsNotRun() bool { return m.Failed() && strings.Contains(m.Text(), "not run") }

// Unknown fails the test unless the answer is a tool's result that says "outcome unknown".
func (w *World) Unknown(answer Answer) Answer {
	w.Helper()
	if !answer.IsUnknown() || answer.Error != nil {
		w.Errorf("want a result that says \"outcome unknown\", got %s", answer)
	}
	return answer
}

// IsRejected reports whether the answer says that a write was turned away, and may have run all the same.
func (m Message) IsRejected() bool {
	return m.Code() == 1004 && strings.Contains(m.Text(), "may have run")
}

// NotRun fails the test unless the answer says that the call did not run.
func (w *World) NotRun(answer Answer) Answer {
	w.Helper()
	if !answer.IsNotRun() || answer.IsUnknown() {
		w.Errorf("want a failure that says \"not run\", got %s", answer)
	}
	return answer
}

// Fails fails the test unless the answer is the bridge's own error, with each of the words.
// Such errors have codes outside the range that JSON-RPC reserves.
func (w *World) Fails(answer Answer, words ...string) Answer {
	w.Helper()
	if code := answer.Code(); code == 0 || code >= -32768 && code <= -32000 {
		w.Errorf("want an error with a code of the bridge's own, got %s", answer)
	}
	w.Mentions(answer.Text(), words...)
	return answer
}
