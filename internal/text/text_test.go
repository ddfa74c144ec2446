package text

import "testing"

func TestSuggest(t *testing.T) {
	for word, want := range map[string]string{"tikcets": "tickets", "TICKETS": "tickets", "tick": "tickets", "wik": "wiki", "jira": "", "x": ""} {
		if want != "" {
			want = "; did you mean " + want + "?"
		}
		if got := Suggest(word, []string{"wiki", "tickets", "db"}); got != want {
			t.Errorf("%s: got %q", word, got)
		}
	}
}

func TestIsLoopback(t *testing.T) {
	for host, want := range map[string]bool{"LOCALHOST": true, "a.b.localhost.": true, "127.0.0.2": true, "::1": true, "notlocalhost": false, "localhost.example": false} {
		if IsLoopback(host) != want {
			t.Errorf("%s: got %t", host, !want)
		}
	}
}

func TestSanitizeLinesKeepsTextAndStopsCommands(t *testing.T) {
	if got := SanitizeLines("a\r\n\tb\u200d\x1b[2J\r\u009b\u202e\x9b"); got != "a\n\tb\u200d\uFFFD[2J\uFFFD\uFFFD\uFFFD\uFFFD" {
		t.Errorf("got %q", got)
	}
}
