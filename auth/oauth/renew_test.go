package oauth

import (
	"errors"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/mcp-tether/mcp-tether/auth"
	"github.com/mcp-tether/mcp-tether/internal/testing/oauthtest"
)

func TestCopiesShareOneRefresh(t *testing.T) {
	w := newWorld(t)
	copies := []*Source{w.succeeds(w.process()), w.process(), w.process()}
	for range 10 {
		w.Expire()
		var calls sync.WaitGroup
		for i := range 12 {
			calls.Go(func() { w.equal("error", w.try(copies[i%len(copies)]), nil) })
		}
		calls.Wait()
	}
	w.counted(1, 10)
}

func TestStoredTokenNeedsNoDiscoveryAndCallsReadNoFile(t *testing.T) {
	w := newWorld(t)
	w.succeeds(w.process())
	w.With(func(s *issuer) { s.Requests = nil; clear(s.Access) })
	source := w.succeeds(w.process())
	w.equal("requests", len(w.Seen("/")), len(w.Seen("/token")))

	w.check(os.RemoveAll(w.dir))
	w.succeeds(source)
	w.counted(1, 1)
}

func TestRefreshSendsTheResourceAndNoScope(t *testing.T) {
	for want, change := range map[string]func(*Config){
		"[" + endpoint + "]": func(*Config) {},
		"[urn:mine]":         func(c *Config) { c.Resource = "urn:mine" },
		"[]":                 func(c *Config) { c.OmitResource = true },
	} {
		w := newWorld(t)
		w.With(func(s *issuer) { s.Challenge = `scope="read"` })
		source := w.succeeds(w.process(change))
		w.Expire()
		w.succeeds(source)
		for _, request := range append(w.Seen("/token"), w.last("/authorize")) {
			w.equal(request.URL.Path, request.Form["resource"], want)
		}
		w.equal("scope on refresh", w.last("/token").Form.Has("scope"), false)
		w.counted(1, 1)
	}
}

func TestOutageKeepsTheGrant(t *testing.T) {
	w := newWorld(t)
	var offline atomic.Bool
	w.offline = func(r *http.Request) bool { return offline.Load() && r.URL.Path != "/mcp" }
	source := w.succeeds(w.process())
	w.Expire()
	for _, answer := range []http.HandlerFunc{
		replying(http.StatusBadGateway, nil),
		replying(http.StatusInternalServerError, object{"error": "invalid_grant"}),
		replying(http.StatusBadRequest, object{"error": "temporarily_unavailable"}),
		replying(http.StatusTooManyRequests, nil),
		func(rw http.ResponseWriter, _ *http.Request) { _, _ = rw.Write([]byte("<html>Hotel Wi-Fi</html>")) },
		func(http.ResponseWriter, *http.Request) { offline.Store(true) },
		nil,
	} {
		w.intercept("/token", 1, answer)
		w.equal("unavailable", errors.Is(w.failure(source, origin), auth.ErrUnavailable), true)
	}
	offline.Store(false)
	w.intercept("/token", 1, func(rw http.ResponseWriter, r *http.Request) {
		oauthtest.Reply(rw, http.StatusBadRequest, object{"error": "invalid_target", "error_description": "bad token " + r.Form.Get("refresh_token")[:15]})
	})
	w.fails(source, "invalid_target", "bad token [redacted])", "--resource")
	w.succeeds(source)
	w.counted(1, 1)
}

func TestAnyFirmRefusalOfARefreshMeansSignInAgain(t *testing.T) {
	for _, answer := range []http.HandlerFunc{
		replying(http.StatusBadRequest, object{"error": "invalid_grant"}),
		replying(http.StatusBadRequest, object{"error": "invalid_request"}),
		replying(http.StatusBadRequest, object{"error": object{"code": 7}}),
		replying(http.StatusUnauthorized, object{"error": "invalid_client"}),
		replying(http.StatusForbidden, object{"error": "invalid_grant"}),
		replying(http.StatusOK, object{"error": "bad_refresh_token"}),
		replying(http.StatusOK, nil),
		func(rw http.ResponseWriter, _ *http.Request) {
			http.Error(rw, "<html>No</html>", http.StatusUnauthorized)
		},
	} {
		w := newWorld(t)
		source := w.succeeds(w.process())
		w.Expire()
		w.intercept("/token", 1, answer)
		w.succeeds(source)
		w.counted(2, 0)
	}
}

