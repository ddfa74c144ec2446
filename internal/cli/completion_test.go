package cli

import (
	"strings"
	"testing"
)

func TestCompletion(t *testing.T) {
	for typed, want := range map[string]string{
		"mi":                                "migrate",
		"--he":                              "--header --header-file --header-command --header-command-timeout --headers-timeout --help",
		"install a U --dr":                  "--dry-run",
		"install a --read-only-":            "--read-only-tool",
		"install a U --client cl":           "claude-desktop claude-code cline",
		"install a U -- --dev":              "--device-code",
		"https://a.example --transport sse": "sse-first sse-only",
		"https://a.example --ca-file ":      "",
		"completion ":                       "bash zsh fish",
	} {
		var out strings.Builder
		code := execute(t.Context(), append([]string{"completion", "bash", "--"}, strings.Split(typed, " ")...), &console{stdout: &out, stderr: &out})
		if got := strings.Join(strings.Fields(out.String()), " "); got != want || code != 0 {
			t.Errorf("%q: got %q (status %d), want %q", typed, got, code, want)
		}
	}
}
