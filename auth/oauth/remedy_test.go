package oauth

import (
	"testing"

	"github.com/mcp-tether/mcp-tether/auth"
)

func everySituation(yield func(situation) bool) {
	for bits := range 1 << 9 {
		var s situation
		for i, flag := range []*bool{&s.forbidden, &s.wantsNonce, &s.wantsScope, &s.invites, &s.sentToken, &s.renewable, &s.scopeAsked, &s.needsPerson, &s.insist} {
			*flag = bits&(1<<i) != 0
		}
		if !yield(s) {
			return
		}
	}
}

// The server here rejects whatever it is sent, in the same way.
func TestEveryRunOfRemediesEndsAndSparesThePerson(t *testing.T) {
	const relaysLimit = 10
	for s := range everySituation {
		for tried := 0; ; tried++ {
			remedy, err := chooseRemedy(s)
			if (remedy == "") == (err == nil) || tried == relaysLimit {
				t.Fatalf("%+v: got %q and %v", s, remedy, err)
			}
			if err != nil {
				break
			}
			if remedy == signedIn && (s.signIns > 0 || s.renewable && s.refreshes == 0 || s.forbidden && s.sentToken) {
				t.Fatalf("%+v: a needless sign-in", s)
			}
			*map[auth.Remedy]*int{newNonce: &s.nonces, refreshed: &s.refreshes, signedIn: &s.signIns, steppedUp: &s.stepUps}[remedy]++
		}
	}
}

func TestReplacedTokenIsAdoptedBeforeAnythingIsSpent(t *testing.T) {
	for s := range everySituation {
		s.replaced, s.wantsNonce = true, false
		if remedy, _ := chooseRemedy(s); remedy != auth.Adopted {
			t.Fatalf("%+v: got %q", s, remedy)
		}
	}
}
