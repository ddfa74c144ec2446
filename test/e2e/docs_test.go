package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func readPage(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(content), "\r\n", "\n")
}

func TestEmbeddingExamplesCompile(t *testing.T) {
	examples := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(readPage(t, "../../docs/embedding.md"), -1)
	if len(examples) == 0 {
		t.Fatal("the page has no example")
	}
	for _, example := range examples {
		path := filepath.Join(t.TempDir(), "example.go")
		if err := os.WriteFile(path, []byte(example[1]), 0o600); err != nil {
			t.Fatal(err)
		}
		if output, err := exec.CommandContext(t.Context(), "go", "build", "-o", path+".out", path).CombinedOutput(); err != nil {
			t.Errorf("%v: %s", err, output)
		}
	}
}

func TestLinksBetweenPagesLeadSomewhere(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	link := regexp.MustCompile(`\]\(([^:)#]*)(?:#([^)]*))?\)`)
	for _, page := range append(pages, "../../README.md", "../../CHANGELOG.md") {
		for _, parts := range link.FindAllStringSubmatch(readPage(t, page), -1) {
			target := page
			if parts[1] != "" {
				target = filepath.Join(filepath.Dir(page), parts[1])
			}
			if anchors := anchorsOf(readPage(t, target)); parts[2] != "" && !slices.Contains(anchors, parts[2]) {
				t.Errorf("%s: no heading for %s", page, parts[0])
			}
		}
	}
}

// anchorsOf names a page's headings as GitHub does.
func anchorsOf(page string) (anchors []string) {
	punctuation := regexp.MustCompile(`[^\w -]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)$`).FindAllStringSubmatch(page, -1) {
		anchors = append(anchors, strings.ToLower(strings.ReplaceAll(punctuation.ReplaceAllString(heading[1], ""), " ", "-")))
	}
	return anchors
}
