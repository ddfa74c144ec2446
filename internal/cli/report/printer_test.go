package report

import (
	"bytes"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func noEnv(string) (string, bool) { return "", false }

func TestLayoutFitsAndIsHarmless(t *testing.T) {
	var out bytes.Buffer
	p := NewPrinter(&out, nil, noEnv, false)
	p.Heading("a\x1b]0;title\a")
	p.Finding(Findingf(Fail, "TCP", "%s\r\u202e.", strings.Repeat("word ", 13)).Diagnosed("x", "Start\nit."))
	p.Table([]string{"Tool", "Why"}, [][]string{{"ls\x1b[2J", "short"}, {strings.Repeat("n", 40), "long"}})
	err := p.Conclude(false, "Done.", nil)
	want := `a�]0;title�
FAIL  TCP          word word word word word word word word word word word word
                   word �.
        What to do Start it.
      Tool    Why
      ls�[2J  short
      nnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnn
              long
Done.
`
	if out.String() != want || !errors.Is(err, ErrFindings) {
		t.Errorf("got %v and\n%s", err, &out)
	}
}

func TestJSONStandsAlone(t *testing.T) {
	var out bytes.Buffer
	p := NewPrinter(&out, nil, noEnv, true)
	p.Finding(Findingf(OK, "DNS", "fine"))
	if err := p.Conclude(true, "Done.", []int{}); err != nil || out.String() != "[]\n" {
		t.Errorf("got %v and %q", err, &out)
	}
}

func TestProgress(t *testing.T) {
	for _, test := range []struct {
		terminal bool
		wait     time.Duration
		want     string
	}{
		{true, 100 * time.Millisecond, ""},
		{true, 600 * time.Millisecond, strings.Repeat("...   Waiting (0 s)\r\x1b[K", 2)},
		{false, time.Second, ""},
		{false, 40 * time.Second, "...   Waiting (2 s)\n...   Waiting (32 s)\n"},
	} {
		synctest.Test(t, func(t *testing.T) {
			var out, progress bytes.Buffer
			p := NewPrinter(&out, &progress, noEnv, false)
			p.progress.terminal = test.terminal
			done := p.Waiting("Waiting")
			time.Sleep(test.wait)
			done()
			if progress.String() != test.want || out.Len() > 0 {
				t.Errorf("%+v: got %q and %q", test, &progress, &out)
			}
		})
	}
}

func TestDuration(t *testing.T) {
	for given, want := range map[string]string{
		"12.4ms": "12 ms", "999ms": "1 s", "1.52s": "1.5 s", "60.2s": "60 s", "350s": "350 s", "599.6s": "10 min", "5h": "5 h", "73h": "3 days",
	} {
		if d, _ := time.ParseDuration(given); Duration(d) != want {
			t.Errorf("%s is %s, want %s", given, Duration(d), want)
		}
	}
}
