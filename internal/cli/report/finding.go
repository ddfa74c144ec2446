// Package report shows findings to a person at a terminal, or to a program as JSON.
// Whatever it prints is made harmless first, since much of it comes from servers.
package report

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/text"
)

// A Level says whether a finding needs action.
type Level string

// All is well if there is nothing worse than a Note.
const (
	OK   Level = "ok"
	Note Level = "note"
	Warn Level = "warn" // it works, at a cost
	Fail Level = "fail"
)

// A Finding is one fact, and what to do about it.
type Finding struct {
	Level   Level  `json:"level"`
	Topic   string `json:"topic"`
	Code    string `json:"code,omitempty"` // names a diagnosis for programs
	Summary string `json:"summary"`
	Remedy  string `json:"remedy,omitempty"`
}

// Findingf makes a finding.
func Findingf(level Level, topic, format string, args ...any) Finding {
	return Finding{Level: level, Topic: topic, Summary: text.Sanitize(fmt.Sprintf(format, args...))}
}

// Diagnosed adds the name of the fault and its remedy.
func (f Finding) Diagnosed(code, remedy string) Finding {
	f.Code, f.Remedy = code, text.Sanitize(remedy)
	return f
}

// NeedsAction reports whether the finding is a warning or a failure.
func (f Finding) NeedsAction() bool { return f.Level == Warn || f.Level == Fail }

// Well reports whether no finding needs action.
func Well(findings []Finding) bool { return !slices.ContainsFunc(findings, Finding.NeedsAction) }

// ErrFindings ends a command whose report has already said what is wrong.
var ErrFindings = errors.New("not all is well")

// Count puts a number before a noun that takes an s.
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// Duration rounds to what a person would say, and keeps seconds as long as time-outs are set in them.
func Duration(d time.Duration) string {
	in := func(unit, precision time.Duration, name string) string {
		return strconv.FormatFloat(float64(d.Round(precision))/float64(unit), 'f', -1, 64) + " " + name
	}
	switch {
	case d < 950*time.Millisecond:
		return in(time.Millisecond, time.Millisecond, "ms")
	case d < 10*time.Second:
		return in(time.Second, 100*time.Millisecond, "s")
	case d < 10*time.Minute-time.Second:
		return in(time.Second, time.Second, "s")
	case d < 2*time.Hour:
		return in(time.Minute, time.Minute, "min")
	case d < 48*time.Hour:
		return in(time.Hour, time.Hour, "h")
	}
	return in(24*time.Hour, 24*time.Hour, "days")
}

// Time is local, as the user's own memory and the logs on their machine are.
func Time(t time.Time) string { return t.Local().Format("2006-01-02 15:04:05 MST") }
