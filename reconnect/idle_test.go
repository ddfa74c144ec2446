package reconnect_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/testing/mcptest"
)

const dialTime = 100 * time.Millisecond

func connectFromAfar(w *world, keepUsed, keepUnused time.Duration) *mcptest.Host {
	w.Server.KeepUsed, w.Server.KeepUnused, w.Server.NoStream = keepUsed, keepUnused, true
	w.Server.Network.SlowDials(dialTime)
	return w.Connect()
}

func TestWriteNeverCrossesTheServersClose(t *testing.T) {
	limits := map[string][2]time.Duration{}
	for _, used := range []time.Duration{time.Second, 2 * time.Second, 3 * time.Second, 5 * time.Second} {
		for _, unused := range []time.Duration{500 * time.Millisecond, 2 * time.Second, 3 * time.Second, 0} {
			limits[fmt.Sprint(used, " and ", unused)] = [2]time.Duration{used, unused}
		}
	}
	mcptest.Cases(t, limits, func(w *world, limit [2]time.Duration) {
		h := connectFromAfar(w, limit[0], limit[1])
		for pause := time.Duration(0); pause < 7*time.Second; pause += 45 * time.Millisecond {
			w.OK(h.Tool("write"))
			time.Sleep(pause)
		}
	}, mcptest.Plain)
}

func TestWriteAfterAPauseFindsAConnectionReady(t *testing.T) {
	mcptest.Cases(t, map[string]time.Duration{"2 s": 2 * time.Second, "5 s": 5 * time.Second, "75 s": 75 * time.Second}, func(w *world, kept time.Duration) {
		h := connectFromAfar(w, kept, time.Minute)
		for _, seconds := range []int{6, 1, 2, 3, 4, 5, 13, 100} {
			w.Sleep(time.Duration(seconds) * time.Second)
			w.Equal(fmt.Sprint("the wait after ", seconds, " s"), w.OK(h.Tool("write")).Took, time.Duration(0))
		}
	}, mcptest.Plain)
}

func TestOneSpareIsKeptForTwoMinutes(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		w.Config.PingInterval = 30 * time.Second // which is no call
		connectFromAfar(w, 0, 0)
		w.Sleep(10 * time.Second)
		for range 100 {
			w.Sleep(173 * time.Millisecond)
			w.Equal("more than a spare and its successor", w.Server.Network.Open() > 2, false)
		}
		w.Sleep(2 * time.Minute)
		dials := len(w.Server.Network.Dials())
		w.Equal("over 50 dials", dials > 50, false)
		w.Sleep(5 * time.Minute)
		w.Equal("later dials, one for each ping", len(w.Server.Network.Dials())-dials, 10)
	})
}

func TestNoSpareIsKeptWhereItCouldHoldAWorker(t *testing.T) {
	mcptest.Cases(t, map[string]func(*world){
		"--no-listen": func(w *world) { w.Config.NoListen = true },
		"Connection: close": func(w *world) {
			w.Server.Always("*", func(r *request) { r.SetHeader("Connection", "close"); mcptest.Serve(r) })
		},
	}, func(w *world, setUp func(*world)) {
		setUp(w)
		connectFromAfar(w, 0, 0)
		dials := len(w.Server.Network.Dials())
		w.Sleep(time.Minute)
		w.Equal("dials", len(w.Server.Network.Dials()), dials)
	}, mcptest.Plain)
}

func TestLinkThatHasBeenDeadForFourSecondsCostsNoWrite(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		h := connectFromAfar(w, 0, 0)
		for pause := time.Duration(0); pause < 8*time.Second; pause += 300 * time.Millisecond {
			w.Sleep(pause)
			w.Server.Network.Silence()
			w.Sleep(4 * time.Second)
			w.OK(h.Tool("write"))
		}
	})
}
