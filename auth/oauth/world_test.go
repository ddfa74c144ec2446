package oauth

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"go.uber.org/goleak"

	"github.com/mcp-tether/mcp-tether/auth"
	"github.com/mcp-tether/mcp-tether/internal/state"
	"github.com/mcp-tether/mcp-tether/internal/testing/oauthtest"
	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
	"github.com/mcp-tether/mcp-tether/internal/text"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type (
	object = oauthtest.Object
	issuer = oauthtest.State
)

const (
	origin   = "https://mcp.test"
	endpoint = origin + "/mcp"
)

// A world is a server, its issuer, a state folder and a person. Every host name is served in
// memory, so nothing leaves the process but the browser's visit to the callback on loopback.
type world struct {
	*oauthtest.Issuer
	t       *testing.T
	root    string // the state folder
	dir     string // the server's
	key     string // in the server's URL, which gives each world a callback port of its own
	handler http.Handler
	output  rig.Transcript // prompts and the log
	tabs    chan string
	pages   chan string // where each tab ended
	offline func(*http.Request) bool
}

func newWorld(t *testing.T) *world {
	w := &world{Issuer: oauthtest.New(), t: t, key: rand.Text(), root: t.TempDir(), tabs: make(chan string, 99), pages: make(chan string, 99)}
	w.dir = string(state.Dir(w.root).Server(endpoint + "?key=" + w.key))
	w.handler = w.Guard(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	return w
}

func (w *world) RoundTrip(request *http.Request) (*http.Response, error) {
	if text.IsLoopback(request.URL.Hostname()) && request.URL.Scheme == "http" {
		return (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	}
	if w.offline != nil && w.offline(request) {
		return nil, &net.OpError{Op: "dial", Err: errors.New("network is unreachable")}
	}
	served := request.Clone(request.Context())
	served.Host = request.URL.Host
	if served.Body == nil {
		served.Body = http.NoBody
	}
	recorder := httptest.NewRecorder()
	w.handler.ServeHTTP(recorder, served)
	if err := request.Context().Err(); err != nil {
		return nil, err
	}
	return recorder.Result(), nil
}

// process starts one more copy of the bridge, whose person approves every sign-in.
func (w *world) process(changes ...func(*Config)) *Source {
	server, _ := url.Parse(endpoint + "?key=" + w.key)
	config := Config{Server: server, StateDir: w.root, Identity: "me", Transport: w, Prompts: &w.output, Log: zerolog.New(&w.output)}
	config.OpenBrowser = func(address string) error {
		w.tabs <- address
		go func() { w.pages <- w.visit(address) }()
		return nil
	}
	for _, change := range changes {
		change(&config)
	}
	source, err := New(config)
	w.check(err)
	w.t.Cleanup(func() { _ = source.Close() })
	return source
}

// idlePerson leaves each tab open and untouched.
func (w *world) idlePerson(c *Config) {
	c.OpenBrowser = func(address string) error {
		w.tabs <- address
		return nil
	}
}

// machine needs no browser and so no socket, which lets a test run on the fake clock.
func machine(c *Config) { c.Grant, c.Client = ClientCredentials{}, Client{ID: "fixed", Secret: "hush"} }
func device(c *Config)  { c.Grant = DeviceCode{} }

// visit follows redirects like a browser, and returns the last page.
func (w *world) visit(address string) string {
	response, err := (&http.Client{Transport: w}).Get(address)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	page, _ := io.ReadAll(response.Body)
	return string(page)
}

// call plays the relay: it sends a request until it is admitted or the source gives up.
func (w *world) call(ctx context.Context, source *Source) (*http.Request, error) {
	var tried []auth.Remedy
	for range 10 {
		request, _ := http.NewRequestWithContext(ctx, http.MethodPost, source.config.Server.String(), nil)
		if err := source.Authorize(request); err != nil {
			return nil, err
		}
		response, err := w.RoundTrip(request)
		if err != nil {
			return nil, err
		}
		_ = response.Body.Close()
		source.Observe(response.Header)
		if response.StatusCode == http.StatusOK {
			return request, nil
		}
		remedy, err := source.Refresh(ctx, auth.Rejection{Status: response.StatusCode, Sent: request.Header, Received: response.Header, Tried: tried})
		if err != nil {
			return nil, err
		}
		tried = append(tried, remedy)
	}
	return nil, fmt.Errorf("still rejected after %v", tried)
}

func (w *world) try(source *Source) error {
	ctx, cancel := context.WithTimeout(w.t.Context(), time.Minute)
	defer cancel()
	_, err := w.call(ctx, source)
	return err
}

func (w *world) succeeds(source *Source) *Source {
	w.t.Helper()
	w.check(w.try(source))
	return source
}

func (w *world) fails(source *Source, words ...string) {
	w.t.Helper()
	_ = w.failure(source, words...)
}

func (w *world) failure(source *Source, words ...string) error {
	w.t.Helper()
	err := w.try(source)
	w.says(fmt.Sprint(err), words...)
	if err == nil {
		w.t.Fatal("the call succeeded")
	}
	return err
}

// start makes a call in the background.
func (w *world) start(source *Source) <-chan error {
	done := make(chan error, 1)
	go func() { done <- w.try(source) }()
	return done
}

// signedInByDevice is for tests on the fake clock.
func (w *world) signedInByDevice(changes ...func(*Config)) *Source {
	source := w.process(append(changes, device)...)
	done := w.start(source)
	w.until(source.SigningIn)
	w.visit(origin + "/confirm")
	w.check(<-done)
	return source
}

func (w *world) until(holds func() bool) {
	w.t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.t.Fatal("gave up waiting")
		}
	}
}

