//go:build linux

package bench

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

// BenchmarkFeatures times what no other bridge does.
func BenchmarkFeatures(b *testing.B) {
	for _, w := range []workload{
		{"late-result/small", link{}, lateResult(100)},
		{"late-result/16MiB", link{}, lateResult(16 * mib)},
		{"guard/small", link{}, guardedRepeat(100)},
		{"guard/4MiB", link{}, guardedRepeat(4 * mib)},
		{"guard/40MiB", link{}, guardedRepeat(40 * mib)},
		{"task/small", link{dialect: modern, tasks: true}, finishedTask(100)},
		{"task/16MiB", link{dialect: modern, tasks: true}, finishedTask(16 * mib)},
		{"read-back/small", link{}, readBack(100)},
		{"read-back/16MiB", link{}, readBack(16 * mib)},
		{"lost-session/write", link{}, writeAfterALostSession},
	} {
		b.Run(w.name, func(b *testing.B) { w.measure(b, tether) })
	}
}

// lateResult reports the time from the end of the server's work to the repeat's answer.
func lateResult(size int) func(*session) func() time.Duration {
	return func(s *session) func() time.Duration {
		members, arrived, finish := prose(size), make(chan struct{}), make(chan struct{})
		s.server.call = func(e *exchange) {
			arrived <- struct{}{}
			<-finish
			e.result(members)
		}
		return func() time.Duration {
			first := s.sendKey("write", 1)
			<-arrived
			s.Notify("notifications/cancelled", rig.Object{"requestId": first.ID, "reason": "Request timed out"})
			repeat := s.sendKey("write", 1)
			finish <- struct{}{}
			return s.took(repeat, size/2)
		}
	}
}

func manyObjects(s *session, size int) json.RawMessage {
	return s.params(`"name":"write","arguments":{"key":1,"rows":[` + fill(`{"b":1,"a":"x"},`, size) + `null]}`)
}

func loseWrites(e *exchange) { e.w.WriteHeader(http.StatusBadGateway) }

func (s *session) says(call rig.Pending, words string) time.Duration {
	answer, _ := await(call)
	if !strings.Contains(string(answer.Result), words) {
		s.tb.Errorf("got %.300q, want %q", answer, words)
	}
	return answer.Arrived.Sub(call.Sent)
}

// guardedRepeat reports the time to hold the repeat of a write of many small objects.
func guardedRepeat(size int) func(*session) func() time.Duration {
	return func(s *session) func() time.Duration {
		params := manyObjects(s, size)
		s.server.call = loseWrites
		return func() time.Duration {
			s.says(s.Send("tools/call", params), "outcome unknown")
			return s.says(s.Send("tools/call", params), "not run")
		}
	}
}

func finishedTask(size int) func(*session) func() time.Duration {
	return func(s *session) func() time.Duration {
		const task = `"taskId":"t","status":"completed"`
		members := task + `,"result":{` + prose(size) + `}`
		s.server.call = func(e *exchange) {
			e.modern = false // which would add a second resultType
			e.result(task + `,"resultType":"task"`)
		}
		s.server.poll = func(e *exchange) { e.result(members) }
		return func() time.Duration { return s.took(s.sendKey("write", 1), size/2) }
	}
}

func readBack(size int) func(*session) func() time.Duration {
	return func(s *session) func() time.Duration {
		members, key := prose(size), 0
		s.flags = []string{"--read-back", "write=read:key"}
		s.server.call = func(e *exchange) {
			if e.Params.Name == "write" {
				loseWrites(e)
			} else {
				e.result(members)
			}
		}
		return func() time.Duration {
			key++
			return s.says(s.sendKey("write", key), "All work")
		}
	}
}

func writeAfterALostSession(s *session) func() time.Duration {
	return func() time.Duration {
		s.server.sessions.Clear()
		return s.roundTrip("write", 1)
	}
}

func TestLargeCallOfSmallObjectsIsGuardedInLittleMemory(t *testing.T) {
	const size, limitMiB = 40 * mib, 160
	s := prepare(t, link{})
	repeat := guardedRepeat(size)(s)
	s.listen()
	s.connect(tether)
	repeat()
	if peak := usageOf(t, s.Process).peakMiB; peak > limitMiB {
		t.Errorf("the peak is %.0f MiB", peak)
	}
}
