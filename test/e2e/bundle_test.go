package e2e

import (
	"net/http"
	"testing"

	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

func TestTheBundlesKeyMayBeLeftEmpty(t *testing.T) {
	t.Parallel()
	for key, want := range map[string]string{
		"":                   "",
		" ":                  "",
		"${user_config.key}": "",
		" k3y${HOME} ":       "Bearer k3y${HOME}",
		"Bearer k3y":         "Bearer k3y",
	} {
		server, home := serveSDK(t, sdkStateful), rig.NewHome(t)
		home.Env = append(home.Env, "KEY="+key)
		expectRelay(t, home.Connect(server.URL(), "--bundle-key", "KEY"))
		if server.saw(func(r *http.Request) bool { return r.Header.Get("Authorization") != want }) {
			t.Errorf("with the key %q, a request lacks the authorization %q", key, want)
		}
	}
}
