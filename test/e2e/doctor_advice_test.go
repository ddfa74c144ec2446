package e2e

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

func TestDoctorSeesThatABearerChallengeWantsAKey(t *testing.T) {
	t.Parallel()
	url := serveMCP(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("WWW-Authenticate", "Bearer")
		w.WriteHeader(http.StatusUnauthorized)
	}))
	expectFinding(t, runDoctor(t, rig.NewHome(t), url).Findings, "fail Credentials sign-in-needed", "wants a key", "--header")
}

func TestDoctorOffersFlagsForAServerWithoutAnnotations(t *testing.T) {
	t.Parallel()
	server := mcp.NewServer(&mcp.Implementation{Name: "plain", Version: "1"}, nil)
	for _, name := range []string{"search_tickets", "jiraGetIssue", "get_or_create", "mark_read", "forget", "get;id"} {
		server.AddTool(&mcp.Tool{Name: name, InputSchema: rig.Object{"type": "object"}}, nil)
	}
	url := serveMCP(t, mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	findings := runDoctor(t, rig.NewHome(t), url).Findings
	if last := findings[len(findings)-1]; last.Code != "no-annotations" || !strings.HasSuffix(last.Remedy, ": --read-only-tool jiraGetIssue --read-only-tool search_tickets") {
		t.Errorf("got %+v", last)
	}
}

func TestDoctorFindsAServerThatAnOpenStreamBlocks(t *testing.T) {
	t.Parallel()
	var streams atomic.Int32
	server, stream := statefulHandler(t), scriptedStream(eventStreamType, "", 0, 0)
	url := new(rig.Site).Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case streams.Load() > 0:
			<-t.Context().Done()
		case isGET(r) && r.Header.Get("Last-Event-ID") == "":
			streams.Add(1)
			defer streams.Add(-1)
			stream(w, r)
		default:
			server.ServeHTTP(w, r)
		}
	})).URL()
	expectFinding(t, runDoctor(t, rig.NewHome(t), url, "--no-listen").Findings, "ok GET stream", "--no-listen")
	expectFinding(t, runDoctor(t, rig.NewHome(t), url).Findings, "fail GET stream stream-blocks", "--no-listen")
}

func TestDoctorExplainsACertificateWithOnlyACommonName(t *testing.T) {
	t.Parallel()
	home := rig.NewHome(t)
	certificate := home.Certificate("127.0.0.1")
	site := (&rig.Site{TLS: certificate.Config()}).Serve(t, greeter())
	expectFinding(t, runDoctor(t, home, site.URL(), "--ca-file", certificate.File).Findings, "fail TLS certificate", "no subject alternative name", "subjectAltName")
}
