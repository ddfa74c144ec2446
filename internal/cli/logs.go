package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/cli/report"
	"github.com/mcp-tether/mcp-tether/internal/journal"
	"github.com/mcp-tether/mcp-tether/internal/text"
	"github.com/mcp-tether/mcp-tether/internal/wait"
)

const followEvery = 250 * time.Millisecond

// logsCommand shows what all copies of the bridge have recorded for a server.
type logsCommand struct {
	URL         string `arg:"" name:"SERVER" help:"An entry's name, or a URL."`
	Follow      bool   `short:"f" help:"Go on showing events as they come."`
	Tail        uint   `short:"n" default:"100" help:"Start with this many of the latest events, or with 0 all that are kept."`
	reportFlags `embed:""`
	folderFlags `embed:""`
}

func (c *logsCommand) written() string { return c.URL }

func (c *logsCommand) run(ctx context.Context, con *console) error {
	dirs, err := c.folders(con, c.URL)
	if err != nil {
		return c.printer(con).Abort(err)
	}
	follower := journal.Follow(dirs...)
	events, err := follower.Next()
	if c.Tail > 0 && uint(len(events)) > c.Tail {
		events = events[uint(len(events))-c.Tail:]
	}
	if len(events) == 0 && !c.JSON {
		fmt.Fprintln(con.stderr, "Nothing is on record yet.")
	}
	err = cmp.Or(c.print(con, events), err)
	for c.Follow && err == nil && wait.Sleep(ctx, followEvery) {
		if events, err = follower.Next(); events != nil {
			err = cmp.Or(c.print(con, events), err)
		}
	}
	return err
}

func (c *logsCommand) print(con *console, events []journal.Event) error {
	if c.JSON {
		return report.JSONLine(con.stdout, struct {
			Version int             `json:"version"`
			Events  []journal.Event `json:"events"`
		}{report.Version, append([]journal.Event{}, events...)})
	}
	var lines strings.Builder
	for _, e := range events {
		fmt.Fprintf(&lines, "%s  %-7s  %s\n", e.Time.Local().Format("2006-01-02 15:04:05.000"), eventLabel(e), text.Sanitize(describeEvent(e)))
	}
	_, err := fmt.Fprint(con.stdout, lines.String())
	return err
}

func eventLabel(e journal.Event) string {
	switch journal.IncidentKind(e.Kind) {
	case journal.KindBreak, journal.KindSessionLost, journal.KindUnreachable, journal.KindSlept:
		return "link"
	}
	return text.Sanitize(e.Kind)
}

func describeEvent(e journal.Event) string {
	milliseconds := func(n int64) string { return report.Duration(time.Duration(n) * time.Millisecond) }
	switch journal.IncidentKind(e.Kind) {
	case journal.KindBreak:
		return fmt.Sprintf("a %s stream broke after %s, silent for %s", e.Stream, milliseconds(e.AgeMS), milliseconds(e.SilenceMS))
	case journal.KindSessionLost:
		return "the session was lost"
	case journal.KindUnreachable:
		return "the server cannot be reached"
	case journal.KindSlept:
		return "this computer slept"
	}
	words := cmp.Or(e.Message, e.Tool, e.Method)
	switch {
	case e.Kind == "killed":
		words += ": unknown, since the bridge ended first"
	case e.Outcome != "":
		words += ": " + string(e.Outcome)
	}
	if e.Attempts > 1 {
		words += fmt.Sprintf(" (attempt %d)", e.Attempts)
	}
	return words
}
