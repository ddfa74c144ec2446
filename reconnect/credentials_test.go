package reconnect_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/mcp-tether/mcp-tether/auth"
	"github.com/mcp-tether/mcp-tether/internal/testing/mcptest"
)

// A headerSource sets one fixed header.
type headerSource struct {
	auth.Chain
	name, value string
}

func (s headerSource) Authorize(r *http.Request) error {
	r.Header.Set(s.name, s.value)
	return nil
}

func TestExpiredTokenIsRenewedForAllWaitingCalls(t *testing.T) {
	mcptest.Each(t, mcptest.Every, func(w *world) {
		w.RequireToken().SignIn = 5 * time.Second
		h := w.Connect()
		w.Server.RotateToken()
		for _, call := range beginWrites(h, 10) {
			w.About("the wait", w.OK(call.Wait()).Took, 5*time.Second)
		}
		w.Ran("write", 10)
	})
}

func TestTokenIsRenewedForEveryKindOfRequest(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		w.RequireToken()
		w.Server.RotateToken()
		h := w.Connect()

		w.Server.RotateToken()
		w.Server.Network.Reset()
		w.Sleep(5 * time.Second)
		w.Ran("GET", 2)

		w.Server.Next("write", mcptest.Running(func(r *request) { r.Park(); w.Server.RotateToken() }))
		w.OK(h.Tool("write"))
		w.Seen("write", 1)

		w.Server.RotateToken()
		h.Close()
		w.Ran("DELETE", 1)
		w.Ran("initialize", 1)
	})
}

func TestRejectedCredentialsAreRenewedOncePerRequest(t *testing.T) {
	mcptest.Cases(t, map[string]int{"401": 401, "403": 403}, func(w *world, status int) {
		w.RequireToken()
		h := w.Connect()
		stop := w.Server.Always("*", mcptest.Status(status, "", "WWW-Authenticate", "Bearer"))
		answer := w.NotRun(w.Fails(h.Tool("write"), fmt.Sprint(status)))
		w.About("the wait", answer.Took, 0)
		w.Seen("write", 2)
		stop()
		w.OK(h.Tool("write"))
	}, mcptest.Every...)
}

func TestRejectionWithoutASourceFailsAtOnce(t *testing.T) {
	mcptest.Each(t, mcptest.LegacyHosts, func(w *world) {
		w.Server.RotateToken()
		w.About("the wait", w.Fails(w.Start().Greet().Wait(), "401", mcptest.Origin).Took, 0)
	})
}

func TestOutageOfTheCredentialSourceIsWaitedOut(t *testing.T) {
	mcptest.Each(t, mcptest.Every, func(w *world) {
		source := w.RequireToken()
		h := w.Connect()
		w.Server.RotateToken()
		source.Fail(auth.ErrUnavailable)
		time.AfterFunc(20*time.Second, func() { source.Fail(nil) })
		w.Between("the wait", w.OK(h.Tool("write")).Took, 20*time.Second, 22*time.Second)
	})
}

func TestWriteThatWillNotBeSentAgainWaitsOutNoOutageOfTheSource(t *testing.T) {
	mcptest.Each(t, mcptest.Every, func(w *world) {
		source := w.RequireToken()
		h := w.Connect()
		source.Fail(auth.ErrUnavailable)
		w.Server.Next("write", mcptest.Status(401, ""))
		answer := h.Tool("write")
		w.Equal("rejected", answer.IsRejected(), true)
		w.About("the wait", answer.Took, 0)
	})
}

func TestFailedRenewalEndsOneCallOnly(t *testing.T) {
	mcptest.Each(t, mcptest.Every, func(w *world) {
		source := w.RequireToken()
		h := w.Connect()
		w.Server.RotateToken()
		source.Fail(errors.New("the command exited with status 3"))
		w.NotRun(w.Fails(h.Tool("write"), "401", "status 3"))
		source.Fail(nil)
		w.OK(h.Tool("write"))
	})
}

func TestIdleBridgeNeverAsksAPerson(t *testing.T) {
	mcptest.Each(t, mcptest.LegacyHosts, func(w *world) {
		source := w.RequireToken()
		source.SignIn = time.Second
		w.Config.PingInterval = 30 * time.Second
		h := w.Connect()
		w.Server.RotateToken()
		w.Server.Restart()
		w.Sleep(10 * time.Minute)
		for _, rejection := range source.Rejections() {
			w.Equal("unattended", rejection.Unattended, true)
		}

		w.OK(h.Tool("write"))
		w.Sleep(15 * time.Second)
		w.Server.Notify(toolsChanged, "{}")
		h.Only(toolsChanged)
	})
}

func TestSlowSignInOutlivesTheCallThatBeganIt(t *testing.T) {
	mcptest.Each(t, mcptest.Every, func(w *world) {
		w.RequireToken().SignIn = 2 * time.Minute
		h := w.Connect()
		w.Server.RotateToken()
		w.Between("the wait", w.NotRun(h.Tool("write")).Took, retryFor, 59*time.Second)
		w.Sleep(2 * time.Minute)
		w.Ran("write", 0)
		w.OK(h.Tool("write"))
	})
}

// everRenewing has new credentials for every rejection.
type everRenewing struct{ auth.Chain }

func (everRenewing) Refresh(context.Context, auth.Rejection) (auth.Remedy, error) {
	return "renewed", nil
}

// openHandshake lets the handshake through without a token.
func openHandshake(w *world, open ...string) *mcptest.Credentials {
	credentials := w.RequireToken()
	credentials.SignIn = 40 * time.Second
	token := w.Server.RotateToken()
	for _, name := range append(open, "initialize", "notifications/initialized", "server/discover", "ping") {
		w.Server.Always(name, func(r *request) {
			r.HTTP.Header.Set("Authorization", "Bearer "+token)
			mcptest.Serve(r)
		})
	}
	return credentials
}

func TestEmptyListIsCorrectedAfterSignIn(t *testing.T) {
	mcptest.Each(t, []mcptest.Pairing{mcptest.Plain, mcptest.Translated}, func(w *world) {
		openHandshake(w)
		h := w.Start()
		h.Handshake()
		w.Equal("the tools during the sign-in", w.OK(h.Call("tools/list", "{}")).Names(), "")
		w.Sleep(time.Hour)
		w.Equal("the host was told", len(h.Heard(toolsChanged)) > 0, true)
	})
}

func TestIdleBridgeThatNeedsASignInOpensFewSessions(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		openHandshake(w)
		w.Start().Handshake()
		w.Sleep(time.Hour)
		if n := len(w.Server.Seen("initialize")); n > 40 {
			w.Errorf("%d sessions and %d requests in an idle hour; %d deleted", n, len(w.Server.Seen("*")), len(w.Server.Ran("DELETE")))
		}
	})
}
