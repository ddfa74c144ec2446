package cloud

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcp-tether/mcp-tether/auth"
)

// A machine is a scratch home with no cloud's variables, whose every request ends at handler.
type machine struct {
	t         *testing.T
	home, url string
	transport *http.Transport
}

func newMachine(t *testing.T, handler http.HandlerFunc) *machine {
	if handler == nil {
		handler = http.NotFound
	}
	site := httptest.NewServer(handler)
	t.Cleanup(site.Close)
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") || strings.HasPrefix(name, "GOOGLE_") || name == "CLOUDSDK_CONFIG" {
			t.Setenv(name, "")
		}
	}
	m := &machine{t: t, home: t.TempDir(), url: site.URL}
	m.transport = &http.Transport{Proxy: func(r *http.Request) (*url.URL, error) {
		t.Errorf("a request for %s would have left this machine", r.URL.Host)
		return nil, errors.New("forbidden")
	}}
	for name, value := range map[string]string{
		"HOME": m.home, "APPDATA": filepath.Join(m.home, ".config"),
		"AWS_CONFIG_FILE": filepath.Join(m.home, "config"), "AWS_SHARED_CREDENTIALS_FILE": filepath.Join(m.home, "credentials"),
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_ENDPOINT_URL_STS": site.URL, "AWS_ENDPOINT_URL_SSO": site.URL, "AWS_MAX_ATTEMPTS": "1",
		"GCE_METADATA_HOST": site.Listener.Addr().String(),
	} {
		t.Setenv(name, value)
	}
	return m
}

func (m *machine) write(name, content string) string {
	path := filepath.Join(m.home, name)
	check(m.t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)))
	return path
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func says(t *testing.T, got any, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(fmt.Sprint(got), word) {
			t.Errorf("%q is missing from: %v", word, got)
		}
	}
	if strings.Contains(fmt.Sprint(got), "hush") {
		t.Errorf("a secret is in: %v", got)
	}
}

func authorize(t *testing.T, source *Source) (http.Header, error) {
	request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "https://mcp.test/mcp", nil)
	return request.Header, source.Authorize(request)
}

func sent(t *testing.T, source *Source) http.Header {
	t.Helper()
	header, err := authorize(t, source)
	check(t, err)
	return header
}

func fails(t *testing.T, source *Source, unavailable bool, words ...string) {
	t.Helper()
	_, err := authorize(t, source)
	says(t, err, words...)
	if err == nil || errors.Is(err, auth.ErrUnavailable) != unavailable {
		t.Errorf("got %v; want unavailable to be %v", err, unavailable)
	}
}

// counting gives numbered credentials that last an hour and take a second to get.
func counting(down *atomic.Bool) *Source {
	var loads atomic.Int32
	return newSource(func(context.Context) (lease, error) {
		if down.Load() {
			return lease{}, auth.ErrUnavailable
		}
		time.Sleep(time.Second)
		number := fmt.Sprint(loads.Add(1))
		return lease{
			authorize: func(r *http.Request) error { r.Header.Set("Number", number); return nil },
			sentIn:    func(h http.Header) bool { return h.Get("Number") == number },
			expiry:    time.Now().Add(time.Hour),
		}, nil
	}, "log in")
}

func TestRejectionsShareOneReloadAndThenStand(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := counting(new(atomic.Bool))
		rejection := auth.Rejection{Sent: sent(t, source)}
		var calls sync.WaitGroup
		for i := range 20 {
			calls.Go(func() {
				time.Sleep(time.Duration(i) * 100 * time.Millisecond)
				if _, err := source.Refresh(t.Context(), rejection); err != nil {
					t.Error(err)
				}
			})
		}
		calls.Wait()
		second := sent(t, source)
		says(t, second, "Number:[2]")
		if _, err := source.Refresh(t.Context(), auth.Rejection{Sent: second, Tried: []auth.Remedy{reloaded}}); !errors.Is(err, auth.ErrNoRemedy) {
			t.Errorf("got %v", err)
		}
	})
}

func TestCredentialsAreReloadedEarlyAndNeverSentExpired(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var down atomic.Bool
		source := counting(&down)
		for _, step := range []struct {
			after time.Duration
			down  bool
			want  string
		}{{0, false, "1"}, {56 * time.Minute, false, "1"}, {2 * time.Minute, false, "2"}, {59 * time.Minute, true, "2"}} {
			time.Sleep(step.after)
			down.Store(step.down)
			says(t, sent(t, source), "Number:["+step.want+"]")
		}
		time.Sleep(time.Minute)
		fails(t, source, true)
		down.Store(false)
		says(t, sent(t, source), "Number:[3]")
	})
}

func TestAWSEndpoints(t *testing.T) {
	for host, want := range map[string]string{
		"gw.gateway.bedrock-agentcore.us-east-1.amazonaws.com": "bedrock-agentcore/us-east-1",
		"bedrock-agentcore.eu-west-1.amazonaws.com:443":        "bedrock-agentcore/eu-west-1",
		"AWS-MCP.us-east-1.api.aws.":                           "aws-mcp/us-east-1",
		"id.execute-api.us-gov-west-1.amazonaws.com":           "execute-api/us-gov-west-1",
		"id.execute-api.cn-north-1.amazonaws.com.cn":           "execute-api/cn-north-1",
		"vpce-1.execute-api.eu-west-1.vpce.amazonaws.com":      "execute-api/eu-west-1",
		"id.lambda-url.eu-west-1.on.aws":                       "lambda/eu-west-1",
		"id.elb.eu-west-1.amazonaws.com":                       "/",
		"knowledge-mcp.global.api.aws":                         "/",
		"id.execute-api.eu-west-1.amazonaws.com.example":       "/",
	} {
		if service, region := awsEndpoint(&url.URL{Host: host}); service+"/"+region != want {
			t.Errorf("%s: got %s/%s, want %s", host, service, region, want)
		}
	}
}

func TestCloudURLsGetTheirFlag(t *testing.T) {
	says(t, Suggest(&url.URL{Host: "id.lambda-url.eu-west-1.on.aws"}), "add --aws")
	says(t, Suggest(&url.URL{Host: "App-1.europe-west1.run.app"}), "--google-audience https://app-1.europe-west1.run.app ")
	says(t, Suggest(&url.URL{Host: "bigquery.googleapis.com"}), "add --google,")
	if got := Suggest(&url.URL{Host: "mcp.example.com"}); got != "" {
		t.Error(got)
	}
}
