package reconnect_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/journal"
	"github.com/mcp-tether/mcp-tether/internal/state"
	"github.com/mcp-tether/mcp-tether/internal/testing/mcptest"
	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

func history(w *world) journal.History {
	w.Helper()
	h, err := journal.Read(state.Dir(w.Config.StateDir).Server(w.Config.URL.String()))
	rig.Check(w, err)
	return h
}

func TestJournalHoldsExactlyTheWritesInDoubt(t *testing.T) {
	mcptest.Each(t, mcptest.Every, func(w *world) {
		w.Config.StateDir = w.TempDir()
		w.RequireToken()
		h := w.Connect()
		w.Server.Next("write", func(r *request) {
			w.Equal("writes on record when one arrives", len(history(w).InFlight), 1)
			mcptest.Lose(r)
		})
		w.Unknown(h.Tool("write", `"card":"4111-payload"`))
		w.Server.Next("read", mcptest.Lose)
		w.OK(h.Tool("read"))
		w.OK(h.Tool("upsert"))
		w.Server.Always("*", mcptest.Status(429, ""))
		w.NotRun(h.Tool("destroy"))
		h.Close()

		unknown := history(w).Unknown
		if len(unknown) != 1 || unknown[0].Tool != "write" {
			w.Errorf("unknown outcomes: %+v, want that of write alone", unknown)
		}
		rig.Check(w, filepath.WalkDir(w.Config.StateDir, func(path string, entry os.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			content, err := os.ReadFile(path)
			w.Lacks(path+string(content), mcptest.Secret, "4111-payload")
			return err
		}))
	})
}

func TestJournalHoldsTheAgeAndSilenceOfABrokenStream(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		w.Config.StateDir = w.TempDir()
		w.Server.Next("GET", func(r *request) {
			r.Sleep(10 * time.Second)
			r.Stream(": the last byte\n\n")
			r.Sleep(time.Minute)
			r.Cut()
		})
		h := w.Connect()
		w.OK(h.Tool("write")) // a stream that ends after its answer is not broken
		w.Sleep(2 * time.Minute)
		h.Close()
		incidents := history(w).Incidents
		if len(incidents) != 1 || incidents[0].Age != 70*time.Second || incidents[0].Silence != time.Minute {
			w.Errorf("incidents: %+v, want one break at 70 s after 60 s of silence", incidents)
		}
	})
}
