package transport

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/text"
)

const (
	// A connection that has been quiet for quietFor is checked, and is dead at deadAfter.
	quietFor  = 10 * time.Second
	deadAfter = 18 * time.Second

	defaultConnectTimeout = 10 * time.Second
)

// Network is the way to the server. The zero value dials directly and trusts the system's roots.
type Network struct {
	Proxy          func(*http.Request) (*url.URL, error)
	TLS            *tls.Config
	IPv4Only       bool
	ConnectTimeout time.Duration
	HeadersTimeout time.Duration // 0 for no limit
}

// Transport returns a transport that finds dead connections.
func (n Network) Transport() *http.Transport {
	const keepAliveProbes = 4
	timeout := cmp.Or(n.ConnectTimeout, defaultConnectTimeout)
	dialer := &net.Dialer{
		Timeout: timeout,
		Control: limitUnacknowledged,
		KeepAliveConfig: net.KeepAliveConfig{
			Enable: true, Idle: quietFor, Interval: (deadAfter - quietFor) / keepAliveProbes, Count: keepAliveProbes,
		},
	}
	return &http.Transport{
		Proxy: n.Proxy,
		OnProxyConnectResponse: func(_ context.Context, proxy *url.URL, _ *http.Request, response *http.Response) error {
			if response.StatusCode != http.StatusOK {
				return &ProxyError{Proxy: proxy.Host, Status: response.StatusCode}
			}
			return nil
		},
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			if n.IPv4Only {
				network = "tcp4"
			}
			if host, port, _ := net.SplitHostPort(address); text.IsLoopback(host) && net.ParseIP(host) == nil {
				address = net.JoinHostPort("localhost", port) // Go would ask DNS for *.localhost
			}
			return dialer.DialContext(ctx, network, address)
		},
		TLSClientConfig:        n.TLS,
		TLSHandshakeTimeout:    timeout,
		ResponseHeaderTimeout:  n.HeadersTimeout,
		MaxResponseHeaderBytes: 1 << 20,
		ForceAttemptHTTP2:      true,
		HTTP2:                  &http.HTTP2Config{SendPingTimeout: quietFor, PingTimeout: deadAfter - quietFor},
	}
}
