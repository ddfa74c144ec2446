package status

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/mcp-tether/mcp-tether/auth/oauth"
	"github.com/mcp-tether/mcp-tether/internal/cli/report"
	"github.com/mcp-tether/mcp-tether/internal/journal"
	"github.com/mcp-tether/mcp-tether/internal/state"
)

func openJournal(tb testing.TB) (*journal.Journal, []state.Dir) {
	dir := state.Dir(tb.TempDir())
	j := journal.Open(dir, "https://mcp.example.com", "", zerolog.Nop())
	tb.Cleanup(j.Close)
	return j, []state.Dir{dir}
}

func printer(out io.Writer, asJSON bool) *report.Printer {
	return report.NewPrinter(out, io.Discard, func(string) (string, bool) { return "", false }, asJSON)
}

func idleCuts(j *journal.Journal) {
	for range enough {
		time.Sleep(time.Minute)
		j.StreamBroke(journal.Break{Stream: "listen", Age: time.Minute, Silence: time.Minute})
	}
}

func TestDismissSparesAWriteThatIsStillInFlight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j, dirs := openJournal(t)
		slow := &journal.Call{Tool: "slow", Serial: 1}
		j.Sending(slow)
		idleCuts(j)
		j.Finished(&journal.Call{Tool: "lost", Serial: 2}, journal.Unknown)
		for _, listed := range []int{1, 0} {
			if r := Dismiss(dirs, time.Now()); !r.OK || len(r.Servers[0].Dismissed) != listed {
				t.Errorf("on dismissing: %+v", r)
			}
			if r := Collect(dirs, time.Now()); !r.OK || len(r.Servers[0].InFlight) != 1 {
				t.Errorf("after dismissing: %+v", r)
			}
		}
		j.Finished(slow, journal.Unknown)
		if r := Collect(dirs, time.Now()); r.OK || len(r.Servers[0].Unknown) != 1 || r.Servers[0].Unknown[0].Tool != "slow" {
			t.Errorf("after the next loss: %+v", r)
		}
	})
}

func TestDisconnectsAgeAndUnknownOutcomesDoNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j, dirs := openJournal(t)
		idleCuts(j)
		later := time.Now().Add(window + time.Hour)
		if Collect(dirs, time.Now()).OK || !Collect(dirs, later).OK {
			t.Error("cuts must count now and not after a week")
		}
		j.Finished(&journal.Call{Tool: "lost"}, journal.Unknown)
		if Collect(dirs, later).OK {
			t.Error("an unknown outcome was forgotten")
		}
	})
}

func TestToolsAndKeysAreHarmless(t *testing.T) {
	j, dirs := openJournal(t)
	j.Finished(&journal.Call{Tool: "pay\x1b[2J", Key: "order\u009b\u202e7"}, journal.Unknown)
	for _, asJSON := range []bool{false, true} {
		var out bytes.Buffer
		err := Collect(dirs, time.Now()).Print(printer(&out, asJSON), time.Now())
		if !errors.Is(err, report.ErrFindings) || !strings.Contains(out.String(), "pay�[2J") || !strings.Contains(out.String(), "order��7") {
			t.Errorf("got %v and %q", err, &out)
		}
	}
}

func TestSignIn(t *testing.T) {
	past, future := start.Add(-time.Hour), start.Add(time.Hour)
	for says, test := range map[string]struct {
		stored oauth.Status
		level  report.Level
	}{
		"as ada at https://id.example until " + report.Time(future): {oauth.Status{User: "ada", Issuer: "https://id.example", Expiry: future}, report.OK},
		"renewed on the next use":                                   {oauth.Status{Expiry: past, CanRefresh: true}, report.OK},
		"mcp-tether login":                                          {oauth.Status{Expiry: past}, report.Warn},
		"has since been refused":                                    {oauth.Status{Expiry: future, CanRefresh: true, Ended: true}, report.Fail},
		"keychain":                                                  {oauth.Status{Keychain: true}, report.Note},
		"damaged":                                                   {oauth.Status{Err: state.ErrDamaged}, report.Fail},
	} {
		if f := DescribeSignIn(topicSignIn, test.stored, start); f.Level != test.level || !strings.Contains(f.Summary+f.Remedy, says) {
			t.Errorf("got %+v, want %s and %q", f, test.level, says)
		}
	}
}

// BenchmarkFullJournal has five running bridges with full segments, and both shared files near their limit.
func BenchmarkFullJournal(b *testing.B) {
	first, dirs := openJournal(b)
	for i := range 880 {
		first.StreamBroke(journal.Break{Stream: "listen", Age: time.Duration(i) * time.Second, Silence: time.Duration(i) * time.Second / 2})
	}
	for i := range int64(620) {
		first.Finished(&journal.Call{Method: "tools/call", Tool: "lost", Serial: i}, journal.Unknown)
	}
	for range 5 {
		j := journal.Open(dirs[0], "https://mcp.example.com", "", zerolog.Nop())
		b.Cleanup(j.Close)
		for i := range int64(700) {
			call := &journal.Call{Method: "tools/call", Tool: "write", Serial: i}
			j.Sending(call)
			j.Finished(call, journal.Answered)
		}
	}
	for b.Loop() {
		_ = Collect(dirs, time.Now()).Print(printer(io.Discard, false), time.Now())
	}
}

func TestDismissTellsWritesOfOneInstantApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j, dirs := openJournal(t)
		slow := &journal.Call{Tool: "slow", Serial: 1}
		j.Sending(slow)
		j.Finished(&journal.Call{Tool: "lost", Serial: 2}, journal.Unknown)
		Dismiss(dirs, time.Now())
		if j.Finished(slow, journal.Unknown); Collect(dirs, time.Now()).OK {
			t.Error("a write that nobody has seen was dismissed")
		}
	})
}

func TestDismissLeavesANewerFileAlone(t *testing.T) {
	j, dirs := openJournal(t)
	j.Slept()
	if err := dirs[0].Save(dismissalFile, dismissalVersion+1, nil); err != nil {
		t.Fatal(err)
	}
	if r := Dismiss(dirs, time.Now()); r.OK || !errors.Is(dirs[0].Load(dismissalFile, dismissalVersion, nil), state.ErrNewer) {
		t.Errorf("got %+v", r)
	}
}

func TestWritesThatAreNoLongerListedAreCounted(t *testing.T) {
	j, dirs := openJournal(t)
	serial := int64(0)
	lose := func(writes int) {
		for range writes {
			serial++
			j.Finished(&journal.Call{Tool: "lost", Serial: serial}, journal.Unknown)
		}
	}
	for range 2 { // dismissed writes that are dropped later do not come back
		lose(1500)
		if s := Collect(dirs, time.Now()).Servers[0]; s.Unlisted == 0 || s.Unlisted+len(s.Unknown) != 1500 {
			t.Errorf("%d listed and %d counted", len(s.Unknown), s.Unlisted)
		}
		Dismiss(dirs, time.Now())
		if r := Collect(dirs, time.Now()); !r.OK {
			t.Errorf("after dismissing: %+v", r.Servers[0].Findings)
		}
	}
}
