// Package auth supplies credentials behind one hook: give me headers; these headers were
// rejected, get better ones. A Source never resends a request to the server: it reports
// what failed, and package reconnect decides when to ask again.
package auth

import (
	"context"
	"errors"
	"net/http"
)

// A Source provides the credentials for one server. Its methods are called concurrently.
type Source interface {
	// Authorize sets the credential headers of a request that is about to go to the server's
	// origin. It runs for every request, so it reads no file once it holds valid credentials,
	// and it never asks a person. The request has its final method and URL, and GetBody if it
	// has a body, for a source that signs them.
	Authorize(request *http.Request) error

	// Refresh obtains better credentials than the rejected ones and names what it did. All callers
	// that report the same credentials share one refresh, which outlives any caller's context.
	// It returns ErrNoRemedy when nothing is left to try.
	Refresh(ctx context.Context, rejection Rejection) (Remedy, error)
}

// A Rejection is a response that Rejects reports, and the request that earned it.
type Rejection struct {
	Status   int
	Sent     http.Header // of the request
	Received http.Header // of the response
	// Tried lists the remedies that this request has already been resent with.
	// A Source applies each remedy once per request.
	Tried []Remedy
	// Unattended forbids asking a person, as for a host's probe or a background stream.
	Unattended bool
}

// A Remedy names one way to get better credentials, such as "refresh" or "sign-in".
type Remedy string

// Adopted means that another call or process had already replaced the rejected credentials.
// It does not use up any other remedy.
const Adopted Remedy = "adopted"

// An Interactive source may have to wait for a person.
type Interactive interface {
	// SigningIn reports whether the source waits for a person, whichever process has asked them.
	SigningIn() bool
}

// An Observer is a Source that learns from responses which are no rejection.
type Observer interface {
	// Observe is given the header of every response from the server, and must not keep it.
	Observe(received http.Header)
}

var (
	// ErrNoRemedy means that the rejection stands. A Source that knows what to change returns Advice.
	ErrNoRemedy = errors.New("the server rejected the credentials")

	// ErrUnavailable is wrapped by failures that waiting may fix, such as an outage of the
	// authorization server. The caller backs off and asks again. Every other error is final
	// for the request at hand.
	ErrUnavailable = errors.New("credentials are unavailable for now")
)
