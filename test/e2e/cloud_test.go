package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/mcp-tether/mcp-tether/internal/testing/awstest"
	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

// cloudHome has both clouds' metadata services on loopback. They hold nothing, and count who asks.
func cloudHome(t *testing.T) (home *rig.Home, asked *atomic.Int32) {
	asked = new(atomic.Int32)
	metadata := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked.Add(1)
		http.NotFound(w, r)
	}))
	t.Cleanup(metadata.Close)
	home = rig.NewHome(t)
	home.Env = append(home.Env, "AWS_EC2_METADATA_DISABLED=true", "GCE_METADATA_HOST="+metadata.Listener.Addr().String())
	return home, asked
}

func TestAWSSignsEveryRequestAndFollowsANewLogin(t *testing.T) {
	home, _ := cloudHome(t)
	var valid atomic.Value
	login := func(id string) {
		home.WriteFile(".aws/credentials", fmt.Sprintf("[work]\naws_access_key_id = %s\naws_secret_access_key = of-%[1]s\n", id))
		valid.Store(id + "/eu-west-1/execute-api")
	}
	server := greeter()
	url := serveMCP(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch signer := awstest.Signer(r, func(id string) string { return "of-" + id }); {
		case signer == "":
			t.Errorf("a %s of %d bytes has a wrong signature", r.Method, r.ContentLength)
		case signer != valid.Load():
			http.Error(w, `{"message":"The security token included in the request is expired"}`, http.StatusForbidden)
		case r.URL.Path == "/mcp":
			http.Redirect(w, r, "/moved%3Ahere?b=1&a=2", http.StatusTemporaryRedirect)
		default:
			server.ServeHTTP(w, r)
		}
	}))
	login("FIRST")
	host := home.Connect(url, "--aws-profile", "work", "--aws-region", "eu-west-1", "--aws-service", "execute-api")
	expectGreeting(t, host.Send("tools/call", rig.Object{"name": "greet", "_meta": rig.Object{"padding": strings.Repeat("x", 1<<20)}}))
	login("SECOND")
	var writes []rig.Pending
	for i := range 10 {
		writes = append(writes, host.Send("tools/call", rig.Object{"name": "greet", "_meta": rig.Object{"padding": strings.Repeat("x", i<<16)}}))
	}
	for _, write := range writes {
		expectGreeting(t, write)
	}
	valid.Store("nobody")
	rig.Mentions(t, host.Call("resources/read", rig.Object{"uri": "a:b"}).Text(), "`aws login --profile work`")
	host.Close()
}

func TestCloudsAreAskedOnlyWithTheirFlags(t *testing.T) {
	home, asked := cloudHome(t)
	url := serveMCP(t, greeter())
	expectGreeting(t, sendGreeting(home.Connect(url)))
	if asked.Load() != 0 {
		t.Error("a metadata service was asked")
	}
	rig.Mentions(t, home.Start(url, "--google").Call("initialize", rig.Hello()).Text(), "`gcloud auth application-default login`")
	rig.Mentions(t, home.Start(url, "--aws-service=s", "--aws-region=r").Call("initialize", rig.Hello()).Text(), "`aws login`")
	if asked.Load() == 0 {
		t.Error("--google did not ask the metadata service")
	}
}
