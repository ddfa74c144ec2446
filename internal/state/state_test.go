package state

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"runtime"
	"testing"
)

func TestAFileIsPrivateAndComesBackWhole(t *testing.T) {
	dir := Dir(t.TempDir()).Server("https://example.com/mcp")
	const content = "{\"z\": 1.10,\n\"a\":\"<é>\"}"
	var got json.RawMessage
	if err := errors.Join(dir.Save("f.json", 1, json.RawMessage(content)), dir.Load("f.json", 1, &got)); err != nil || string(got) != content {
		t.Fatalf("%s, %v", got, err)
	}
	if !dir.Holds("f.json", 1, got) || dir.Holds("f.json", 2, got) {
		t.Error("Holds disagrees with Save")
	}
	for path, want := range map[string]fs.FileMode{dir.Path(): 0o700, dir.Path(".."): 0o700, dir.Path("f.json"): 0o600} {
		if info, err := os.Stat(path); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != want {
			t.Errorf("%s: %v, %v", path, info.Mode(), err)
		}
	}
	if entries, _ := os.ReadDir(dir.Path()); len(entries) != 1 {
		t.Errorf("the folder holds %v", entries)
	}
}

func TestLoadTellsDamageFromALaterRelease(t *testing.T) {
	dir := Dir(t.TempDir())
	for content, want := range map[string]error{
		`{"version":1,"data":7}`: nil, `{"version":2,"data":"new"}`: ErrNewer,
		`{"version":1,"data":"x"}`: ErrDamaged, `{"version":1,"da`: ErrDamaged, `{}`: ErrDamaged, ``: ErrDamaged,
	} {
		if err := errors.Join(os.WriteFile(dir.Path("f"), []byte(content), 0o600), dir.Load("f", 1, new(int))); !errors.Is(err, want) {
			t.Errorf("%s: %v, want %v", content, err, want)
		}
	}
}

// Users' files lie under this name.
func TestAServersFolderKeepsItsName(t *testing.T) {
	if got, want := Dir("root").Server("https://example.com/mcp"), Dir("root").Path("servers", "d0507cb4bacc3dea0a95"); string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestALockHasOneHolder(t *testing.T) {
	dir := Dir(t.TempDir())
	unlock, err := dir.Lock(t.Context(), "a")
	if err != nil {
		t.Fatal(err)
	}
	if second, err := dir.TryLock("a"); second != nil || err != nil {
		t.Errorf("a second holder got in: %v", err)
	}
	unlock()
	if unlock, err = dir.Lock(t.Context(), "a"); err != nil {
		t.Fatal(err)
	}
	unlock()
}
