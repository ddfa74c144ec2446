package transport

import (
	"compress/gzip"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcp-tether/mcp-tether/auth"
)

const answer = `{"jsonrpc":"2.0","id":1,"result":{}}`

type routedClient struct {
	*Client
	route *Route
}

func clientOf(t *testing.T, address string, transport *http.Transport) routedClient {
	t.Helper()
	server, err := url.Parse(address)
	if err != nil {
		t.Fatal(err)
	}
	c := NewClient(Options{
		URL: server, Transport: transport, MaxMessageSize: 1 << 20,
		Credentials: auth.Headers{"Authorization": {"Bearer hush-token"}, "Idempotency-Key": {"fixed"}},
	})
	t.Cleanup(c.DropConnections)
	return routedClient{c, c.NewRoute()}
}

// serve returns a client of the handler, and the count of connections made.
func serve(t *testing.T, path string, handler http.HandlerFunc) (routedClient, *atomic.Int64) {
	t.Helper()
	server, connections := httptest.NewUnstartedServer(handler), new(atomic.Int64)
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.Start()
	t.Cleanup(server.Close)
	return clientOf(t, server.URL+path, Network{}.Transport()), connections
}

func post(t *testing.T, c routedClient) *Exchange {
	t.Helper()
	x := c.Do(t.Context(), &Request{Method: http.MethodPost, Route: c.route, Body: [][]byte{[]byte("{}")}, ID: 1, FollowRedirects: true})
	x.Close()
	return x
}

func TestTheBodyCountsMoreThanItsContentType(t *testing.T) {
	for _, c := range []struct{ contentType, body string }{
		{"text/plain", "\ufeff\n" + answer},
		{"text/event-stream", answer},
		{"application/json", "event: message\ndata: " + answer + "\n\n"},
		{"Text/Event-Stream; charset=utf-8", "data: " + answer},
		{"application/json", `[{"jsonrpc":"2.0","id":2,"result":{}},` + strings.Replace(answer, "1", `"1"`, 1) + "]"},
	} {
		client, _ := serve(t, "/", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", c.contentType)
			fmt.Fprint(w, c.body)
		})
		if x := post(t, client); !x.Answered {
			t.Errorf("%s %q: %s", c.contentType, c.body, x.Problem())
		}
	}
}

func TestOneConnectionCarriesCookiesAndGzip(t *testing.T) {
	var cookies atomic.Value
	client, connections := serve(t, "/", func(w http.ResponseWriter, r *http.Request) {
		cookies.Store(r.Header.Get("Cookie") + " " + r.Header.Get("Accept-Encoding"))
		http.SetCookie(w, &http.Cookie{Name: "replica", Value: "b"})
		w.Header().Set("Content-Encoding", "gzip")
		zipped := gzip.NewWriter(w)
		defer zipped.Close()
		fmt.Fprint(zipped, "data: "+answer+"\n\n: and more\n\n")
	})
	first, second := post(t, client), post(t, client)
	if !first.Answered || !second.Answered || cookies.Load() != "replica=b gzip" || connections.Load() != 1 {
		t.Errorf("the second request had %q, after %d connections", cookies.Load(), connections.Load())
	}
}

func TestALostPostIsNotSentAgain(t *testing.T) {
	var requests atomic.Int64
	client, _ := serve(t, "/", func(w http.ResponseWriter, _ *http.Request) {
		if requests.Add(1) > 1 {
			panic(http.ErrAbortHandler)
		}
		fmt.Fprint(w, answer)
	})
	post(t, client)
	if x := post(t, client); !x.Sent || x.Answered || requests.Load() != 2 {
		t.Errorf("%+v after %d requests", x.Attempt, requests.Load())
	}
}

func TestAConnectionThatTheServerClosedIsNotUsed(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, answer) }))
	defer server.Close()
	client := clientOf(t, server.URL, Network{}.Transport())
	for range 50 {
		if x := post(t, client); !x.Answered {
			t.Fatal(x.Problem())
		}
		server.CloseClientConnections()
	}
}

