package e2e

import (
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

const canary = "c4nary"

// roughSession has a canary in the URL, the headers and the payloads, and goes through a success,
// a lost write, an outage and a bad line. It returns the log and the errors that the host saw.
func roughSession(t *testing.T, home *rig.Home, flavour sdkFlavour, logFlag string) (log, failures string) {
	server := serveSDK(t, flavour)
	home.Env = append(home.Env, "TOKEN="+canary+"-variable")
	host := home.Connect(server.URL()+"/"+canary+"-path?key="+canary+"-query", logFlag, "--retry-for", "300ms",
		"--header", "Authorization: Bearer ${TOKEN}", "--header", "X-Key: "+canary+"-flag",
		"--header-command", "echo X-Command: "+canary+"-command")
	host.MustCall("tools/list", nil)
	host.MustCall("tools/call", rig.Tool("write", rig.Object{"key": canary + "-result"}))
	if !server.saw(func(r *http.Request) bool {
		return strings.Count(r.Header.Get("Authorization")+r.Header.Get("X-Key")+r.Header.Get("X-Command")+r.RequestURI, canary) == 5
	}) {
		t.Error("the secrets did not reach the server")
	}

	lost := host.Send("tools/call", rig.Tool("write", rig.Object{"key": canary + "-argument", "hold": true}))
	rig.Receive(t, "the write to start", server.held)
	server.crash()
	failures = lost.Wait().String() + host.Call("tools/call", rig.Tool("read", rig.Object{"key": canary})).String()
	rig.Mentions(t, failures, "outcome unknown", server.Address)
	host.WriteLine([]byte(`{"password":"` + canary))
	for bad := (rig.Message{}); bad.Error == nil; failures += bad.String() {
		bad = rig.Receive(t, "the parse error", host.Unasked)
	}
	host.Close()
	return host.Stderr(), failures
}

func TestNoSecretInLogsErrorsOrFiles(t *testing.T) {
	t.Parallel()
	for _, flavour := range []sdkFlavour{sdkOldSSE, sdkStateful, sdkModern} {
		t.Run(flavour.name, func(t *testing.T) {
			t.Parallel()
			home := rig.NewHome(t)
			log, failures := roughSession(t, home, flavour, "--debug")
			if log == "" {
				t.Error("--debug logged nothing")
			}
			places := privateFiles(t, filepath.Join(home.Dir, ".mcp-tether"))
			places["the log"], places["an error"] = log, failures
			for place, text := range places {
				if strings.Contains(place+text, canary) {
					t.Errorf("%s holds a secret: %s", place, text)
				}
			}
		})
	}
}

// privateFiles returns the content of the files in a tree, which must be closed to other users.
func privateFiles(t *testing.T, root string) map[string]string {
	files := map[string]string{}
	rig.Check(t, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		if info.Mode().Perm()&0o077 != 0 && runtime.GOOS != "windows" {
			t.Errorf("%s has the mode %s", path, info.Mode())
		}
		if info.IsDir() {
			return nil
		}
		content, err := os.ReadFile(path)
		files[path] = string(content)
		return err
	}))
	return files
}

func TestSilentLogsNothing(t *testing.T) {
	t.Parallel()
	if log, _ := roughSession(t, rig.NewHome(t), sdkStateful, "--silent"); log != "" {
		t.Errorf("--silent logged: %s", log)
	}
}
