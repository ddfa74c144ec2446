package status

import (
	"slices"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/cli/report"
	"github.com/mcp-tether/mcp-tether/internal/state"
)

// Forget deletes all that the folders hold. Its report shows that a last time.
func Forget(dirs []state.Dir, now time.Time) Report {
	r := Report{Version: report.Version, OK: true, Servers: []Server{}}
	for _, dir := range dirs {
		s, used := collect(dir, now, false)
		outcome := forget(dir, s)
		if !outcome.NeedsAction() {
			// There is nothing left to act on.
			s.Findings = slices.DeleteFunc(s.Findings, func(f report.Finding) bool { return f.NeedsAction() })
			s.Dismissed, s.Unknown = s.Unknown, s.Unknown[:0]
		}
		if s.Findings = append(s.Findings, outcome); used {
			r.Servers, r.OK = append(r.Servers, s), r.OK && !outcome.NeedsAction()
		}
	}
	return r
}

func forget(dir state.Dir, s Server) report.Finding {
	if s.Running > 0 {
		return report.Findingf(report.Fail, topicState, "Nothing was forgotten, since a bridge is using the folder.").
			Diagnosed("not-forgotten", "Quit the host, or switch the server off there, and try again.")
	}
	if err := dir.Clear(); err != nil {
		return report.Findingf(report.Fail, topicState, "Not all was forgotten: %v.", err).Diagnosed("not-forgotten", "Check who owns the folder.")
	}
	if len(s.SignIns) > 0 {
		return report.Findingf(report.Note, topicState, "Forgotten. The tokens are deleted here, but were not revoked as logout would have.")
	}
	return report.Findingf(report.OK, topicState, "Forgotten.")
}
