package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

func TestSecretInPlaceOfAPathIsNotShown(t *testing.T) {
	t.Parallel()
	const key = "-----BEGIN PRIVATE KEY-----\nhush\n-----END PRIVATE KEY-----"
	home, url := rig.NewHome(t), serveMCP(t, greeter())
	for _, flags := range [][]string{
		{"--private-key-file", key},
		{"--private-key-file=" + key},
		{"--client-cert", home.WriteFile("cert.pem", ""), "--client-key=" + key},
		{"--header-file", "X-Key: hush"},
		{"--ca-file", key},
		{"--static-oauth-client-info", `@{"client_secret":"hush"}`},
		{"--jwt-bearer-file", "eyJhbGciOiJub25lIn0.eyJzdWIiOiJhZGEifQ.hush0aB1cD"},
		{"--idp-client-secret", "-hush"},
	} {
		for _, command := range [][]string{{url}, {"install", "a", url, "--client", "cursor", "--"}} {
			if output := expectExit(t, home, 2, append(command, flags...)...); strings.Contains(output, "hush") {
				t.Errorf("%q: %s", flags, output)
			}
		}
	}
}

func TestInstallWritesNoSecretThatStandsInPlaceOfAPath(t *testing.T) {
	t.Parallel()
	home := rig.NewHome(t)
	path := home.WriteFile(cursorFile, "{}")
	home.Env = append(home.Env, `GOOGLE_APPLICATION_CREDENTIALS={"private_key":"hush"}`)
	output := expectExit(t, home, 0, "install", "a", serveMCP(t, greeter()), "--client", "cursor", "--offline", "--", "--google")
	written, err := os.ReadFile(path)
	if err != nil || strings.Contains(output+string(written), "hush") {
		t.Errorf("%v: %s%s", err, output, written)
	}
}
