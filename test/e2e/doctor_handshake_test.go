package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/mcp-tether/mcp-tether/internal/testing/oauthtest"
	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

func isMethod(method string) func(*http.Request) bool {
	return func(r *http.Request) bool { return strings.Contains(peekBody(r), `"`+method+`"`) }
}

// answering answers a request with a status and the given member, a result or an error.
func answering(status int, member string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var request rig.Message
		_ = json.NewDecoder(r.Body).Decode(&request)
		w.WriteHeader(status)
		_, _ = fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,%s}`, cmp.Or(string(request.ID), "null"), member)
	}
}

func withStatus(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }
}

// bareServer has one session, answers initialize with this result, and knows one more method.
func bareServer(result, method string, toOtherMethods int) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method != http.MethodPost:
			w.WriteHeader(http.StatusMethodNotAllowed)
		case isMethod("initialize")(r):
			w.Header().Set("Mcp-Session-Id", "the-session")
			answering(http.StatusOK, `"result":`+result)(w, r)
		case r.Header.Get("Mcp-Session-Id") != "the-session":
			w.WriteHeader(http.StatusNotFound)
		case isMethod("notifications/initialized")(r):
			w.WriteHeader(http.StatusAccepted)
		case isMethod(method)(r):
			answering(http.StatusOK, `"result":{}`)(w, r)
		default:
			answering(toOtherMethods, `"error":{"code":-32601,"message":"Method not found"}`)(w, r)
		}
	})
}

func TestDoctorAsksAServerWithoutToolsForWhatItHas(t *testing.T) {
	t.Parallel()
	for method, capabilities := range map[string]string{"prompts/list": `{"prompts":{}}`, "resources/list": `{"resources":{}}`, "ping": `{}`} {
		for _, status := range []int{http.StatusOK, http.StatusBadRequest, http.StatusNotFound} {
			server := bareServer(`{"protocolVersion":"2025-06-18","capabilities":`+capabilities+`}`, method, status)
			r := runDoctor(t, rig.NewHome(t), serveAt(t, "/mcp", server).URL())
			expectFinding(t, r.Findings, "ok Session", "Kept")
			expectFinding(t, r.Findings, "ok Tools", "none")
		}
	}
}

func TestDoctorRevisionThatHostsRefuse(t *testing.T) {
	t.Parallel()
	for _, result := range []string{`{"protocolVersion":"1.0"}`, `{}`} {
		r := runDoctor(t, rig.NewHome(t), serveAt(t, "/mcp", bareServer(result, "ping", http.StatusOK)).URL())
		expectFinding(t, r.Findings, "warn Transport revision", "protocolVersion")
	}
}

func TestDoctorRedactsTheServersName(t *testing.T) {
	t.Parallel()
	server := bareServer(`{"protocolVersion":"2025-06-18","serverInfo":{"name":"shop for query-key","version":"header-key"}}`, "ping", http.StatusOK)
	r := runDoctor(t, rig.NewHome(t), serveAt(t, "/mcp", server).URL()+"?key=query-key", "--header", "X-Key: header-key")
	expectFinding(t, r.Findings, "ok Transport", "shop for [redacted] [redacted]")
}

func TestDoctorRefusedHandshake(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		server      http.HandlerFunc
		code, words string
	}{
		{withStatus(http.StatusTooManyRequests), "rate-limit", "Wait"},
		{withStatus(http.StatusBadRequest), "no-endpoint", "--header"},
		{answering(http.StatusOK, `"error":{"code":-32602,"message":"no such tenant"}`), "handshake", "server's log"},
	} {
		expectFinding(t, runDoctor(t, rig.NewHome(t), serveAt(t, "/mcp", test.server).URL()).Findings, "fail Transport "+test.code, test.words)
	}
}

func TestDoctorCredentialsAskedForAfterTheHandshake(t *testing.T) {
	t.Parallel()
	server := statefulHandler(t)
	guarded := oauthtest.New().Guard(server)
	url := new(rig.Site).Serve(t, divert(server, isMethod("tools/list"), guarded.ServeHTTP)).URL()
	r := runDoctor(t, rig.NewHome(t), url)
	expectFinding(t, r.Findings, "fail Credentials sign-in-needed", "HTTP 401", "mcp-tether login")
	if strings.Contains(fmt.Sprint(r), "none asked for") {
		t.Errorf("got %+v", r)
	}
	expectFinding(t, runDoctor(t, rig.NewHome(t), url, "--no-oauth").Findings, "fail Credentials credentials", "HTTP 401")
}

func TestDoctorTakesARefusedStreamForNoCut(t *testing.T) {
	t.Parallel()
	var streams atomic.Int64
	second := func(r *http.Request) bool { return isGET(r) && streams.Add(1) > 1 }
	url := serveAt(t, "/mcp", divert(oldSSEHandler(t), second, withStatus(http.StatusConflict))).URL()
	expectFinding(t, runDoctor(t, rig.NewHome(t), url, "--idle=1m").Findings, "note Idle idle-untested", "HTTP 409")
}

func TestReportsAreJSONEvenIfTheyCannotBegin(t *testing.T) {
	t.Parallel()
	home := rig.NewHome(t)
	for code, commands := range map[int][][]string{
		2: {{"doctor", "ftp://127.0.0.1/"}, {"doctor", "http://127.0.0.1:1/", "--ca-file", "missing.pem"}, {"status", "ftp://127.0.0.1/"}},
		1: {{"status", "--state-dir", home.WriteFile("a-file", "")}},
	} {
		for _, command := range commands {
			outcome := home.Run(append(command, "--json")...)
			report := struct {
				OK    bool
				Error string
			}{OK: true}
			if json.Unmarshal([]byte(outcome.Stdout), &report) != nil || report.OK || report.Error == "" || outcome.Code != code {
				t.Errorf("%s ended with %+v", command, outcome)
			}
		}
	}
}
