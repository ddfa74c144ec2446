//go:build interop && linux

package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcp-tether/mcp-tether/internal/testing/oauthtest"
	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

// startKeyring runs gnome-keyring on a session bus of the home's own, which starts nothing by itself.
func startKeyring(t *testing.T, home *rig.Home) (bus *rig.Process) {
	socket := filepath.Join(home.Dir, "bus")
	config := home.WriteFile("bus.conf", `<busconfig><type>session</type><listen>unix:path=`+socket+`</listen>
		<policy context="default"><allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy></busconfig>`)
	home.Env = append(home.Env, "DBUS_SESSION_BUS_ADDRESS=unix:path="+socket, "XDG_RUNTIME_DIR="+home.Dir)
	answers := func(name, path, method string, args ...string) func() bool {
		return func() bool {
			output, _ := home.Program("dbus-send", append([]string{"--session", "--print-reply", "--dest=" + name, path, method}, args...)...).Output()
			return len(output) > 0 && !strings.Contains(string(output), `object path "/"`)
		}
	}
	bus = rig.Start(t, home.Program("dbus-daemon", "--nofork", "--config-file", config))
	rig.Eventually(t, "the bus", answers("org.freedesktop.DBus", "/", "org.freedesktop.DBus.GetId"))
	keyring := home.Program("gnome-keyring-daemon", "--foreground", "--unlock", "--components=secrets")
	keyring.Stdin = strings.NewReader("password")
	rig.Start(t, keyring)
	rig.Eventually(t, "the keyring", answers("org.freedesktop.secrets", "/org/freedesktop/secrets", "org.freedesktop.Secret.Service.ReadAlias", "string:default"))
	return bus
}

func TestOAuthUnderGnomeKeyring(t *testing.T) {
	issuer := oauthtest.New()
	url, home := serveMCP(t, issuer.Guard(greeter())), rig.NewHome(t)
	bus := startKeyring(t, home)
	loginAtTerminal(t, home, url, "--keychain")
	issuer.Expire()
	expectGreeting(t, sendGreeting(home.Connect(url)))

	rig.Check(t, filepath.WalkDir(filepath.Join(home.Dir, ".mcp-tether"), func(path string, _ fs.DirEntry, err error) error {
		content, _ := os.ReadFile(path)
		issuer.With(func(s *oauthtest.State) {
			for token := range s.Refresh {
				if strings.Contains(string(content), token) {
					t.Errorf("%s holds a token in the clear", path)
				}
			}
		})
		return err
	}))

	bus.Kill()
	if answer := home.Start(url).Call("initialize", rig.Hello()); !strings.Contains(answer.Text(), "keychain") {
		t.Errorf("a copy without the keychain said: %s", answer)
	}
	expectOneSignIn(t, issuer, 1)
}

func TestInstallUnderGnomeKeyring(t *testing.T) {
	home := rig.NewHome(t)
	bare := home.Env
	startKeyring(t, home)
	withBus := home.Env
	expectExit(t, home, 0, "install", "greeter", serveMCP(t, keyedGreeter("made-up-k3y")), "--client", "cursor", "--header", "X-Key: made-up-k3y")
	expectExit(t, home, 0, "install", "greeter", "--keychain")
	if holders := filesWith(t, home, "made-up-k3y"); holders != nil {
		t.Errorf("the key is in %v", holders)
	}
	home.Env = bare
	expectGreeting(t, sendGreeting(startGreeterEntry(t, home)))
	home.Env = withBus
	rig.Mentions(t, expectExit(t, home, 0, "uninstall", "greeter"), "1 stored secret")
}
