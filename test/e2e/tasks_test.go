//go:build interop

package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

// A taskServer is testdata/peers/tasks.mjs, with a bridge before it whose host knows no tasks.
type taskServer struct {
	*testing.T
	origin string
	home   *rig.Home
	host   *rig.Host
}

type taskCounts struct{ Runs, Polls, Cancels int }

func TestRealTasks(t *testing.T) {
	t.Parallel()
	script := filepath.Join(rig.NPM(t, "testdata/peers"), "tasks.mjs")
	for _, design := range []string{"session-bound", "shared", "extension"} {
		t.Run(design, func(t *testing.T) {
			t.Parallel()
			home, address := rig.NewHome(t), rig.FreeAddress(t)
			_, port, _ := net.SplitHostPort(address)
			home.Env = append(home.Env, "PORT="+port)
			rig.Serve(t, home.Program("node", script, design), address)
			s := &taskServer{T: t, origin: "http://" + address, home: home}
			s.startBridge()

			s.loseConnections()
			s.restartBridge("killed", func() { s.host.Kill() }, 2)
			s.restartBridge("closed", func() { s.host.Close() }, 3)
			s.cancel()
			s.forget()
		})
	}
}

func (s *taskServer) startBridge() {
	s.host = s.home.Connect(s.origin + "/mcp")
	if list := s.host.MustCall("tools/list", nil); strings.Contains(string(list.Result), `"taskSupport":"required"`) {
		s.Errorf("a host without tasks cannot call the tool in %s", list)
	}
}

func (s *taskServer) control(path string) (counts taskCounts) {
	response, err := http.Get(s.origin + path)
	rig.Check(s, err)
	defer response.Body.Close()
	rig.Check(s, json.NewDecoder(response.Body).Decode(&counts))
	return counts
}

func (s *taskServer) export(what string) rig.Pending {
	return s.host.Send("tools/call", rig.Tool("export", rig.Object{"what": what}))
}

// startExport returns once the bridge has the task's id, and has asked after it.
func (s *taskServer) startExport(what string) rig.Pending {
	s.Helper()
	before, call := s.control("/counts"), s.export(what)
	rig.Eventually(s, "a poll of the new task", func() bool {
		if len(call.Answer) > 0 {
			s.Fatalf("a task that still runs was answered with %s", call.Wait())
		}
		now := s.control("/counts")
		return now.Runs > before.Runs && now.Polls > before.Polls
	})
	return call
}

func (s *taskServer) expectRuns(want int) {
	s.Helper()
	if runs := s.control("/counts").Runs; runs != want {
		s.Fatalf("the tool has run %d times, want %d", runs, want)
	}
}

func (s *taskServer) loseConnections() {
	call := s.startExport("dropped")
	s.control("/drop")
	s.control("/finish")
	rig.Mentions(s, call.Wait().Text(), "export number 1")
	s.expectRuns(1)
}

func (s *taskServer) restartBridge(how string, stop func(), run int) {
	s.startExport(how)
	stop()
	s.control("/finish")
	s.startBridge()
	rig.Mentions(s, s.export(how).Wait().Text(), fmt.Sprint("export number ", run))
	s.expectRuns(run)
}

func (s *taskServer) cancel() {
	s.host.Notify("notifications/cancelled", rig.Object{"requestId": s.startExport("cancelled").ID, "reason": "AbortError: user-cancel"})
	rig.Eventually(s, "tasks/cancel", func() bool { return s.control("/counts").Cancels > 0 })
}

func (s *taskServer) forget() {
	call := s.startExport("forgotten")
	runs := s.control("/forget").Runs
	s.control("/drop")
	rig.Mentions(s, call.Wait().Text(), "outcome unknown")
	s.expectRuns(runs)
}
