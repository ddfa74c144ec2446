package secret

import (
	"os"
	"strings"
	"testing"

	"github.com/zalando/go-keyring"

	"github.com/mcp-tether/mcp-tether/internal/state"
)

func TestASecretsLife(t *testing.T) {
	keyring.MockInit()
	t.Setenv("DBUS_SESSION_BUS_ADDRESS", "unused:")
	for _, inKeychain := range []bool{false, true} {
		root := state.Dir(t.TempDir())
		store := Open(root)
		reference := store.Add("k3y $1", inKeychain)
		if entries, _ := root.List(); len(entries) > 0 || store.Add("other", inKeychain) == reference {
			t.Fatalf("Add wrote %v, or gave two values one reference", entries)
		}
		if err := store.Save([]string{reference}); err != nil {
			t.Fatal(err)
		}
		if content, _ := os.ReadFile(root.Path("secrets", fileOf(reference))); strings.Contains(string(content), "k3y") == inKeychain {
			t.Errorf("the file holds %s", content)
		}
		store = Open(root)
		if got, err := store.Reveal("A: " + reference + "x"); got != "A: k3y $1x" || err != nil || store.Add("k3y $1", inKeychain) != reference {
			t.Errorf("got %q, %v, or a second reference", got, err)
		}
		if found, err := store.Remove(reference); !found || err != nil {
			t.Errorf("found %t, %v", found, err)
		}
		_, kept := keyring.Get("mcp-tether", reference)
		if _, err := store.Reveal(reference); err == nil || !strings.Contains(err.Error(), "install again") || kept == nil {
			t.Errorf("after Remove: %v, and in the keychain: %v", err, kept)
		}
	}
}

func TestVersion1IsRead(t *testing.T) {
	store := Open(state.Dir(t.TempDir()))
	if err := store.dir.Create(); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(store.dir.Path("abcdefghijklmn27.json"), []byte(`{"version":1,"data":{"value":"k3y"}}`), 0o600); err != nil {
		t.Fatal(err)
	}
	if got, err := store.Reveal("tether-secret:abcdefghijklmn27"); got != "k3y" {
		t.Errorf("got %q, %v", got, err)
	}
}
