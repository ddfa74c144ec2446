//go:build linux

package bench

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

// A workload is one thing to measure. script sets up the server's tools and returns the operation,
// which reports the time that the host waited.
type workload struct {
	name   string
	link   link
	script func(*session) (operation func() time.Duration)
}

// Workloads that differ in size alone are a factor of ten apart.
func workloads() []workload {
	var (
		plain      = link{}
		events     = link{dialect: sseAnswers}
		http1      = link{tls: true}
		http2      = link{tls: true, http2: true}
		oldEvents  = link{dialect: oldSSE}
		bothModern = link{dialect: modern, modernHost: true}
		translated = link{dialect: modern}
	)
	const tenth = 16 * mib / 10
	return []workload{
		{"call/JSON", plain, smallCall},
		{"call/SSE", events, smallCall},
		{"call/TLS-HTTP1", http1, smallCall},
		{"call/TLS-HTTP2", http2, smallCall},
		{"call/HTTP+SSE", oldEvents, smallCall},
		{"call/modern", bothModern, smallCall},
		{"call/translated", translated, smallCall},
		{"call/OAuth", link{oauth: true}, smallCall},
		{"call/beside-16MiB-results", plain, smallCallBeside(16 * mib)},
		{"call/beside-16MiB-results-HTTP2", http2, smallCallBeside(16 * mib)},

		{"result/1.6MiB", plain, result(prose, tenth)},
		{"result/16MiB", plain, result(prose, 16*mib)},
		{"result/160MiB", plain, result(prose, 160*mib)},
		{"result/SSE-1.6MiB", events, result(prose, tenth)},
		{"result/SSE-16MiB", events, result(prose, 16*mib)},
		{"result/SSE-160MiB", events, result(prose, 160*mib)},
		{"result/TLS-HTTP1-16MiB", http1, result(prose, 16*mib)},
		{"result/TLS-HTTP2-16MiB", http2, result(prose, 16*mib)},
		{"result/HTTP+SSE-16MiB", oldEvents, result(prose, 16*mib)},
		{"result/modern-16MiB", bothModern, result(prose, 16*mib)},
		{"result/translated-16MiB", translated, result(prose, 16*mib)},
		{"result/escapes-1.6MiB", plain, result(escapes, tenth)},
		{"result/escapes-16MiB", plain, result(escapes, 16*mib)},
		{"result/deep-1.6MiB", plain, result(deepJSON, tenth)},
		{"result/deep-16MiB", plain, result(deepJSON, 16*mib)},

		{"request/1.6MiB", plain, request(tenth)},
		{"request/16MiB", plain, request(16 * mib)},
		{"request/modern-16MiB", bothModern, request(16 * mib)},
		{"request/translated-16MiB", translated, request(16 * mib)},

		{"tools/500", plain, toolList(500)},
		{"tools/5000", plain, toolList(5000)},
		{"tools/modern-5000", bothModern, toolList(5000)},
		{"tools/translated-5000", translated, toolList(5000)},

		{"in-flight/100", plain, inFlight(100)},
		{"in-flight/1000", plain, inFlight(1000)},
		{"in-flight/HTTP2-100", http2, inFlight(100)},
		{"in-flight/HTTP2-1000", http2, inFlight(1000)},

		{"notifications/1000-a-second", events, notifications(1000)},
		{"notifications/10000-a-second", events, notifications(10000)},
	}
}

func smallCall(s *session) func() time.Duration {
	return func() time.Duration { return s.roundTrip("write", 1) }
}

func fill(unit string, size int) string { return strings.Repeat(unit, size/len(unit)) }

func prose(size int) string { return textContent(fill("All work and no play. ", size)) }

// escapes is source code in a string, with text beyond ASCII and a line separator to escape.
func escapes(size int) string {
	return textContent(fill(`\t\"C:\\d\u00e9j\u00e0\" – “日本”`+"\u2028"+`\ud83d\ude42\n`, size))
}

// deepJSON is many small values, nested a thousand deep.
func deepJSON(size int) string {
	tower := strings.Repeat(`{"a":[1.5,`, 500) + "null" + strings.Repeat("]}", 500)
	return `"content":[],"structuredContent":{"towers":[` + fill(tower+",", size) + `null]}`
}

