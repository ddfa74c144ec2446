// Package status reports what the state folder knows of each server: who is signed in, which writes
// have an unknown outcome, and why streams break. It makes no network request.
package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mcp-tether/mcp-tether/auth/oauth"
	"github.com/mcp-tether/mcp-tether/internal/cli/report"
	"github.com/mcp-tether/mcp-tether/internal/journal"
	"github.com/mcp-tether/mcp-tether/internal/state"
	"github.com/mcp-tether/mcp-tether/internal/text"
)

const (
	topicWrites = "Writes"
	topicState  = "State"
	// window is how far back disconnects count. Unknown outcomes stay until they are dismissed.
	window = 7 * 24 * time.Hour
)

// A Report is the whole output, as --json prints it.
type Report struct {
	Version int      `json:"version"`
	OK      bool     `json:"ok"`
	Servers []Server `json:"servers"`
}

// A Server is the state of one URL.
type Server struct {
	Names     []string         `json:"names,omitempty"` // of its entries
	Origin    string           `json:"origin,omitempty"`
	Account   string           `json:"account,omitempty"`
	Folder    string           `json:"folder"`
	LastUsed  time.Time        `json:"lastUsed,omitzero"`
	Running   int              `json:"running"`
	SignIns   []SignIn         `json:"signIns"`
	Unknown   []journal.Write  `json:"unknownWrites"`
	Unlisted  int              `json:"unlistedWrites,omitempty"`  // older ones, of which only the count is kept
	Dismissed []journal.Write  `json:"dismissedWrites,omitempty"` // by this run
	InFlight  []journal.Write  `json:"writesInFlight"`
	Findings  []report.Finding `json:"findings"`
}

// Collect reads the servers' folders, and changes nothing.
func Collect(dirs []state.Dir, now time.Time) Report { return collectAll(dirs, now, false) }

// Dismiss clears the unknown outcomes and disconnects so far. Its report lists those writes a last
// time, since one may have come after the user last looked.
func Dismiss(dirs []state.Dir, now time.Time) Report { return collectAll(dirs, now, true) }

func collectAll(dirs []state.Dir, now time.Time, dismiss bool) Report {
	r := Report{Version: report.Version, OK: true, Servers: []Server{}}
	for _, dir := range dirs {
		if server, used := collect(dir, now, dismiss); used {
			r.Servers = append(r.Servers, server)
			r.OK = r.OK && report.Well(server.Findings)
		}
	}
	slices.SortStableFunc(r.Servers, func(a, b Server) int { return b.LastUsed.Compare(a.LastUsed) })
	return r
}

func collect(dir state.Dir, now time.Time, dismiss bool) (s Server, used bool) {
	history, err := journal.Read(dir)
	dismissed := loadDismissal(dir)
	s = Server{
		Origin: text.Sanitize(history.Origin), Account: text.Sanitize(dir.AccountName()), Folder: string(dir), LastUsed: history.LastUsed, Running: history.Running,
		SignIns: []SignIn{}, Unknown: slices.DeleteFunc(sanitized(history.Unknown), dismissed.covers), InFlight: sanitized(history.InFlight),
		Unlisted: dismissed.unlisted(history),
	}
	for _, stored := range oauth.Inspect(string(dir)) {
		s.SignIns = append(s.SignIns, signInOf(stored))
		s.Findings = append(s.Findings, DescribeSignIn(topicSignIn, stored, now))
	}
	if len(s.SignIns) == 0 {
		s.Findings = append(s.Findings, report.Findingf(report.OK, topicSignIn, "No OAuth sign-in is stored."))
	}
	if err != nil {
		s.Findings = append(s.Findings, report.Findingf(report.Fail, topicState, "The journal cannot be read: %v.", err).
			Diagnosed("journal-unreadable", "Check who owns the folder. A run under sudo can leave files there that you cannot open."))
	}
	if history.Newer {
		s.Findings = append(s.Findings, report.Findingf(report.Warn, topicState, "A newer mcp-tether wrote records that are left out here.").
			Diagnosed("journal-newer", "Upgrade this copy."))
	}
	if used = err != nil || len(s.SignIns) > 0 || !s.LastUsed.IsZero(); used && dismiss {
		if err := saveDismissal(dir, history, now); err != nil {
			s.Findings = append(s.Findings, report.Findingf(report.Fail, topicState, "Nothing was dismissed: %v.", err).Diagnosed("not-dismissed", ""))
		} else {
			s.Dismissed, s.Unknown, dismissed.Until = s.Unknown, []journal.Write{}, now
		}
	}
	recent := slices.DeleteFunc(history.Incidents, func(i journal.Incident) bool {
		return now.Sub(i.Time) > window || !i.Time.After(dismissed.Until)
	})
	s.Findings = append(append(s.Findings, patterns(recent)...), s.writeFindings()...)
	return s, used
}