func noBrowser(c *Config) { c.OpenBrowser = func(string) error { return errors.New("no display") } }

func TestRefusedGrantIsKeptUntilANewOneIsStored(t *testing.T) {
	w := newWorld(t)
	w.succeeds(w.process())
	source := w.process(noBrowser)
	w.Expire()
	w.intercept("/token", 1, replying(http.StatusBadRequest, nil))
	w.fails(source, "mcp-tether login")
	w.equal("ended", Inspect(w.dir)[0].Ended, true)
	w.succeeds(source)
	w.equal("ended", Inspect(w.dir)[0].Ended, false)
	w.counted(1, 1)
}

func TestRejectedTokenWithoutRefreshHasEnded(t *testing.T) {
	w := newWorld(t)
	w.With(func(s *issuer) { s.TokenReply["refresh_token"] = nil })
	w.succeeds(w.process())
	w.Expire()
	w.fails(w.process(noBrowser), "mcp-tether login")
	w.equal("ended", Inspect(w.dir)[0].Ended, true)
}

func TestGoodRefreshTokenComesBeforeTheBrowser(t *testing.T) {
	w := newWorld(t)
	source := w.succeeds(w.process())
	guarded, revocations := w.handler, maxRefreshes
	w.handler = http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/mcp" && revocations > 0 {
			revocations--
			w.Expire()
		}
		guarded.ServeHTTP(rw, r)
	})
	w.succeeds(source)
	w.counted(1, maxRefreshes)
}

func TestRefreshNamesTheScopesOnlyWhereThatIsNeeded(t *testing.T) {
	for name, withoutScope := range map[string]http.HandlerFunc{
		"a useless token": replying(http.StatusOK, object{"access_token": "for another audience"}),
		"a refusal":       replying(http.StatusBadRequest, object{"error": "invalid_request", "error_description": "AADSTS90009"}),
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.With(func(s *issuer) { s.Challenge = `scope="read"` })
			w.succeeds(w.process())
			wanted, misses := "read", 0
			w.With(func(s *issuer) {
				s.Intercept = func(rw http.ResponseWriter, r *http.Request) bool {
					miss := r.Form.Has("refresh_token") && r.Form.Get("scope") != wanted
					if miss {
						misses++
						withoutScope(rw, r)
					}
					return miss
				}
			})
			for _, wanted = range []string{"read", "read", "", ""} {
				w.Expire()
				w.succeeds(w.process())
			}
			w.equal("refreshes of the wrong kind", misses, 2)
			w.counted(1, 4)
		})
	}
}

func TestOnlyTheTokenThatFailedIsEnded(t *testing.T) {
	w := newWorld(t)
	source := w.succeeds(w.process())
	w.Expire()
	w.intercept("/token", 1, func(rw http.ResponseWriter, _ *http.Request) {
		// Another process, on a file system without locks, has just won the race.
		r, _ := source.store.peek()
		a := r.current()
		a.Tokens.Access, a.Tokens.Refresh = "newer", "newer"
		r.Logins[r.Current] = a
		source.store.save(r)
		oauthtest.Reply(rw, http.StatusBadRequest, object{"error": "invalid_grant"})
	})
	_, err := source.renewer.renew(t.Context(), need{rejected: source.cache.get().Tokens.Access})
	w.equal("error", err, errSignInNeeded)
	w.omits(w.stored(), "ended")
	w.says(w.stored(), `"refresh":"newer"`)
}

