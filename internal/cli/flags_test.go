package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
)

func TestSize(t *testing.T) {
	for written, want := range map[string]size{"1": 1, "64MiB": 64 << 20, "1.5 kb": 1500, "2G": 2 << 30, "": 0, "0": 0, "-1": 0, "5mm": 0, "NaN": 0, "1e99": 0} {
		var got size
		if err := got.UnmarshalText([]byte(written)); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q: %d, %v", written, got, err)
		}
	}
}

func TestServerURL(t *testing.T) {
	for written, want := range map[string]string{
		" https://example.com/mcp#x\r":    "https://example.com/mcp",
		"http://[::1]:80/mcp":             "http://[::1]:80/mcp",
		"HTTP://LOCALHOST/mcp":            "http://LOCALHOST/mcp",
		"http://example.com/hush":         "--allow-http",
		"http://127.0.0.1.example.com/":   "--allow-http",
		"example.com/hush":                `"example.com" is neither`,
		"ws://example.com/hush":           "starts with ws://",
		"https:///hush":                   "no host",
		"https://example.com:99999/hush":  "port 99999",
		"https://exa mple.com/hush?hush=": "not valid",
	} {
		var got string
		if server, err := serverURL(written, false); err != nil {
			got = err.Error()
		} else {
			got = server.String()
		}
		if !strings.Contains(got, want) || strings.Contains(got, "hush") {
			t.Errorf("%q: %s", written, got)
		}
	}
}

func TestRecoveryFlagsReachTheConfiguration(t *testing.T) {
	flags, err := parseBridgeFlags([]string{
		"--read-only-tool", "a,b*", "https://example.com/mcp", "--never-replay=c", "--idempotency-key", "pay=id", "--strict-writes",
		"--retry-for", "0", "--keep-alive", "--max-message-size", "1MiB", "--state-dir", t.TempDir(),
	})
	if err != nil {
		t.Fatal(err)
	}
	config, err := flags.configure(&console{lookupEnv: func(string) (string, bool) { return "", false }}, zerolog.Nop())
	if err != nil {
		t.Fatal(err)
	}
	defer closeCredentials(config)
	if p := config.Policy; !p.ReadOnlyTools.Match("a,bc") || !p.NeverReplay.Match("c") || p.KeyArgument("pay") != "id" || !p.StrictWrites || p.ReplayIdempotent {
		t.Errorf("the policy is %+v", p)
	}
	if config.RetryFor != time.Nanosecond || config.PingInterval != 30*time.Second || config.MaxMessageSize != 1<<20 {
		t.Errorf("retry for %s, ping every %s, limit %d", config.RetryFor, config.PingInterval, config.MaxMessageSize)
	}
}

func TestAMistypedCommandIsNamed(t *testing.T) {
	var stderr strings.Builder
	status := execute(t.Context(), []string{"instal", "example", "https://a.example", "--client", "cursor"}, &console{stderr: &stderr})
	if status != 2 || !strings.Contains(stderr.String(), `"instal" is neither a command`) {
		t.Errorf("status %d: %s", status, &stderr)
	}
}

func TestAFlagAndItsValueInOneArgumentAreToldApart(t *testing.T) {
	for _, args := range [][]string{{"https://a.example", "--header A: hush"}, {"https://a.example/mcp --header A:hush"}} {
		var stderr strings.Builder
		status := execute(t.Context(), args, &console{stderr: &stderr, lookupEnv: func(string) (string, bool) { return "", false }})
		if got := stderr.String(); status != 2 || !strings.Contains(got, "split them") || strings.Contains(got, "hush") {
			t.Errorf("status %d: %s", status, got)
		}
	}
}

func TestASecretInTheWrongPlaceIsNotEchoed(t *testing.T) {
	for _, line := range []string{
		"tools https://a.example --header X-Key: hush", "install a --header X-Key: hush", "install a -- --header X-Key: hush", "uninstall https://a.example?key=hush",
	} {
		var said strings.Builder
		status := execute(t.Context(), strings.Fields(line), &console{stdout: &said, stderr: &said, lookupEnv: func(string) (string, bool) { return "", false }})
		if status != 2 || strings.Contains(said.String(), "hush") {
			t.Errorf("%s: status %d: %s", line, status, &said)
		}
	}
}

func TestAStrayArgumentIsNotEchoed(t *testing.T) {
	for _, args := range [][]string{{"https://a.example", "--header", "Authorization:Bearer", "hush"}, {"https://a.example", "80", "hush"}} {
		if _, err := parseBridgeFlags(args); err == nil || strings.Contains(err.Error(), "hush") || !strings.Contains(err.Error(), "one argument") {
			t.Errorf("%q: %v", args, err)
		}
	}
}
