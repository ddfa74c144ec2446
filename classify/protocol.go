package classify

import "slices"

// A Protocol is a way of speaking to a server. The names are stored on disk.
type Protocol string

// The protocols.
const (
	Modern     Protocol = "2026-07-28"
	Streamable Protocol = "streamable-http"
	OldSSE     Protocol = "http+sse"
)

// Preferences are what is known before the first handshake of a search.
type Preferences struct {
	Allowed    []Protocol
	SSEFirst   bool
	Known      Protocol // that worked last, if any
	ModernHost bool
}

// A Handshake is one try at a protocol, and its decisive exchange.
type Handshake struct {
	Attempt
	Protocol Protocol
	Opened   bool
	// The revisions that the server named, in a result or an error.
	OffersModern, OffersLegacy bool
	OtherTransport             bool // an event stream showed that the server does not speak this one
	BrokenOff                  bool // the response ended in a failure of the network
	Paused                     bool // the server asked to be left alone for a while
	Lasting                    bool // it failed in a way that waiting cannot fix
}

// A Choice is the next move of a search. With neither Try nor Use, the search has failed.
type Choice struct {
	Try, Use Protocol
	// Settled, with Use, means that no passing failure decided it, so it may be remembered on disk.
	Settled bool
	// Blame is the protocol whose handshake best explains a failure. Final means that waiting will not help.
	Blame Protocol
	Final bool
}

// ChooseProtocol decides what follows the handshakes that have been tried, which are in order.
func ChooseProtocol(p Preferences, tried []Handshake) Choice {
	s := search{Preferences: p}
	for i := range tried {
		if choice, over := s.take(&tried[i]); over {
			return choice
		}
	}
	order := p.order()
	if len(tried) < len(order) && (!s.translates || order[len(tried)] != OldSSE) {
		return Choice{Try: order[len(tried)]}
	}
	return s.conclude()
}

// order lets the flags decide, then what worked last.
func (p Preferences) order() []Protocol {
	order := []Protocol{Modern, Streamable, OldSSE}
	promote := func(first Protocol) {
		if i := slices.Index(order, first); i > 0 {
			order = slices.Insert(slices.Delete(order, i, i+1), 0, first)
		}
	}
	if !p.ModernHost {
		promote(p.Known)
	}
	if p.SSEFirst {
		promote(OldSSE)
	}
	return slices.DeleteFunc(order, func(protocol Protocol) bool { return !slices.Contains(p.Allowed, protocol) })
}

type search struct {
	Preferences
	unsettled  *Handshake // server/discover, if it failed in a way that settles nothing
	turnedAway *Handshake // the rejection that best explains a failure
	translates bool       // 2026-07-28 is in reserve, while a server of both eras is asked for the host's own
	faltered   bool       // the protocol that has worked was turned away as in a deploy
}

func (s *search) discoverDenied() bool { return s.unsettled != nil && s.unsettled.Status/100 == 4 }

func (s *search) use(protocol Protocol) Choice {
	return Choice{Use: protocol, Settled: s.unsettled == nil || s.discoverDenied()}
}

// take ends the search at a success, or at a failure that another protocol would not escape.
func (s *search) take(h *Handshake) (choice Choice, over bool) {
	failed := Choice{Blame: h.Protocol, Final: h.Lasting}
	s.faltered = s.faltered || h.Protocol == s.Known && h.likeADeploy()
	switch {
	case h.Opened && h.OffersLegacy && !s.ModernHost && s.Known != Modern && s.turnedAway == nil:
		s.translates = true
	case h.Opened:
		return s.use(h.Protocol), true
	case !h.Sent, h.Status == 429, h.Paused, h.Lasting:
		return failed, true
	case h.OffersModern && slices.Contains(s.Allowed, Modern) && !s.translates:
		if h.Protocol != Modern && s.discoverDenied() { // modern after all, and it wants credentials
			failed.Blame = Modern
		}
		return failed, true
	case h.Protocol == Modern && h.denied() && h.Challenge && s.Known == Modern:
		return failed, true
	case h.Protocol == Modern && (h.denied() || !h.rejected()): // legacy servers do all this to a request that is not initialize
		s.unsettled = h
	case h.Protocol == OldSSE && !h.InSession && s.turnedAway != nil && (!h.denied() || !s.turnedAway.TurnedAway()):
		// It was only a guess, so its failure says nothing.
	case h.denied(), !h.rejected():
		return failed, true
	case s.turnedAway == nil || h.Protocol == Streamable || h.InSession:
		s.turnedAway = h
	}
	return Choice{}, false
}

// rejected reports whether the server has turned the protocol down, as opposed to failing.
func (h *Handshake) rejected() bool {
	switch {
	case h.OtherTransport:
		return true
	case h.Status == 0, h.Status >= 500, h.Status == 408:
		return false
	}
	return h.RPCError || !h.BrokenOff && (!h.Streamed || h.Answered)
}

// likeADeploy reports a 404, a page or a stream that ends early. From a URL that has worked, those pass.
func (h *Handshake) likeADeploy() bool { return h.Status == 404 || h.Status < 400 }

func (s *search) conclude() Choice {
	h := s.turnedAway
	switch {
	case s.translates:
		return s.use(Modern)
	case h == nil, s.discoverDenied():
		return Choice{Blame: Modern}
	}
	deploying := s.faltered || s.Known != "" && h.likeADeploy()
	mayBeModern := s.unsettled != nil && h.Status == 400
	return Choice{Blame: h.Protocol, Final: !deploying && !mayBeModern || h.Code == CodeUnsupportedVersion}
}
