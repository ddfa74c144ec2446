//go:build linux

package bench

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

const modernRevision = "2026-07-28"

// A link is everything between a host and a tool that a run may vary.
type link struct {
	dialect    dialect
	modernHost bool
	tls, http2 bool
	oauth      bool
	tasks      bool // the extension of 2026-07-28
}

// A bridge makes the command that relays over a link, given the arguments that all bridges share.
type bridge func(home *rig.Home, over link, args ...string) *exec.Cmd

func tether(home *rig.Home, _ link, args ...string) *exec.Cmd { return home.Command(args...) }

// A session is a host, a bridge and a server.
type session struct {
	*rig.Host
	server *server
	flags  []string

	tb   testing.TB
	home *rig.Home
}

// prepare sets up all but the listener and the bridge, so that the server's tools can be scripted.
func prepare(tb testing.TB, over link) *session {
	s := &session{tb: tb, home: rig.NewHome(tb), server: &server{link: over}}
	if over.tls {
		certificate := s.home.Certificate("server", "127.0.0.1", farServerIP)
		s.server.TLS, s.server.HTTP2 = certificate.Config(), over.http2
		s.home.Env = append(s.home.Env, "NODE_EXTRA_CA_CERTS="+certificate.File)
	}
	return s
}

// farServerIP is the server's address when it has a network namespace of its own.
const farServerIP = "192.0.2.2"

func (s *session) listen() { s.server.Serve(s.tb, s.server) }

// connect starts a bridge and does what hosts do first: the handshake, and the tool list.
func (s *session) connect(through bridge) {
	args := append([]string{s.server.URL()}, s.flags...)
	if s.server.oauth {
		args = append(args, "--client-credentials", "--token-endpoint", s.server.Origin()+"/token",
			"--static-oauth-client-info", `{"client_id":"bench","client_secret":"secret"}`)
	}
	s.Host = rig.StartHost(s.tb, through(s.home, s.server.link, args...))
	if s.server.modernHost {
		s.MustCall("server/discover", s.params(""))
	} else {
		s.Initialize()
	}
	s.MustCall("tools/list", s.params(""))
}

// params makes an object of members, with what the host's era adds to them.
func (s *session) params(members string) json.RawMessage {
	if s.server.modernHost {
		members = strings.TrimPrefix(members+`,"_meta":{"io.modelcontextprotocol/protocolVersion":"`+modernRevision+
			`","io.modelcontextprotocol/clientCapabilities":{},"io.modelcontextprotocol/clientInfo":{"name":"bench","version":"1"}}`, ",")
	}
	return json.RawMessage("{" + members + "}")
}

func (s *session) sendKey(tool string, key int) rig.Pending {
	return s.Send("tools/call", s.params(fmt.Sprintf(`"name":%q,"arguments":{"key":%d}`, tool, key)))
}

// succeeded waits for an answer that holds the key, and returns how long it took.
// Unlike Pending.Wait, it may be called from any goroutine.
func (s *session) succeeded(call rig.Pending, key int) time.Duration {
	answer, ok := await(call)
	if !ok || !holdsKey(answer, key) {
		s.tb.Errorf("the call with key %d got %q", key, answer)
	}
	return answer.Arrived.Sub(call.Sent)
}

func (s *session) roundTrip(tool string, key int) time.Duration {
	return s.succeeded(s.sendKey(tool, key), key)
}

func await(call rig.Pending) (rig.Message, bool) {
	select {
	case answer := <-call.Answer:
		return answer, true
	case <-time.After(rig.Patience):
		return rig.Message{}, false
	}
}

func holdsKey(answer rig.Message, key int) bool {
	return strings.Contains(string(answer.Result), `"text":"`+strconv.Itoa(key)+`"`)
}

// together runs n copies of work at once.
func together(n int, work func(i int)) {
	var workers sync.WaitGroup
	for i := range n {
		workers.Go(func() { work(i) })
	}
	workers.Wait()
}
