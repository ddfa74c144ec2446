package doctor

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/cli/report"
	"github.com/mcp-tether/mcp-tether/internal/transport"
)

// knockTimeout ends the wait for an answer to OPTIONS, which a server is free to ignore.
const knockTimeout = time.Second

// A knock is the first request, observed while its connection is made.
type knock struct {
	lookedUp  chan []net.IPAddr
	connected chan string
	cancel    context.CancelFunc
	done      chan struct{}
	exchange  *transport.Exchange // once done

	mu      sync.Mutex
	dialled bool // or began to look the name up
	secured *tls.ConnectionState
}

func (e *exam) knock(ctx context.Context) *knock {
	k := &knock{lookedUp: make(chan []net.IPAddr, 1), connected: make(chan string, 1), done: make(chan struct{})}
	ctx, k.cancel = context.WithCancel(ctx)
	locked := func(change func()) {
		k.mu.Lock()
		defer k.mu.Unlock()
		change()
	}
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		DNSStart:     func(httptrace.DNSStartInfo) { locked(func() { k.dialled = true }) },
		ConnectStart: func(_, _ string) { locked(func() { k.dialled = true }) },
		DNSDone:      func(info httptrace.DNSDoneInfo) { offer(k.lookedUp, info.Addrs, info.Err) },
		ConnectDone:  func(_, address string, err error) { offer(k.connected, address, err) },
		// With a proxy that speaks TLS there are two, and the server's is the last.
		TLSHandshakeDone: func(state tls.ConnectionState, _ error) { locked(func() { k.secured = &state }) },
		WroteRequest:     func(httptrace.WroteRequestInfo) { time.AfterFunc(knockTimeout, k.cancel) },
	})
	go func() {
		defer close(k.done)
		defer k.cancel()
		k.exchange = e.options(ctx)
	}()
	return k
}

func offer[T any](to chan<- T, value T, err error) {
	if err == nil {
		select {
		case to <- value:
		default:
		}
	}
}

// reached waits for a stage of the knock, or its end.
func (e *exam) reached[T any](k *knock, what string, stage <-chan T) (value T, ok bool) {
	defer e.printer.Waiting(what)()
	select {
	case value = <-stage:
		return value, true
	case <-k.done:
	}
	select {
	case value = <-stage:
		return value, true
	default:
		return value, false
	}
}

// checkNetwork reports each stage of the first connection, and whether it was made.
func (e *exam) checkNetwork(ctx context.Context) bool {
	server, hop, whose := e.Config.URL, e.Config.URL, ""
	proxy := e.proxy()
	if proxy != nil {
		hop, whose = proxy, " (the proxy)"
	}
	began := time.Now()
	k := e.knock(ctx)
	stopped := func(topic, code string) bool {
		k.mu.Lock()
		defer k.mu.Unlock()
		if !k.dialled {
			topic, code = topicCredentials, "credentials"
		}
		e.fail(topic, code, k.exchange.Problem())
		return false
	}

	if _, err := netip.ParseAddr(hop.Hostname()); err == nil {
		e.ok(topicDNS, "%s%s needs no look-up.", hop.Hostname(), whose)
	} else if addresses, ok := e.reached(k, "Looking up "+hop.Hostname(), k.lookedUp); ok {
		e.ok(topicDNS, "%s%s is %s.", hop.Hostname(), whose, listAddresses(addresses))
	} else {
		return stopped(topicDNS, "dns")
	}
	address, ok := e.reached(k, "Connecting to "+hop.Host, k.connected)
	if !ok {
		return stopped(topicTCP, "cannot-connect")
	}
	e.ok(topicTCP, "Connected to %s%s.", address, whose)

	if limit := e.Config.Transport.TLSHandshakeTimeout; proxy != nil && limit > 0 {
		defer time.AfterFunc(2*limit, k.cancel).Stop() // the tunnel, then TLS: net/http would give the first a minute
	}
	e.reached(k, "Waiting for "+server.Host, k.done)
	e.roundTrip, e.knocked = time.Since(began), k.exchange
	return e.checkProxy(k, proxy) && e.checkTLS(k)
}

func (e *exam) proxy() *url.URL {
	if choose := e.Config.Transport.Proxy; choose != nil {
		proxy, _ := choose(&http.Request{URL: e.Config.URL}) // the knock meets the same error
		return proxy
	}
	return nil
}

func listAddresses(addresses []net.IPAddr) string {
	const shown = 3
	var names []string
	for _, address := range addresses[:min(len(addresses), shown)] {
		names = append(names, address.String())
	}
	if len(addresses) > shown {
		names = append(names, "…")
	}
	return strings.Join(names, ", ")
}

func (e *exam) checkProxy(k *knock, proxy *url.URL) bool {
	x := k.exchange
	refusal, refused := errors.AsType[*transport.ProxyError](x.Err)
	operation, _ := errors.AsType[*net.OpError](x.Err)
	switch {
	case refused && refusal.Status == http.StatusProxyAuthRequired:
		e.fail(topicProxy, "proxy-credentials", x.Problem())
	case proxy != nil && !x.Sent && errors.Is(x.Err, context.Canceled):
		e.fail(topicProxy, "proxy", transport.Problem{
			Seen:   "the proxy opened no tunnel to " + e.report.Origin + " in time",
			Advice: "Check that it is an HTTP proxy that can reach the server, or list the server in NO_PROXY",
		})
	case refused, proxy != nil && !x.Sent && (k.secured == nil || operation != nil && operation.Op == "proxyconnect"):
		e.fail(topicProxy, "proxy", x.Problem())
	case proxy == nil:
		e.ok(topicProxy, "None.")
		return true
	default:
		e.ok(topicProxy, "Through %s://%s.", proxy.Scheme, proxy.Host)
		return true
	}
	return false
}

func (e *exam) checkTLS(k *knock) bool {
	if e.Config.URL.Scheme != "https" {
		e.ok(topicTLS, "None: the URL starts with http://.")
		return true
	}
	if x := k.exchange; !x.Sent || k.secured == nil {
		e.failTLS(x)
		return false
	}
	protocol, certificate := "HTTP/1.1", k.secured.PeerCertificates[0]
	if k.secured.NegotiatedProtocol == "h2" {
		protocol = "HTTP/2"
	}
	issuer := certificate.Issuer.CommonName
	if issuer == "" {
		issuer = certificate.Issuer.String()
	}
	e.ok(topicTLS, "%s, %s. The certificate is from %.60q and valid until %s.",
		tls.VersionName(k.secured.Version), protocol, issuer, report.Time(certificate.NotAfter))
	return true
}

func (e *exam) failTLS(x *transport.Exchange) {
	code := "tls"
	if errors.As(x.Err, new(*tls.CertificateVerificationError)) {
		code = "certificate"
	}
	p := x.Problem()
	// HTTP/2 can swallow the alert by which a server refuses a client.
	p.Advice = cmp.Or(p.Advice, "If the server wants a client certificate, pass --client-cert and --client-key. "+
		"Otherwise check the port, and any firewall or VPN that inspects TLS")
	e.fail(topicTLS, code, p)
}
