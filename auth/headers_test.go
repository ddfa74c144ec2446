package auth

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func environment(name string) (string, bool) {
	value, set := map[string]string{"TOKEN": "abc\n", "NESTED": "${TOKEN}", "SPLIT": "a\r\nEvil: 1"}[name]
	return value, set
}

func writeFile(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func authorized(t *testing.T, source Source) http.Header {
	t.Helper()
	request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", nil)
	if err := source.Authorize(request); err != nil {
		t.Fatal(err)
	}
	return request.Header
}

func TestHeaderFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "Authorization: Bearer abc\nX-Place: a:b #1, é\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	want := http.Header{"Authorization": {"Bearer abc"}, "X-Place": {"a:b #1, é"}}
	for name, content := range map[string]string{
		"clean":      clean,
		"BOM":        "\ufeff" + clean,
		"UTF-16":     utf16,
		"CRLF":       strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":         strings.ReplaceAll(clean, "\n", "\r"),
		"comments":   "# ${UNSET}\n\n  # more\n" + clean,
		"spacing":    " authorization :\tBearer abc \nx-place:a:b #1, é",
		"variable":   strings.ReplaceAll(clean, "abc", "${TOKEN}"),
		"overridden": "Authorization: old\n" + clean,
		"JSON":       `/* a */ {"Authorization": "Bearer ${TOKEN}", "x-place": "a:b #1, é",} // mine`,
	} {
		file, err := OpenFile(environment, writeFile(t, filepath.Join(t.TempDir(), "h"), content))
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if got := authorized(t, file); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestBadHeadersAreNamedButNotQuoted(t *testing.T) {
	for content, want := range map[string]string{
		"A: 1\nhush":                 "line 2: not in the form",
		"Bearer hush: 1":             "name",
		"A: hush ${UNSET}":           "UNSET is not set",
		"A: hush${SPLIT}":            "line break",
		"A: hush\u200b":              "invisible",
		"A: hush\xe9":                "not UTF-8",
		`{"A": ["hush"]}`:            "JSON object of strings",
		`{"A": null}`:                "null",
		strings.Repeat("#\n", 1<<20): "limit",
	} {
		_, err := OpenFile(environment, writeFile(t, filepath.Join(t.TempDir(), "h"), content))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%.30q: got %v, want %q", content, err, want)
		}
	}
}

func TestExpandIsOnePass(t *testing.T) {
	got, err := Expand("$TOKEN ${NESTED} ${open", environment)
	if want := "$TOKEN ${TOKEN} ${open"; got != want || err != nil {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestHeaderFileIsReadAgainAfterARejection(t *testing.T) {
	path := writeFile(t, filepath.Join(t.TempDir(), "h"), "Key: 1")
	file, err := OpenFile(nil, path)
	if err != nil {
		t.Fatal(err)
	}
	chain := Chain{Advice("check the key"), Headers{"Key": {"0"}, "Other": {"x"}}, file}
	rejection := Rejection{Status: http.StatusUnauthorized, Sent: authorized(t, chain)}
	if _, err := chain.Refresh(t.Context(), rejection); !errors.Is(err, ErrNoRemedy) || !strings.Contains(err.Error(), "check the key") {
		t.Fatalf("with an unchanged file: %v", err)
	}
	writeFile(t, path, "Key: 2")
	if remedy, err := chain.Refresh(t.Context(), rejection); remedy != reread || err != nil {
		t.Fatalf("with a changed file: %q, %v", remedy, err)
	}
	if got := authorized(t, chain); got.Get("Key") != "2" || got.Get("Other") != "x" {
		t.Errorf("got %v", got)
	}
}

func TestHeaderFileKeepsItsHeadersWhileItIsRewritten(t *testing.T) {
	for _, unfinished := range []string{"", "\ufeff\r\n", "# made by a script\n", `{"Key": `} {
		dir := t.TempDir()
		key, other := writeFile(t, filepath.Join(dir, "key"), "Key: 1"), writeFile(t, filepath.Join(dir, "other"), "Other: 1")
		file, err := OpenFile(nil, key, other)
		if err != nil {
			t.Fatal(err)
		}
		writeFile(t, key, unfinished)
		writeFile(t, other, "Other: 2")
		remedy, err := file.Refresh(t.Context(), Rejection{Sent: authorized(t, file)})
		if got := authorized(t, file); remedy != reread || got.Get("Key") != "1" || got.Get("Other") != "2" {
			t.Errorf("%q: got %v after %q, %v", unfinished, got, remedy, err)
		}
	}
}

func TestHeaderFileMayStartEmpty(t *testing.T) {
	path := writeFile(t, filepath.Join(t.TempDir(), "h"), "")
	file, err := OpenFile(nil, path)
	if err != nil || len(authorized(t, file)) != 0 {
		t.Fatalf("got %v, %v", file, err)
	}
	writeFile(t, path, "Key: 1")
	if remedy, err := file.Refresh(t.Context(), Rejection{}); remedy != reread || authorized(t, file).Get("Key") != "1" {
		t.Errorf("got %q, %v", remedy, err)
	}
}