func TestRedirects(t *testing.T) {
	for _, c := range []struct {
		status         int
		location, want string
	}{
		{307, "/mcp/", "/mcp /mcp/ /mcp/ "},
		{308, "/moved", "/mcp /moved /moved "},
		{307, "/maintenance", "/mcp /maintenance /mcp /maintenance "},
		{302, "/mcp/", "/mcp /mcp "},
		{307, "http://127.0.0.1:1/mcp/", "/mcp /mcp "},
		{307, "/mcp", strings.Repeat("/mcp ", 2*(maxRedirects+1))},
	} {
		paths := make(chan string, 100)
		client, _ := serve(t, "/mcp", func(w http.ResponseWriter, r *http.Request) {
			if body, _ := io.ReadAll(r.Body); string(body) == "{}" {
				paths <- r.URL.Path
			}
			if r.URL.Path == "/mcp" {
				http.Redirect(w, r, c.location, c.status)
			}
		})
		post(t, client)
		post(t, client)
		var got strings.Builder
		for len(paths) > 0 {
			got.WriteString(<-paths + " ")
		}
		if got.String() != c.want {
			t.Errorf("%d to %s: posted to %s", c.status, c.location, &got)
		}
	}
}

func TestAProblemHoldsNoSecret(t *testing.T) {
	client, _ := serve(t, "/key-in-the-path/mcp?key=in-query", func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusBadGateway)
		fmt.Fprintf(w, "<style>p{}</style><p>\x1b[2Jno route to %s with hush-token</p>%s", r.URL, strings.Repeat("long ", 999))
	})
	got := post(t, client).Problem().String()
	if !strings.Contains(got, "HTTP 502 Bad Gateway (\"\uFFFD[2Jno route to /[redacted]/mcp?key=[redacted] with [redacted] long") || len(got) > 300 {
		t.Error(got)
	}
}

func TestAnAnswerThatAMailboxHasTakenIsNotReadAgain(t *testing.T) {
	client, _ := serve(t, "/", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":1,"result":%q}`, strings.Repeat("x", 600<<10))
	})
	var mailbox Mailbox
	slot := mailbox.Expect(1)
	defer mailbox.Forget(1, slot)
	x := client.Do(t.Context(), &Request{Method: http.MethodGet, Route: client.route, Mailbox: &mailbox})
	if x.Close(); len(slot) != 1 || x.Text != "" { // its receiver may have unmapped it by then
		t.Errorf("%d replies, and the text %.40q", len(slot), x.Text)
	}
}

func TestCookiesThatHaveEndedPushOutNoOther(t *testing.T) {
	server := &url.URL{Scheme: "http", Host: "mcp.test"}
	synctest.Test(t, func(t *testing.T) {
		for _, ending := range []http.Cookie{{MaxAge: 1}, {Expires: time.Unix(0, 0)}} {
			var jar cookieJar
			jar.setCookies(server, []*http.Cookie{{Name: "replica", Value: "b"}})
			for n := range maxCookieBytes {
				ending.Name = fmt.Sprint("nonce", n)
				jar.setCookies(server, []*http.Cookie{&ending})
				time.Sleep(2 * time.Second)
			}
			if left := fmt.Sprint(jar.jar.Load().Cookies(server)); left != "[replica=b]" {
				t.Errorf("after many of %s: %s", &ending, left)
			}
		}
	})
}

func TestRequestThatWasRedirectedHasLeft(t *testing.T) {
	site := httptest.NewUnstartedServer(nil)
	site.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = site.Listener.Close()
		w.Header().Set("Connection", "close")
		http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
	})
	site.Start()
	defer site.Close()
	if x := post(t, clientOf(t, site.URL, Network{}.Transport())); !x.Sent || x.Err == nil {
		t.Errorf("sent is %t after %v", x.Sent, x.Err)
	}
}
