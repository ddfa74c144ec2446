package text

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
)

func TestContentInPlaceOfAPathIsNotQuoted(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, content := range []string{
		"-----BEGIN PRIVATE KEY-----\nhush\n-----END PRIVATE KEY-----\n",
		`-----BEGIN PRIVATE KEY-----\nhush\n-----END PRIVATE KEY-----`,
		`{"client_secret": "hush"}`,
		`{client_secret:hush}`,
		`/home/ada/project/{ "private_key": "hush" }`,
		"Authorization: Bearer hush",
		"X-Key:hush.key",
		"Bearer hush",
		"eyJhbGciOiJub25lIn0.eyJzdWIiOiJhZGEifQ.hush0aB1cD",
		"ghp_hush4Kq9ZtB2mW7xLc",
		"hush-0a1b2c3d-0a1b-0a1b-0a1b-0a1b2c3d4e5f",
		"/hushK7MDENG/bPxRfiCY+zQ81=",
		strings.Repeat("hushZXhhbXBsZQ", 400),
	} {
		if _, err := ReadFile(content); err == nil || strings.Contains(err.Error(), "hush") || !strings.Contains(err.Error(), "path") {
			t.Errorf("%.40q: got %.200v", content, err)
		}
	}
}

func TestMistypedPathIsNamed(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, path := range []string{
		"missing", "kye.pem", "key.pem\n", "secrets/id_ed25519", "My Documents/clé privée.pem", "~/keys/0a1b2c3d0a1b2c3d",
		"project-0a1b2c3d4e5f.json", "client_secret_123456789012-a1b2c3d4e5f6.apps.googleusercontent.com.json",
		"/var/run/secrets/0a1b2c3d-0a1b-0a1b/token", "${env:HOME}/key", "${env:KEY}", "~", "$KEY_FILE", `"C:\Users\Ada\no such key.pem"`, `%APPDATA%\key`,
		filepath.Join(t.TempDir(), "missing"),
	} {
		if _, err := ReadFile(path); err == nil || !strings.Contains(err.Error(), path) {
			t.Errorf("%q: got %v", path, err)
		}
	}
}

func TestFileWithARandomNameIsStillMissing(t *testing.T) {
	if _, err := ReadFile("0a1b2c3d0a1b2c3d0a1b2c"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}