func TestReplyWithoutARefreshTokenKeepsTheOld(t *testing.T) {
	w := newWorld(t)
	source := w.succeeds(w.process())
	w.With(func(s *issuer) { s.TokenReply["refresh_token"] = nil })
	for range 2 {
		w.Expire()
		w.succeeds(source)
	}
	w.counted(1, 2)
}

// The issuer here never rejects a token, like a server that reports expiry inside a tool result.
func TestRenewalAheadOfExpiry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		source := w.signedInByDevice()
		time.Sleep(58 * time.Minute)
		w.succeeds(source)
		w.counted(1, 0)

		time.Sleep(70 * time.Second)
		w.intercept("/token", always, replying(http.StatusServiceUnavailable, nil))
		before := len(w.Seen("/token"))
		w.succeeds(w.succeeds(source))
		w.equal("tries while the old token serves", len(w.Seen("/token"))-before, 1)

		time.Sleep(time.Minute)
		w.equal("an expired token is held back", errors.Is(w.failure(source), auth.ErrUnavailable), true)
		w.intercept("/token", 0, nil)
		w.succeeds(w.process()) // a new start knows the absolute expiry
		w.succeeds(source)
		w.counted(1, 1)
	})
}

func TestRetryAfterIsRespected(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		source := w.succeeds(w.process(machine))
		w.Expire()
		w.intercept("/token", 1, func(rw http.ResponseWriter, _ *http.Request) {
			rw.Header().Set("Retry-After", "7")
			rw.WriteHeader(http.StatusTooManyRequests)
		})
		w.fails(source)
		time.Sleep(6 * time.Second)
		w.equal("unavailable", errors.Is(w.failure(source), auth.ErrUnavailable), true)
		time.Sleep(time.Second)
		w.succeeds(source)
	})
}

func unsigned(t *testing.T, claims jwt.MapClaims) string {
	token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte("any"))
	if err != nil {
		t.Fatal(err)
	}
	return token
}

func TestIDTokenAsBearerFollowsItsOwnExpiry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		// The issuer's clock is far from ours.
		id := unsigned(t, jwt.MapClaims{"email": "ada@example.com", "iat": 1000, "exp": 1300})
		w.With(func(s *issuer) { s.TokenReply["id_token"], s.Access[id] = id, "" })
		source := w.signedInByDevice(func(c *Config) { c.UseIDToken = true })
		w.equal("scope", w.last("/device").Form.Get("scope"), "openid")
		time.Sleep(5 * time.Minute)
		request, err := w.call(t.Context(), source)
		w.check(err)
		w.equal("header", request.Header.Get("Authorization"), "Bearer "+id)
		w.counted(1, 1)
	})
}

func TestCloseLetsAnExchangeBeSaved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		source := w.signedInByDevice()
		w.Expire()
		w.offline = func(r *http.Request) bool {
			if r.URL.Path == "/token" {
				time.Sleep(time.Second)
			}
			return false
		}
		call := w.start(source)
		synctest.Wait()
		w.check(source.Close())
		w.succeeds(w.process())
		<-call //nolint:errcheck // either end will do
		w.counted(1, 1)
	})
}

func TestChangeOfAuthorizationServer(t *testing.T) {
	for name, oldIsGone := range map[string]bool{"the old one still answers": false, "the old one is gone": true} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			old, current := oauthtest.New(), w.handler
			w.handler = old.Guard(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
			old.With(func(s *issuer) { s.ResourceMetadata["authorization_servers"] = []string{"https://old.test"} })
			source := w.succeeds(w.process())
			<-w.pages

			hosts := http.NewServeMux()
			hosts.Handle("old.test/", w.handler)
			hosts.Handle("/", current)
			w.handler, w.offline = hosts, func(r *http.Request) bool { return oldIsGone && r.URL.Host == "old.test" }
			w.succeeds(source)
			w.equal("registrations at the new one", len(w.Seen("/register")), 1)
			w.equal("token requests at the new one", len(w.Seen("/token")), 1)
			w.counted(1, 0)
		})
	}
}

