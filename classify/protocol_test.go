package classify

import "testing"

// An HTTP+SSE server answers the other protocols with 400 whether it is well or not.
func TestOnlyTheKnownProtocolCanEndASearchForGood(t *testing.T) {
	for name, test := range map[string]struct {
		known Handshake
		final bool
	}{
		"its stream ends before the endpoint": {Handshake{Status: 200, OtherTransport: true}, false},
		"its new session is gone at once":     {Handshake{Status: 404, InSession: true}, false},
		"it is no longer served":              {Handshake{Status: 405}, true},
	} {
		preferences := Preferences{Allowed: []Protocol{Modern, Streamable, OldSSE}, Known: OldSSE}
		var tried []Handshake
		choice := ChooseProtocol(preferences, tried)
		for ; choice.Try != ""; choice = ChooseProtocol(preferences, tried) {
			next := Handshake{Status: 400}
			if choice.Try == OldSSE {
				next = test.known
			}
			next.Protocol, next.Sent = choice.Try, true
			tried = append(tried, next)
		}
		if choice.Use != "" || choice.Final != test.final {
			t.Errorf("%s: got %+v, want a failure with Final %t", name, choice, test.final)
		}
	}
}
