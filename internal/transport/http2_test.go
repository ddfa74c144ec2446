package transport

import (
	"context"
	"crypto/tls"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/net/http2"
)

func trusting(server *httptest.Server) *http.Transport {
	return Network{TLS: &tls.Config{RootCAs: server.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs}}.Transport()
}

// This pins errors of net/http that are recognized by their shape or wording.
func TestOnlyAGoAwayProvesThatHTTP2DidNotSend(t *testing.T) {
	for name, c := range map[string]struct {
		react func(f *http2.Framer, stream uint32) error
		sent  bool
	}{
		"REFUSED_STREAM":      {func(f *http2.Framer, id uint32) error { return f.WriteRSTStream(id, http2.ErrCodeRefusedStream) }, true},
		"GOAWAY below it":     {func(f *http2.Framer, _ uint32) error { return f.WriteGoAway(0, http2.ErrCodeNo, nil) }, false},
		"PROTOCOL_ERROR":      {func(f *http2.Framer, id uint32) error { return f.WriteRSTStream(id, http2.ErrCodeProtocol) }, true},
		"GOAWAY that took it": {func(f *http2.Framer, id uint32) error { _ = f.WriteGoAway(id, http2.ErrCodeNo, nil); return io.EOF }, true},
	} {
		var requests atomic.Int64
		server := httptest.NewUnstartedServer(nil)
		server.EnableHTTP2 = true
		server.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){"h2": func(_ *http.Server, conn *tls.Conn, _ http.Handler) {
			framer := http2.NewFramer(conn, conn)
			_, err := io.CopyN(io.Discard, conn, int64(len(http2.ClientPreface)))
			_ = framer.WriteSettings()
			for err == nil {
				var frame http2.Frame
				frame, err = framer.ReadFrame()
				if data, isData := frame.(*http2.DataFrame); isData && data.StreamEnded() {
					requests.Add(1)
					err = c.react(framer, data.StreamID)
				}
			}
		}}
		server.StartTLS()
		client := clientOf(t, server.URL, trusting(server))
		if x := post(t, client); x.Sent != c.sent || requests.Load() != 1 {
			t.Errorf("%s: sent=%t after %d requests: %v", name, x.Sent, requests.Load(), x.Err)
		}
		client.DropConnections()
		server.Close()
	}
}

func TestABurstSharesOneHTTP2Connection(t *testing.T) {
	var peers sync.Map
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		peers.Store(r.RemoteAddr, nil)
		_, _ = io.WriteString(w, answer)
	}))
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	client := clientOf(t, server.URL, trusting(server))
	for want := 1; want <= 2; want++ {
		var burst sync.WaitGroup
		for range 32 {
			burst.Go(func() { post(t, client) })
		}
		burst.Wait()
		got := 0
		if peers.Range(func(_, _ any) bool { got++; return true }); got != want {
			t.Errorf("%d connections, want %d", got, want)
		}
		client.DropConnections()
	}
}

func TestA407InsideTLSDoesNotProveThatNothingWasSent(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusProxyAuthRequired) }))
	defer server.Close()
	if x := post(t, clientOf(t, server.URL, trusting(server))); !x.Sent || x.Status != http.StatusProxyAuthRequired {
		t.Errorf("%+v", x.Attempt)
	}
}

// REFUSED_STREAM proves nothing, so a burst must not run into it before the server's settings have come.
func TestABurstKeepsWithinTheLimitOnStreams(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, answer) }))
	server.EnableHTTP2, server.Config.HTTP2 = true, &http.HTTP2Config{MaxConcurrentStreams: 4}
	server.StartTLS()
	defer server.Close()
	client := clientOf(t, server.URL, trusting(server))
	var burst sync.WaitGroup
	for range 32 {
		burst.Go(func() {
			if x := post(t, client); !x.Answered {
				t.Error(x.Problem())
			}
		})
	}
	burst.Wait()
}

func TestConnectionIsNotSharedBeforeItsLimitIsKnown(t *testing.T) {
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	pool := clientOf(t, server.URL, trusting(server)).pool
	c, err := pool.dial(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = c.Close() }()
	c.settle()
	c.settled, c.settle = context.WithCancel(t.Context()) // without the time limit
	if pool.reserve(false) != nil {
		t.Error("it is shared before the first response")
	}
	if c.noteResponse(); pool.reserve(false) != c {
		t.Error("it is not shared after the first response")
	}
}
