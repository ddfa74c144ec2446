//go:build !windows

package auth

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

func TestCommandRunsOnceForAllWhoWereRejected(t *testing.T) {
	runs := filepath.Join(t.TempDir(), "runs")
	command := NewCommand(`echo >>'`+runs+`'; echo "Run: $(wc -l <'`+runs+`')"; echo "For: $MCP_REMOTE_SERVER_URL"`, "https://h/mcp", time.Minute)
	first := authorized(t, command)
	if first.Get("Run") != "1" || first.Get("For") != "https://h/mcp" {
		t.Fatalf("got %v", first)
	}
	var calls sync.WaitGroup
	for range 20 {
		calls.Go(func() {
			if _, err := command.Refresh(t.Context(), Rejection{Sent: first}); err != nil {
				t.Error(err)
			}
		})
	}
	calls.Wait()
	second := authorized(t, command)
	if second.Get("Run") != "2" {
		t.Errorf("%s runs, want 2", second.Get("Run"))
	}
	if remedy, _ := command.Refresh(t.Context(), Rejection{Sent: first}); remedy != Adopted {
		t.Errorf("a late rejection of the old headers got %q", remedy)
	}
	if _, err := command.Refresh(t.Context(), Rejection{Sent: second, Tried: []Remedy{rerun}}); !errors.Is(err, ErrNoRemedy) {
		t.Errorf("a second run for one request: %v", err)
	}
}

func TestCommandOutput(t *testing.T) {
	for _, line := range []string{`echo '{"Key": "${x}"}'`, `printf '\357\273\277# c\r\nKey: ${x}\r\n'`, `sleep 2 & echo 'Key: ${x}'`} {
		if got := authorized(t, NewCommand(line, "", time.Minute)).Get("Key"); got != "${x}" {
			t.Errorf("%s: got %q", line, got)
		}
	}
}

func TestCommandFailures(t *testing.T) {
	for _, c := range []struct {
		line    string
		timeout time.Duration
		want    string
	}{
		{"echo hush; echo hush >&2; exit 3", time.Minute, "exit status 3"},
		{"echo hush", time.Minute, "line 1"},
		{"true", time.Minute, "no headers"},
		{"yes hush", time.Minute, "more than 1 MiB"},
		{"sleep 600 | cat", 20 * time.Millisecond, "--header-command-timeout"},
	} {
		err := NewCommand(c.line, "", c.timeout).Authorize(httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil))
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s: got %v, want %q", c.line, err, c.want)
		}
	}
}

func TestCommandRunsAgainAlthoughItsHeadersWereAltered(t *testing.T) {
	command := NewCommand(`echo 'Cookie: a=1'`, "", time.Minute)
	authorized(t, command)
	for _, rejection := range []Rejection{
		{Sent: http.Header{"Cookie": {"a=1; balancer=2"}}},
		{Sent: http.Header{"Cookie": {"other"}}, Tried: []Remedy{Adopted}},
	} {
		if remedy, err := command.Refresh(t.Context(), rejection); remedy != rerun {
			t.Errorf("%v: got %q, %v", rejection, remedy, err)
		}
	}
}
