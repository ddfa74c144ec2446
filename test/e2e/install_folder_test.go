package e2e

import (
	"os"
	"testing"

	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

func TestInstallTakesANewStateFolderForNoSecret(t *testing.T) {
	t.Parallel()
	const folder = "myCompanyProdAccountState" // as random to look at as a key
	home := rig.NewHome(t)
	path := home.WriteFile(cursorFile, "{}")
	expectExit(t, home, 0, "install", "a", serveMCP(t, greeter()), "--client", "cursor", "--offline", "--", "--state-dir", folder)
	written, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	rig.Mentions(t, string(written), string(os.PathSeparator)+folder)
}
