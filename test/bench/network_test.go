//go:build linux && endurance

package bench

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

// foundWithin is the 20 s that the docs promise, and some slack for a busy machine.
const foundWithin = 23 * time.Second

// A network is two new namespaces joined by one cable, with no route to anywhere else.
type network struct {
	*session
	near, far string // the bridge's namespace and the server's
}

var lastNetwork atomic.Int64

func newNetwork(t *testing.T, over link) *network {
	name := fmt.Sprintf("tether-%d-%d", os.Getpid(), lastNetwork.Add(1))
	n := &network{session: prepare(t, over), near: name + "-near", far: name + "-far"}
	for _, namespace := range []string{n.near, n.far} {
		n.ip("netns add " + namespace)
		t.Cleanup(func() { n.ip("netns delete " + namespace) })
	}
	n.ip("-n " + n.near + " link add cable type veth peer name cable netns " + n.far)
	for namespace, address := range map[string]string{n.near: "192.0.2.1", n.far: farServerIP} {
		n.ip("-n " + namespace + " address add " + address + "/30 dev cable")
		n.ip("-n " + namespace + " link set cable up")
	}
	n.server.Address = farServerIP + ":443"
	return n
}

func (n *network) ip(words string, args ...string) {
	n.tb.Helper()
	if output, err := exec.Command("ip", append(strings.Fields(words), args...)...).CombinedOutput(); err != nil {
		n.tb.Fatalf("ip %s: %v\n%s", words, err, output)
	}
}

// open starts the server in one namespace and the bridge in the other.
func (n *network) open() {
	far, err := os.Open("/run/netns/" + n.far)
	rig.Check(n.tb, err)
	defer far.Close()
	runtime.LockOSThread() // on a failure it stays locked, and so ends with the test
	own, err := os.Open("/proc/thread-self/ns/net")
	rig.Check(n.tb, err)
	defer own.Close()
	rig.Check(n.tb, unix.Setns(int(far.Fd()), unix.CLONE_NEWNET))
	n.listen()
	rig.Check(n.tb, unix.Setns(int(own.Fd()), unix.CLONE_NEWNET))
	runtime.UnlockOSThread()

	n.connect(func(home *rig.Home, _ link, args ...string) *exec.Cmd {
		return home.Program("ip", append([]string{"netns", "exec", n.near, rig.Binary(n.tb)}, args...)...)
	})
}

// Rules for filter, in the language of nftables.
const (
	healthy     = "accept"
	lossy       = "numgen random mod 100 < 10 drop"
	partitioned = "drop"
)

// filter applies a rule to the packets that arrive at either end, so that no sender learns of a drop.
func (n *network) filter(rule string) {
	for _, namespace := range []string{n.near, n.far} {
		n.ip("netns exec "+namespace+" nft", "flush ruleset; table inet faults { chain input { type filter hook input priority 0; "+rule+"; }; }")
	}
}

func eachNetwork(t *testing.T, scenario func(*testing.T, *network)) {
	t.Parallel()
	for name, over := range map[string]link{
		"HTTP1":    {dialect: sseAnswers, tls: true},
		"HTTP2":    {dialect: sseAnswers, tls: true, http2: true},
		"HTTP+SSE": {dialect: oldSSE, tls: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			scenario(t, newNetwork(t, over))
		})
	}
}

// expectFound waits for the verdict on a write that a partition caught.
func expectFound(t *testing.T, write rig.Pending, cut time.Time) {
	answer := write.Wait()
	rig.Mentions(t, answer.Text(), "outcome unknown")
	took := answer.Arrived.Sub(cut)
	t.Logf("found after %v: %s", took, answer.Text())
	if took > foundWithin {
		t.Errorf("the dead connection was found after %v, want %v", took, foundWithin)
	}
}

func TestNetworkPartitionWhileToolsRun(t *testing.T) {
	eachNetwork(t, func(t *testing.T, n *network) {
		var runs [3]atomic.Int32
		n.server.call = func(e *exchange) {
			if key := e.Params.Arguments.Key; runs[key].Add(1) == 1 && key < 2 {
				e.notify("started")
				<-t.Context().Done()
				return
			}
			e.echoKey()
		}
		n.open()
		read, write := n.sendKey("read", 0), n.sendKey("write", 1)
		rig.Receive(t, "one tool to start", n.Unasked)
		rig.Receive(t, "the other tool to start", n.Unasked)
		n.filter(partitioned)
		expectFound(t, write, time.Now())
		n.filter(healthy)
		n.succeeded(read, 0)
		n.roundTrip("write", 2)
		if runs[1].Load() != 1 {
			t.Errorf("the lost write ran %d times", runs[1].Load())
		}
	})
}

// TCP keep-alive is silent while sent data awaits its acknowledgement, so this case is another.
func TestNetworkPartitionBeforeACall(t *testing.T) {
	eachNetwork(t, func(t *testing.T, n *network) {
		n.open()
		n.roundTrip("write", 1)
		n.filter(partitioned)
		expectFound(t, n.sendKey("write", 2), time.Now())
		n.filter(healthy)
		n.roundTrip("write", 3)
	})
}

func TestNetworkLosesPackets(t *testing.T) {
	eachNetwork(t, func(_ *testing.T, n *network) {
		l := newLedger(n.session, 600)
		n.open()
		n.filter(lossy)
		together(16, l.work)
		l.audit()
	})
}
