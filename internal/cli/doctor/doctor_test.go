package doctor

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/mcp-tether/mcp-tether/auth"
	"github.com/mcp-tether/mcp-tether/internal/cli/report"
	"github.com/mcp-tether/mcp-tether/internal/transport"
	"github.com/mcp-tether/mcp-tether/reconnect"
)

// The diagnoses are tested on the built binary, in test/e2e.

func examine(ctx context.Context, t *testing.T, server *httptest.Server, credentials auth.Source) string {
	t.Helper()
	t.Cleanup(server.Close)
	address, _ := url.Parse(server.URL)
	var out bytes.Buffer
	config := reconnect.Config{URL: address, Transport: transport.Network{}.Transport(), Credentials: credentials}
	err := Run(ctx, Options{Config: config}, report.NewPrinter(&out, io.Discard, func(string) (string, bool) { return "", false }, false))
	if !errors.Is(err, report.ErrFindings) {
		t.Errorf("got %v after\n%s", err, &out)
	}
	return out.String()
}

// A renewing source asks its issuer before every request, as for a token that has expired.
type renewing struct {
	auth.Chain
	issuer *httptest.Server
}

func (r renewing) Authorize(request *http.Request) error {
	renewal, _ := http.NewRequestWithContext(request.Context(), http.MethodPost, r.issuer.URL, nil)
	response, err := r.issuer.Client().Do(renewal)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func TestARenewalIsNotTakenForTheConnection(t *testing.T) {
	server, issuer := httptest.NewServer(http.NotFoundHandler()), httptest.NewServer(http.NotFoundHandler())
	defer issuer.Close()
	if out := examine(t.Context(), t, server, renewing{issuer: issuer}); !strings.Contains(out, "Connected to "+server.Listener.Addr().String()) {
		t.Errorf("got\n%s", out)
	}
}

func TestAnInterruptionIsNotBlamedOnTheServer(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			interrupt()
		}
	}))
	if out := examine(ctx, t, server, auth.Chain{}); strings.Count(out, "FAIL") != 1 || !strings.Contains(out, "Interrupted") {
		t.Errorf("got\n%s", out)
	}
}
