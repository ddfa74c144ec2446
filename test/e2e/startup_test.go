package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

// notLoopback renames a server on loopback so that it counts as remote. The unspecified address
// means this machine, so nothing leaves it even if the bridge ignores a guard or a proxy.
func notLoopback(url string) string { return strings.Replace(url, "127.0.0.1", "0.0.0.0", 1) }

func TestBadCommandLineStopsWithOneLine(t *testing.T) {
	t.Parallel()
	server, home := serveSDK(t, sdkStateful), rig.NewHome(t)
	url := server.URL()
	mine, other := home.Certificate("mine"), home.Certificate("other")
	home.WriteFile("prose.txt", "neither a certificate nor a header\n")
	for name, c := range map[string]struct {
		args  []string
		names string
	}{
		"unknown flag":         {[]string{url, "--retry-fro", "5s"}, "--retry-fro"},
		"bad duration":         {[]string{url, "--retry-for", "soon"}, "--retry-for"},
		"negative duration":    {[]string{url, "--retry-for=-5s"}, "--retry-for"},
		"bad size":             {[]string{url, "--max-message-size", "huge"}, "--max-message-size"},
		"bad transport":        {[]string{url, "--transport", "pigeon"}, "--transport"},
		"bad protocol":         {[]string{url, "--protocol", "future"}, "--protocol"},
		"key without argument": {[]string{url, "--idempotency-key", "charge"}, "--idempotency-key"},
		"flag without value":   {[]string{url, "--header"}, "--header"},
		"header without colon": {[]string{url, "--header", "Bearer"}, "--header"},
		"unset variable":       {[]string{url, "--header", "X-Key: ${NOT_SET_HERE}"}, "NOT_SET_HERE"},
		"missing header file":  {[]string{url, "--header-file", "absent.txt"}, "absent.txt"},
		"bad header file":      {[]string{url, "--header-file", "prose.txt"}, "prose.txt"},
		"missing CA file":      {[]string{url, "--ca-file", "absent.pem"}, "absent.pem"},
		"bad CA file":          {[]string{url, "--ca-file", "prose.txt"}, "prose.txt"},
		"certificate alone":    {[]string{url, "--client-cert", mine.File}, "--client-key"},
		"key alone":            {[]string{url, "--client-key", mine.KeyFile}, "--client-cert"},
		"another key":          {[]string{url, "--client-cert", mine.File, "--client-key", other.KeyFile}, "--client-"},
		"bad proxy":            {[]string{url, "--proxy", "ftp://" + server.Address}, "--proxy"},
		"bad callback port":    {[]string{url, "70000"}, "port"},
		"no scheme":            {[]string{server.Address + "/mcp"}, "http"},
		"other scheme":         {[]string{"ws://" + server.Address}, "http"},
		"no host":              {[]string{"https:///mcp"}, "URL"},
		"plain HTTP":           {[]string{notLoopback(url)}, "--allow-http"},
	} {
		t.Run(name, func(t *testing.T) {
			outcome := rig.Run(t, home.Command(c.args...))
			if outcome.Code <= 0 || outcome.Stdout != "" || strings.Count(outcome.Stderr, "\n") != 1 {
				t.Errorf("got %+v, want a failure with one line on stderr and nothing on stdout", outcome)
			}
			rig.Mentions(t, outcome.Stderr, c.names)
		})
	}
	if server.saw(func(*http.Request) bool { return true }) {
		t.Error("a bridge that refused to start reached the server")
	}
}

// expectRefusal requires that the handshake fails with an error that holds the words, and that the
// bridge outlives the failure.
func expectRefusal(t *testing.T, host *rig.Host, words ...string) {
	t.Helper()
	answer := host.Call("initialize", rig.Hello())
	if answer.Error == nil {
		t.Fatalf("initialize got %s, want an error", answer)
	}
	rig.Mentions(t, answer.Text(), words...)
	host.Close()
}

func TestWrongPathSaysSo(t *testing.T) {
	t.Parallel()
	expectRefusal(t, rig.NewHome(t).Start(serveSDK(t, sdkStateful).Origin()+"/elsewhere"), "404", "path")
}

func TestWebPageSaysSo(t *testing.T) {
	t.Parallel()
	site := new(rig.Site).Serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write([]byte("<!DOCTYPE html><title>Welcome</title>"))
	}))
	expectRefusal(t, rig.NewHome(t).Start(site.URL()), "HTML", "URL")
}
