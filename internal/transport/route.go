package transport

import (
	"math"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// maxCookieBytes keeps the Cookie header well under the 8 KiB at which nginx refuses it.
const maxCookieBytes = 6000

// A Route is what responses have taught about the way to the server: lasting redirects, and cookies.
type Route struct {
	given    *url.URL
	endpoint atomic.Pointer[url.URL]
	*cookieJar
}

type cookieJar struct {
	jar atomic.Pointer[cookiejar.Jar]

	mu      sync.Mutex     // guards cookies
	cookies []storedCookie // the oldest first
}

type storedCookie struct {
	name, domain, path string
	from               *url.URL
	size               int
	expires            time.Time // zero for never
}

// NewRoute returns the route that a bridge starts with.
func (c *Client) NewRoute() *Route { return newRoute(c.options.URL, &cookieJar{}) }

func newRoute(endpoint *url.URL, cookies *cookieJar) *Route {
	r := &Route{given: endpoint, cookieJar: cookies}
	r.endpoint.Store(endpoint)
	return r
}

// To returns a route to another endpoint, which shares the cookies.
func (r *Route) To(endpoint *url.URL) *Route { return newRoute(endpoint, r.cookieJar) }

// Blank returns the route without what it has learned, or nil if that is nothing.
func (r *Route) Blank() *Route {
	if r.endpoint.Load() == r.given && r.jar.Load() == nil {
		return nil
	}
	return newRoute(r.given, &cookieJar{})
}

// redirect remembers a 307 only if it adds or drops a slash, since others may lead to a maintenance page.
func (r *Route) redirect(from, to *url.URL, status int) {
	if status == http.StatusPermanentRedirect || strings.TrimSuffix(to.Path, "/") == strings.TrimSuffix(from.Path, "/") {
		r.endpoint.CompareAndSwap(from, to)
	}
}

func (r *cookieJar) setCookies(from *url.URL, cookies []*http.Cookie) {
	r.mu.Lock()
	defer r.mu.Unlock()
	jar := r.jar.Load()
	if jar == nil {
		jar, _ = cookiejar.New(nil) // it has no way to fail
		r.jar.Store(jar)
	}
	jar.SetCookies(from, cookies)
	for _, c := range cookies {
		r.cookies = slices.DeleteFunc(r.cookies, func(old storedCookie) bool {
			return old.name == c.Name && old.domain == c.Domain && old.path == c.Path && (c.Path != "" || old.from.Path == from.Path)
		})
		stored := storedCookie{c.Name, c.Domain, c.Path, from, len(c.Name) + len(c.Value) + len("=; "), c.Expires}
		if c.MaxAge != 0 {
			stored.expires = time.Now().Add(time.Duration(min(c.MaxAge, math.MaxInt32)) * time.Second)
		}
		r.cookies = append(r.cookies, stored)
	}
	r.cookies = slices.DeleteFunc(r.cookies, func(c storedCookie) bool { return !c.expires.IsZero() && time.Until(c.expires) <= 0 })
	size := 0
	for _, c := range r.cookies {
		size += c.size
	}
	for ; size > maxCookieBytes; r.cookies = r.cookies[1:] {
		oldest := r.cookies[0]
		jar.SetCookies(oldest.from, []*http.Cookie{{Name: oldest.name, Domain: oldest.domain, Path: oldest.path, MaxAge: -1}}) //nolint:gosec // it deletes one
		size -= oldest.size
	}
}

func (r *cookieJar) addCookies(outgoing *http.Request) {
	jar := r.jar.Load()
	if jar == nil {
		return
	}
	given := outgoing.Cookies() // the user's own win
	for _, cookie := range jar.Cookies(outgoing.URL) {
		if !slices.ContainsFunc(given, func(own *http.Cookie) bool { return own.Name == cookie.Name }) {
			outgoing.AddCookie(cookie)
		}
	}
}
