package doctor

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mcp-tether/mcp-tether/auth"
	"github.com/mcp-tether/mcp-tether/auth/cloud"
	"github.com/mcp-tether/mcp-tether/auth/oauth"
	"github.com/mcp-tether/mcp-tether/internal/cli/report"
	"github.com/mcp-tether/mcp-tether/internal/cli/status"
	"github.com/mcp-tether/mcp-tether/internal/transport"
)

// credentials are the bridge's, except that they never ask a person: a sign-in registers a client
// and makes a grant, and doctor changes nothing.
type credentials struct {
	auth.Source

	mu     sync.Mutex
	names  []string // of the headers that were last added
	denial denial
}

// A denial is the last rejection, if no source could fix it.
type denial struct {
	err       error
	challenge auth.Challenge
}

func (c *credentials) Authorize(request *http.Request) error {
	err := c.Source.Authorize(request.WithContext(untraced{request.Context()}))
	c.mu.Lock()
	defer c.mu.Unlock()
	c.names = slices.DeleteFunc(slices.Sorted(maps.Keys(request.Header)), func(name string) bool { return name == "User-Agent" })
	return err
}

// untraced keeps the requests of a token's renewal from passing for the connection to the server.
type untraced struct{ context.Context }

func (untraced) Value(any) any { return nil }

func (c *credentials) Refresh(ctx context.Context, rejection auth.Rejection) (auth.Remedy, error) {
	rejection.Unattended = true
	remedy, err := c.Source.Refresh(ctx, rejection)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.denial = denial{err, auth.ParseChallenge(rejection.Received)}
	return remedy, err
}

func (c *credentials) denied() denial {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.denial
}

func (c *credentials) sent() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return strings.Join(c.names, ", ")
}

// credentialsAccepted reports what got the handshake through.
func (e *exam) credentialsAccepted() {
	if e.SignIn != nil {
		if stored, signedIn := e.SignIn.Status(); signedIn {
			e.add(status.DescribeSignIn(topicCredentials, stored, time.Now()))
			e.checkCallback(true)
			return
		}
	}
	if names := e.credentials.sent(); names != "" {
		e.ok(topicCredentials, "Sent and not rejected: %s.", names)
	} else {
		e.ok(topicCredentials, "None sent, and none asked for.")
	}
	e.checkCallback(false)
}

func (e *exam) credentialsRejected(ctx context.Context, p transport.Problem) {
	denial := e.credentials.denied()
	if advice := cloud.Suggest(e.Config.URL); advice != "" && !strings.Contains(e.credentials.sent(), "Authorization") {
		if p.Advice = advice; denial.challenge.ResourceMetadata != "" {
			p.Advice += ". It also offers OAuth, for which run mcp-tether login URL"
		}
		e.fail(topicCredentials, "cloud-identity", p)
		return
	}
	if !errors.Is(denial.err, oauth.ErrNeedsPerson) {
		e.fail(topicCredentials, "credentials", p)
		return
	}
	const login = "run mcp-tether login URL with the same flags"
	_, signedIn := e.SignIn.Status()
	ctx, cancel := context.WithTimeout(ctx, trialTimeout)
	defer cancel()
	wantsKey := !signedIn && e.SignIn.LacksMetadata(ctx, denial.challenge)
	switch sent := e.credentials.sent(); {
	case !signedIn && sent != "":
		p.Advice = "Check the value of " + sent + ". If the server takes OAuth instead, " + login
	case wantsKey:
		p.Advice = "The server publishes no OAuth metadata, so it probably wants a key. Pass it with --header 'Authorization: Bearer KEY', " +
			"or under the header that its documentation names; install --ask-header asks for it. If it takes OAuth after all, " + login
	default:
		p.Advice = "To sign in, " + login + ", or let your host start the sign-in. Doctor opens no browser"
	}
	e.fail(topicCredentials, "sign-in-needed", p)
	e.checkCallback(!wantsKey)
}

// checkCallback tries the port on which the next sign-in would return. Where the server has shown
// no interest in OAuth, only a port that the user chose is worth a word.
func (e *exam) checkCallback(usesOAuth bool) {
	if e.SignIn == nil {
		return
	}
	address, pinned, err := e.SignIn.CheckCallback()
	switch {
	case !usesOAuth && !pinned:
	case err == nil:
		e.ok(topicCallback, "The port is free for a sign-in to return to %s", address)
	case e.SignIn.SignInPending():
		e.add(report.Findingf(report.Note, topicCallback, "Another mcp-tether is waiting for a sign-in at %s", address).
			Diagnosed("signing-in", "Finish that sign-in in the browser."))
	case pinned:
		e.add(report.Findingf(report.Fail, topicCallback, "Another program holds the port of %s", address).
			Diagnosed("callback-port", sentence(err.Error())))
	default:
		e.add(report.Findingf(report.Note, topicCallback, "Another program holds the port of %s, so a sign-in will use another.", address).
			Diagnosed("callback-port", "Nothing, unless the authorization server insists on one port: then give a free one after the URL."))
	}
}

// asTheyAre are credentials that are not renewed for a URL other than their own.
type asTheyAre struct{ auth.Source }

func (asTheyAre) Refresh(context.Context, auth.Rejection) (auth.Remedy, error) {
	return "", auth.ErrNoRemedy
}
