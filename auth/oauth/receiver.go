package oauth

import (
	"bufio"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/text"
)

// A receiver takes the authorization response from the browser, or from a person who pastes it.
// It keeps the browser waiting, so that the page can tell how the sign-in really ended.
type receiver struct {
	config      *Config
	redirectURI string
	listeners   []net.Listener
	server      *http.Server
	current     atomic.Pointer[visit]
}

// A visit is one trip of the browser to the authorization server.
type visit struct {
	state    string
	page     string
	shortcut string // a query that leads to page
	response chan url.Values
	returned atomic.Bool // the browser has come back
	settled  chan struct{}
	reply    http.HandlerFunc // set before settled is closed
}

func newReceiver(config *Config, redirectURI string, listeners []net.Listener) *receiver {
	r := &receiver{config: config, redirectURI: redirectURI, listeners: listeners}
	r.server = &http.Server{Handler: r, ReadHeaderTimeout: 10 * time.Second, MaxHeaderBytes: 64 << 10, ErrorLog: log.New(io.Discard, "", 0)}
	for _, listener := range listeners {
		go func() { _ = r.server.Serve(listener) }()
	}
	return r
}

// expect starts a visit, and returns an address on this machine that leads to page. If the browser
// is waiting from the last visit, it is sent on to page, which saves opening another tab.
func (r *receiver) expect(state, page string) (shortcut string, redirected bool) {
	v := &visit{state: state, page: page, shortcut: "start=" + rand.Text(), response: make(chan url.Values, 1), settled: make(chan struct{})}
	last := r.current.Swap(v)
	last.settle(http.RedirectHandler(page, http.StatusSeeOther).ServeHTTP)
	return r.redirectURI + "?" + v.shortcut, last != nil && last.returned.Load()
}

func (v *visit) settle(reply http.HandlerFunc) {
	if v != nil {
		v.reply = reply
		close(v.settled)
	}
}

func (v *visit) answeredBy(response url.Values) bool {
	return v != nil && subtle.ConstantTimeCompare([]byte(response.Get("state")), []byte(v.state)) == 1
}

// readLines returns nil for a nil keyboard.
func readLines(keyboard io.Reader) <-chan string {
	if keyboard == nil {
		return nil
	}
	lines := make(chan string)
	go func() {
		for scanner := bufio.NewScanner(keyboard); scanner.Scan(); {
			lines <- scanner.Text()
		}
	}()
	return lines
}

// responses yields the browser's answer to the current visit.
func (r *receiver) responses() <-chan url.Values { return r.current.Load().response }

// pasted reads the answer from the address that a browser ended on.
func (r *receiver) pasted(line string) (response url.Values, ok bool) {
	u, err := url.Parse(strings.Trim(line, " \t\r\n\"'<>"))
	if err != nil {
		return nil, false
	}
	return u.Query(), r.current.Load().answeredBy(u.Query())
}

// ServeHTTP lets no stray or forged request end the wait.
func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Referrer-Policy", "no-referrer")
	v, response := r.current.Load(), request.URL.Query()
	switch {
	case request.URL.EscapedPath() != r.config.Callback.path() || request.Method != http.MethodGet:
		http.NotFound(w, request)
	case v != nil && subtle.ConstantTimeCompare([]byte(request.URL.RawQuery), []byte(v.shortcut)) == 1:
		http.Redirect(w, request, v.page, http.StatusSeeOther)
	case !v.answeredBy(response):
		r.failure(errors.New("this answer belongs to an older sign-in; use the newest tab or address")).ServeHTTP(w, request)
	default:
		if v.returned.CompareAndSwap(false, true) {
			v.response <- response
		}
		select {
		case <-v.settled:
			v.reply(w, request)
		case <-request.Context().Done():
		}
	}
}

// finish shows the outcome and frees the port.
func (r *receiver) finish(outcome error) {
	reply := successPage(text.Origin(r.config.Server))
	if outcome != nil {
		reply = r.failure(outcome)
	} else if own := r.config.Callback.SuccessURL; own != "" {
		reply = http.RedirectHandler(own, http.StatusSeeOther).ServeHTTP
	}
	r.current.Load().settle(reply)
	// Browsers hold spare connections open, which Shutdown would wait for.
	ctx, cancel := context.WithTimeout(context.Background(), 250*time.Millisecond)
	defer cancel()
	_ = r.server.Shutdown(ctx)
	_ = r.server.Close()
	for _, listener := range r.listeners {
		_ = listener.Close() // the server does not know one that it has not begun to serve
	}
}

func (r *receiver) failure(cause error) http.HandlerFunc {
	return failurePage(text.Origin(r.config.Server), cause.Error())
}
