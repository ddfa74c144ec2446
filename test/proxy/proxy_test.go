//go:build (interop || endurance) && unix

package proxy

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

var (
	calls      = flag.Int("proxy.calls", 12_000, "how many calls TestFaultedCalls makes, over all proxies and protocols")
	seed       = flag.Uint64("proxy.seed", 1, "chooses the faults")
	steadyHost = flag.Bool("proxy.steady-host", false, "leave out the host's time-outs and its kills of the bridge")
)

const (
	callsInFlight = 32
	// The proxy gives up on a backend that is silent for this long.
	proxyTimeout = time.Second
	// The proxy tells the backend in this header which HTTP it was spoken to in.
	frontProtocol = "Front-Protocol"
)

// A front is a proxy's side of the run.
type front struct {
	address, backend string
	certificate      rig.Certificate
	http2            bool
}

// nginx has the usual error_page line, whose missing file turns a 502 or 504 into a 404.
func nginx(home *rig.Home, f front) *rig.Proxy {
	listen := f.address + " ssl"
	if f.http2 {
		listen += " http2"
	}
	return home.Nginx(f.address, fmt.Sprintf(`upstream backend { server %s; keepalive 64; }
		server {
			listen %s; ssl_certificate %s; ssl_certificate_key %s;
			error_page 500 502 503 504 /50x.html;
			location /mcp {
				proxy_pass http://backend; proxy_http_version 1.1; proxy_buffering off; proxy_read_timeout %s;
				proxy_set_header Connection ""; proxy_set_header Host $http_host; proxy_set_header %s $server_protocol;
			}
		}`, f.backend, listen, f.certificate.File, f.certificate.KeyFile, proxyTimeout, frontProtocol))
}

// haproxy can answer REFUSED_STREAM on HTTP/2 for a request that the backend has run.
func haproxy(home *rig.Home, f front) *rig.Proxy {
	alpn := "http/1.1"
	if f.http2 {
		alpn = "h2"
	}
	return home.HAProxy(f.address, fmt.Sprintf(`bind %s ssl crt %s alpn %s
		timeout connect 5s
		timeout client 1m
		timeout server %s
		http-request set-header %s %%HV
		server backend %s`, f.address, f.certificate.File, alpn, proxyTimeout, frontProtocol, f.backend))
}

func TestFaultedCalls(t *testing.T) { runBehindEachProxy(t, *calls) }

func runBehindEachProxy(t *testing.T, calls int) {
	proxies := map[string]func(*rig.Home, front) *rig.Proxy{"nginx": nginx, "haproxy": haproxy}
	versions := []string{"HTTP/1.1", "HTTP/2.0"}
	runs := len(proxies) * len(versions) * len(revisions)
	for name, start := range proxies {
		for _, version := range versions {
			for _, revision := range revisions {
				t.Run(name+"/"+version+"/"+revision, func(t *testing.T) {
					t.Parallel()
					home, ledger := rig.NewHome(t), newLedger((calls+runs-1)/runs)
					backend := serveBackend(t, ledger, revision, version)
					f := front{rig.FreeAddress(t), backend.site.Address, home.Certificate("front", "127.0.0.1"), version == "HTTP/2.0"}
					proxy := start(home, f)
					host := startHost(t, home, "https://"+f.address+"/mcp", "--ca-file", f.certificate.File)
					disruptions := []func(){backend.restart, proxy.Reload, backend.forgetSessions}
					if !*steadyHost {
						disruptions = append(disruptions, host.killBridge)
					}
					run(t, ledger, host, disruptions)
					host.bridge.Close()
					ledger.audit(t)
				})
			}
		}
	}
}

// run makes the ledger's calls, and meanwhile causes each disruption in turn. The last fifth is
// left in peace, so that even a short run has calls that hang until the proxy gives up.
func run(t *testing.T, ledger ledger, host *host, disruptions []func()) {
	var started atomic.Int64
	var calling sync.WaitGroup
	defer calling.Wait()
	for range callsInFlight {
		calling.Go(func() {
			for key := started.Add(1) - 1; key < int64(len(ledger)) && !t.Failed(); key = started.Add(1) - 1 {
				host.call(&ledger[key])
			}
		})
	}
	random, gap := rand.New(rand.NewPCG(*seed, 0)), max(120, len(ledger)/50)
	for i, due := 0, gap; due < len(ledger)*4/5; i, due = i+1, due+gap/2+random.IntN(gap) {
		for started.Load() < int64(due) && !t.Failed() {
			time.Sleep(time.Millisecond)
		}
		if t.Failed() {
			return
		}
		disruptions[i%len(disruptions)]()
	}
}