func TestFixedClientIsNotShownToAnotherIssuer(t *testing.T) {
	w := newWorld(t)
	source := w.succeeds(w.process(machine))
	w.With(func(s *issuer) {
		s.ResourceMetadata["authorization_servers"], s.TokenReply["access_token"] = []string{"https://other.test"}, "stale"
		clear(s.Access)
	})
	w.fails(source, "https://other.test", "mcp-tether logout")
	w.equal("host of the last token request", w.last("/token").Host, "mcp.test")
}

func TestMovedTokenEndpointKeepsTheGrant(t *testing.T) {
	w := newWorld(t)
	source := w.succeeds(w.process())
	w.With(func(s *issuer) { s.Metadata["token_endpoint"] = "https://moved.test/token"; clear(s.Access) })
	w.intercept("/token", 1, http.NotFound)
	w.succeeds(source)
	w.equal("host", w.last("/token").Host, "moved.test")
	w.counted(1, 1)
}

func TestLooseTokenRepliesAreUnderstood(t *testing.T) {
	for _, lifetime := range []any{3599.9, "3599.9", "3600"} {
		w := newWorld(t)
		source := w.succeeds(w.process())
		w.With(func(s *issuer) { s.TokenReply["expires_in"] = lifetime; clear(s.Access) })
		w.succeeds(source)
		w.equal("minutes left", time.Until(Inspect(w.dir)[0].Expiry).Round(time.Minute), time.Hour)
		w.counted(1, 1)
	}

	w := newWorld(t)
	source := w.succeeds(w.process())
	w.With(func(s *issuer) { s.Access = map[string]string{"plain": ""} })
	w.intercept("/token", 1, func(rw http.ResponseWriter, _ *http.Request) { _, _ = rw.Write([]byte(`{"access_token":"plain"}`)) })
	w.succeeds(source)
	w.With(func(s *issuer) { s.Access = map[string]string{"a form": ""} })
	w.intercept("/token", 1, func(rw http.ResponseWriter, _ *http.Request) {
		_, _ = rw.Write([]byte("access_token=a+form&expires_in=60"))
	})
	w.succeeds(source)
	w.Expire()
	w.intercept("/token", 1, func(rw http.ResponseWriter, _ *http.Request) {
		http.Error(rw, `{"error":"invalid_grant"}`, http.StatusBadRequest)
	})
	w.succeeds(source)
	w.counted(2, 0)
}

func TestTokenThatFitsNoHeaderIsNotKept(t *testing.T) {
	w := newWorld(t)
	w.With(func(s *issuer) { s.TokenReply["access_token"] = "hush\r\nX: y" })
	w.omits(w.failure(w.process(machine), "cannot be sent").Error(), "hush")
	w.equal("sign-ins kept", len(Inspect(w.dir)), 0)
}

func TestSlowRenewalHandsTheWaitBackToTheRelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		source := w.signedInByDevice()
		time.Sleep(2 * time.Hour)
		w.offline = func(r *http.Request) bool {
			if r.URL.Path == "/token" {
				time.Sleep(50 * time.Second)
			}
			return false
		}
		start := time.Now()
		w.equal("unavailable", errors.Is(w.try(source), auth.ErrUnavailable), true)
		w.equal("wait", time.Since(start), 5*time.Second)
		time.Sleep(time.Minute)
		w.succeeds(source)
		w.counted(1, 1)
	})
}

func TestServiceAccountOutlivesAWithdrawnScope(t *testing.T) {
	w := newWorld(t)
	w.With(func(s *issuer) { s.Challenge = `scope="old"` })
	source := w.succeeds(w.process(machine))
	w.With(func(s *issuer) {
		s.Challenge = `scope="new"`
		clear(s.Access)
		s.Intercept = func(rw http.ResponseWriter, r *http.Request) bool {
			withdrawn := strings.Contains(r.Form.Get("scope"), "old")
			if withdrawn {
				oauthtest.Reply(rw, http.StatusBadRequest, object{"error": "invalid_scope"})
			}
			return withdrawn
		}
	})
	w.succeeds(source)
	w.equal("scope", w.last("/token").Form.Get("scope"), "new")
}