// took waits for an answer of at least a size.
func (s *session) took(call rig.Pending, size int) time.Duration {
	answer, _ := await(call)
	if len(answer.Result) < size {
		s.tb.Errorf("got %q, want a result of %d bytes", answer, size)
	}
	return answer.Arrived.Sub(call.Sent)
}

func result(shape func(size int) string, size int) func(*session) func() time.Duration {
	return func(s *session) func() time.Duration {
		members := shape(size)
		s.server.call = func(e *exchange) { e.result(members) }
		// A bridge that re-encodes may shorten the escapes.
		return func() time.Duration { return s.took(s.sendKey("read", 1), size/2) }
	}
}

// smallCallBeside reports the slowest of the small calls made while one large result passes.
func smallCallBeside(size int) func(*session) func() time.Duration {
	return func(s *session) func() time.Duration {
		large := prose(size)
		s.server.call = func(e *exchange) {
			if e.Params.Name == "read" {
				e.result(large)
			} else {
				e.echoKey()
			}
		}
		return func() (slowest time.Duration) {
			call := s.sendKey("read", 1)
			for len(call.Answer) == 0 && time.Since(call.Sent) < rig.Patience {
				slowest = max(slowest, s.roundTrip("write", 2))
				time.Sleep(time.Millisecond)
			}
			s.took(call, size/2)
			return slowest
		}
	}
}

func request(size int) func(*session) func() time.Duration {
	return func(s *session) func() time.Duration {
		params := s.params(`"name":"write","arguments":{"key":1,` + prose(size) + `}`)
		return func() time.Duration { return s.succeeded(s.Send("tools/call", params), 1) }
	}
}

func manyTools(count int) string {
	tools := []string{twoTools}
	for i := range count - 2 {
		tools = append(tools, fmt.Sprintf(`{"name":"tool-%d","description":%q,"annotations":{"readOnlyHint":%t},`+
			`"inputSchema":{"type":"object","properties":{"query":{"type":"string"},"limit":{"type":"integer"}},"required":["query"]}}`,
			i, fill("What the tool does. ", 300), i%2 == 0))
	}
	return `"tools":[` + strings.Join(tools, ",") + `]`
}

func toolList(count int) func(*session) func() time.Duration {
	return func(s *session) func() time.Duration {
		members := manyTools(count)
		s.server.list = func(e *exchange) { e.result(members) }
		return func() time.Duration { return s.took(s.Send("tools/list", s.params("")), len(members)) }
	}
}

// inFlight has the server answer no call until all have arrived.
func inFlight(count int) func(*session) func() time.Duration {
	return func(s *session) func() time.Duration {
		var rounds sync.Map // of *sync.WaitGroup, by key
		s.server.call = func(e *exchange) {
			round, _ := rounds.Load(e.Params.Arguments.Key)
			round.(*sync.WaitGroup).Done()
			round.(*sync.WaitGroup).Wait()
			e.echoKey()
		}
		key := 0
		return func() time.Duration {
			key++
			round := new(sync.WaitGroup)
			round.Add(count)
			rounds.Store(key, round)
			began := time.Now()
			together(count, func(int) { s.roundTrip("write", key) })
			return time.Since(began)
		}
	}
}

// notifications sends for a second at a steady rate, and reports the longest delay of any one.
func notifications(perSecond int) func(*session) func() time.Duration {
	return func(s *session) func() time.Duration {
		origin := time.Now()
		s.server.call = func(e *exchange) {
			began := time.Now()
			for i := range perSecond {
				time.Sleep(time.Until(began.Add(time.Second * time.Duration(i) / time.Duration(perSecond))))
				e.notify(strconv.FormatInt(int64(time.Since(origin)), 10))
			}
			e.echoKey()
		}
		return func() (longest time.Duration) {
			call := s.sendKey("read", 1)
			for range perSecond {
				notification := rig.Receive(s.tb, "a notification", s.Unasked)
				var params struct {
					Sent time.Duration `json:"data,string"`
				}
				rig.Check(s.tb, json.Unmarshal(notification.Params, &params))
				longest = max(longest, notification.Arrived.Sub(origin)-params.Sent)
			}
			s.succeeded(call, 1)
			return longest
		}
	}
}