func sanitized(writes []journal.Write) []journal.Write {
	list := make([]journal.Write, len(writes))
	for i, w := range writes {
		w.Method, w.Tool, w.Key, w.Hash = text.Sanitize(w.Method), text.Sanitize(w.Tool), text.Sanitize(w.Key), text.Sanitize(w.Hash)
		list[i] = w
	}
	return list
}

// writeFindings ends with the unknown outcomes, whose table follows.
func (s Server) writeFindings() (findings []report.Finding) {
	if len(s.InFlight) > 0 {
		oldest := s.InFlight[0]
		findings = append(findings, report.Findingf(report.Note, topicWrites, "%d in flight now. The oldest is %s, sent at %s.",
			len(s.InFlight), cmp.Or(oldest.Tool, oldest.Method), report.Time(oldest.Sent)).Diagnosed("in-flight", ""))
	}
	count := report.Count(len(s.Unknown)+len(s.Dismissed)+s.Unlisted, "write") + " with unknown outcome."
	if s.Unlisted > 0 {
		count += fmt.Sprintf(" The oldest %d are no longer listed.", s.Unlisted)
	}
	if len(s.Dismissed) > 0 {
		return append(findings, report.Findingf(report.OK, topicWrites, "Dismissed %s", count))
	}
	if len(s.Unknown)+s.Unlisted == 0 {
		return append(findings, report.Findingf(report.OK, topicWrites, "None with unknown outcome."))
	}
	return append(findings, report.Findingf(report.Warn, topicWrites, "%s", count).
		Diagnosed("unknown-outcome", "Check on the server whether each ran before you repeat it. Then mcp-tether status --dismiss clears this list."))
}

// Named adds the names of the servers' entries.
func (r Report) Named(names map[state.Dir][]string) Report {
	for i, s := range r.Servers {
		r.Servers[i].Names = names[state.Dir(s.Folder)]
	}
	return r
}

// Print shows the report. It returns report.ErrFindings if anything needs action.
func (r Report) Print(p *report.Printer, now time.Time) error {
	failing := 0
	for _, s := range r.Servers {
		p.Heading(s.title(now))
		for _, finding := range s.Findings {
			p.Finding(finding)
		}
		printWrites(p, slices.Concat(s.Unknown, s.Dismissed))
		p.Blank()
		if !report.Well(s.Findings) {
			failing++
		}
	}
	sentence := "All is well."
	switch {
	case len(r.Servers) == 0:
		sentence = "Nothing is on record yet. If your host passes --state-dir or MCP_TETHER_HOME, pass the same here."
	case failing > 0:
		sentence = fmt.Sprintf("Needs attention: %d of %s.", failing, report.Count(len(r.Servers), "server"))
	}
	return p.Conclude(r.OK, sentence, r)
}

// title adds the folder's name where there is no entry to name the server by: paths are not stored.
func (s Server) title(now time.Time) string {
	title := cmp.Or(s.Origin, "A server")
	if s.Account != "" {
		title += ", account " + s.Account
	}
	if s.Names != nil {
		title = strings.Join(s.Names, ", ") + ": " + title
	} else {
		title += " [" + state.Dir(s.Folder).ServerID() + "]"
	}
	switch {
	case s.Running > 0:
		return title + " (" + report.Count(s.Running, "bridge") + " running)"
	case s.LastUsed.IsZero():
		return title + " (not used yet)"
	}
	return title + " (last used " + report.Duration(max(now.Sub(s.LastUsed).Round(time.Second), time.Second)) + " ago)"
}

func printWrites(p *report.Printer, writes []journal.Write) {
	if len(writes) == 0 {
		return
	}
	rows := make([][]string, len(writes))
	for i, w := range writes {
		key := w.Key
		if key == "" && w.Hash != "" {
			key = "#" + w.Hash[:min(len(w.Hash), 8)]
		}
		if w.Killed {
			key += " (bridge killed)"
		}
		rows[i] = []string{report.Time(w.Sent), cmp.Or(w.Tool, w.Method), key}
	}
	p.Blank()
	p.Table([]string{"Sent", "Tool", "Key or #hash"}, rows)
}