func TestRetryAfterMayBeADate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		source := w.succeeds(w.process(machine))
		w.Expire()
		w.intercept("/token", 1, func(rw http.ResponseWriter, _ *http.Request) {
			rw.Header().Set("Retry-After", time.Now().Add(7*time.Second).UTC().Format(http.TimeFormat))
			rw.WriteHeader(http.StatusTooManyRequests)
		})
		w.fails(source)
		w.fails(source, "not trying again for 7s")
	})
}

// The server lets strangers in, or tells of a missing token only inside a tool result.
func (w *world) open() {
	guarded := w.handler
	w.handler = http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/mcp" || r.Header.Get("Authorization") != "" {
			guarded.ServeHTTP(rw, r)
		}
	})
}

func (w *world) sendsToken(s *Source) bool {
	request, err := w.call(w.t.Context(), s)
	w.check(err)
	return request.Header.Get("Authorization") != ""
}

func TestRunningCopyTakesUpASignInWithoutA401(t *testing.T) {
	t.Run("login after the start", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t)
			guarded := w.handler
			w.open()
			running := w.succeeds(w.process(device))
			w.handler = guarded
			w.signedInByDevice()
			w.open()
			time.Sleep(10 * time.Minute)
			w.equal("a fresh copy sends the token", w.sendsToken(w.process(device)), true)
			w.equal("the running copy sends the token", w.sendsToken(running), true)
		})
	})
	t.Run("one refused refresh", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t)
			running := w.signedInByDevice()
			w.open()
			time.Sleep(2 * time.Hour)
			w.intercept("/token", 1, replying(http.StatusBadRequest, nil))
			w.succeeds(running)
			w.equal("a fresh copy sends the token", w.sendsToken(w.process(device)), true)
			time.Sleep(10 * time.Minute)
			w.equal("the running copy sends the token", w.sendsToken(running), true)
		})
	})
}

func TestEndedGrantIsNotTriedAgainAndAgainOnAnOpenServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		running := w.signedInByDevice()
		w.open()
		time.Sleep(2 * time.Hour)
		w.intercept("/token", 1, replying(http.StatusBadRequest, object{"error": "invalid_grant"}))
		w.equal("sends a token", w.sendsToken(running), false)
		time.Sleep(time.Hour)
		w.equal("sends a token later", w.sendsToken(running), false)
	})
}

func TestIdleCopyUsesAStoredTokenThatCannotBeRenewed(t *testing.T) {
	for name, status := range map[string]int{"ended grant": http.StatusBadRequest, "outage": http.StatusServiceUnavailable} {
		for own, lifetime := range map[string]any{"expired": 3600, "rejected": nil} {
			t.Run(name+", own token "+own, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					w := newWorld(t)
					w.With(func(s *issuer) { s.TokenReply["expires_in"] = lifetime })
					idle, busy := w.signedInByDevice(), w.succeeds(w.process(device))
					w.With(func(s *issuer) { clear(s.TokenReply); clear(s.Access) })
					time.Sleep(10 * time.Minute)
					w.succeeds(busy)

					time.Sleep(59*time.Minute + time.Second)
					w.intercept("/token", always, replying(status, nil))
					w.succeeds(busy)
					w.succeeds(idle)
					w.equal("prompts", len(w.Seen("/device")), 1)
				})
			})
		}
	}
}

func TestRejectedTokenOfAnEndedGrantLeadsAnIdleCopyToASignIn(t *testing.T) {
	w := newWorld(t)
	idle, busy := w.succeeds(w.process()), w.process(noBrowser)
	w.Expire()
	w.succeeds(busy)
	w.With(func(s *issuer) { clear(s.Access); clear(s.Refresh) })
	w.fails(busy, "mcp-tether login")
	w.check(busy.Close())
	w.succeeds(idle)
	w.counted(2, 1)
}