// intercept answers the next requests for a path, as many as times.
func (w *world) intercept(path string, times int, answer http.HandlerFunc) {
	w.With(func(s *issuer) {
		s.Intercept = func(rw http.ResponseWriter, r *http.Request) bool {
			if r.URL.Path != path || times == 0 {
				return false
			}
			times--
			answer(rw, r)
			return true
		}
	})
}

const always = -1

func replying(status int, body object) http.HandlerFunc {
	return func(rw http.ResponseWriter, _ *http.Request) { oauthtest.Reply(rw, status, body) }
}

func sendingBack(response url.Values) http.HandlerFunc {
	return func(rw http.ResponseWriter, r *http.Request) { oauthtest.SendBack(rw, r, response) }
}

func (w *world) last(path string) *http.Request {
	w.t.Helper()
	seen := w.Seen(path)
	if len(seen) == 0 {
		w.t.Fatalf("no request for %s", path)
	}
	return seen[len(seen)-1]
}

func (w *world) counted(signIns, refreshes int) {
	w.t.Helper()
	w.With(func(s *issuer) {
		if s.SignIns != signIns || s.Refreshes != refreshes || s.Reuses != 0 {
			w.t.Errorf("%d sign-ins, %d refreshes and %d spent tokens; want %d, %d and 0", s.SignIns, s.Refreshes, s.Reuses, signIns, refreshes)
		}
	})
}

func (w *world) storePath() string { return filepath.Join(w.dir, "oauth-me.json") }

func (w *world) stored() string {
	content, err := os.ReadFile(w.storePath())
	w.check(err)
	return string(content)
}

func (w *world) file(content string) string {
	path := filepath.Join(w.t.TempDir(), "file")
	w.check(os.WriteFile(path, []byte(content), 0o600))
	return path
}

func (w *world) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) equal(what string, got, want any) {
	w.t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		w.t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func (w *world) says(got string, words ...string) {
	w.t.Helper()
	for _, word := range words {
		if !strings.Contains(got, word) {
			w.t.Errorf("%q is missing from: %s", word, got)
		}
	}
}

func (w *world) omits(got string, words ...string) {
	w.t.Helper()
	for _, word := range words {
		if strings.Contains(got, word) {
			w.t.Errorf("%q appears in: %s", word, got)
		}
	}
}
