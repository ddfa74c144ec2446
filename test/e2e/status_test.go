package e2e

import (
	"testing"

	"github.com/mcp-tether/mcp-tether/internal/cli/status"
	"github.com/mcp-tether/mcp-tether/internal/testing/oauthtest"
	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

// runStatus returns the report on the only server.
func runStatus(t *testing.T, home *rig.Home, args ...string) status.Server {
	t.Helper()
	var r status.Report
	if runJSON(t, home, &r, append([]string{"status"}, args...)...); len(r.Servers) != 1 {
		t.Fatalf("status shows %+v", r)
	}
	return r.Servers[0]
}

func sendHeldWrite(t *testing.T, host *rig.Host, server *sdkServer, key string) rig.Pending {
	t.Helper()
	pending := host.Send("tools/call", rig.Tool("write", rig.Object{"key": key, "hold": true}))
	rig.Receive(t, "the write to begin", server.held)
	return pending
}

func TestStatusWithNothingOnRecord(t *testing.T) {
	t.Parallel()
	outcome := rig.NewHome(t).Run("status")
	if rig.Mentions(t, outcome.Stdout, "Nothing is on record"); outcome.Code != 0 {
		t.Errorf("got %+v", outcome)
	}
}

func TestStatusTellsAWriteInFlightFromOneAtAKill(t *testing.T) {
	t.Parallel()
	server, home := serveSDK(t, sdkStateful), rig.NewHome(t)
	host := home.Connect(server.URL(), "--idempotency-key", "write=key")
	host.MustCall("tools/call", rig.Tool("write", rig.Object{"key": "order-6"}))
	sendHeldWrite(t, host, server, "order-7")
	s := runStatus(t, home)
	if expectFinding(t, s.Findings, "note Writes in-flight", "1 in flight"); s.Running != 1 || s.Origin != server.Origin() {
		t.Errorf("while it runs: %+v", s)
	}

	host.Kill()
	s = runStatus(t, home)
	if len(s.Unknown) != 1 || !s.Unknown[0].Killed || s.Running != 0 {
		t.Errorf("after the kill: %+v", s)
	}
	outcome := home.Run("status")
	if rig.Mentions(t, outcome.Stdout, "1 write with unknown outcome", "order-7 (bridge killed)"); outcome.Code != 1 || outcome.Stderr != "" {
		t.Errorf("got %+v", outcome)
	}
	expectFinding(t, runStatus(t, home, "--dismiss").Findings, "ok Writes", "Dismissed 1 write")
	expectFinding(t, runStatus(t, home).Findings, "ok Writes", "None")
}

func TestStatusShowsALostWriteUnderItsServer(t *testing.T) {
	t.Parallel()
	server, other, home := serveSDK(t, sdkStateful), serveSDK(t, sdkModern), rig.NewHome(t)
	bystander, host := home.Connect(other.URL()), home.Connect(server.URL())
	expectRelay(t, bystander)
	bystander.Close()
	pending := sendHeldWrite(t, host, server, "payload")
	server.restart()
	rig.Mentions(t, pending.Wait().Text(), "outcome unknown")
	expectRelay(t, host)
	host.Close()

	s := runStatus(t, home, server.URL())
	expectFinding(t, s.Findings, "warn Writes unknown-outcome", "before you repeat it")
	expectFinding(t, s.Findings[:len(s.Findings)-1], "note Disconnects restarts", "once", "Too few")
	if len(s.Unknown) != 1 || s.Unknown[0].Tool != "write" || s.Unknown[0].Hash == "" || s.Unknown[0].Killed {
		t.Errorf("got %+v", s.Unknown)
	}
	expectFinding(t, runStatus(t, home, other.URL()).Findings, "ok Writes")
}

func TestStatusNamesTheServerOfASignIn(t *testing.T) {
	t.Parallel()
	site, home := new(rig.Site).Serve(t, oauthtest.New().Guard(statefulHandler(t))), rig.NewHome(t)
	loginAtTerminal(t, home, site.URL())
	s := runStatus(t, home)
	expectFinding(t, s.Findings, "ok Sign-in", "Signed in", "until", "renewed automatically")
	if s.Origin != site.Origin() || len(s.SignIns) != 1 || s.SignIns[0].Expiry.IsZero() {
		t.Errorf("got %+v", s)
	}
}
