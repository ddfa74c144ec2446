package mcptest

import (
	"cmp"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"
)

// A Request is one HTTP request to the server, and the means to answer it well or badly.
type Request struct {
	Message // empty for GET and DELETE
	HTTP    *http.Request
	Conn    net.Conn
	Tool    string // of a tools/call
	Session string

	server    *Server
	settings  Settings
	session   *session
	writer    http.ResponseWriter
	streaming bool
}

// Name returns the most exact name that selects the request.
func (r *Request) Name() string {
	switch {
	case r.HTTP.Method == http.MethodPost:
		return cmp.Or(r.Tool, r.Method, "response")
	case r.Header("Last-Event-ID") != "":
		return "RESUME"
	}
	return r.HTTP.Method
}

// Is reports whether the name selects the request.
func (r *Request) Is(name string) bool { return name == "*" || name == r.Method || name == r.Name() }

// Header returns a header of the request.
func (r *Request) Header(name string) string { return r.HTTP.Header.Get(name) }

// SetHeader sets a header of the response.
func (r *Request) SetHeader(name, value string) { r.writer.Header().Set(name, value) }

// Status sends a whole response, with headers as names and values. In the body, $ID is the request's id.
func (r *Request) Status(status int, body string, headers ...string) {
	if strings.HasPrefix(body, "{") {
		r.SetHeader("Content-Type", "application/json")
	}
	for i := 0; i < len(headers); i += 2 {
		r.SetHeader(headers[i], headers[i+1])
	}
	r.writer.WriteHeader(status)
	_, _ = io.WriteString(r.writer, strings.ReplaceAll(body, "$ID", cmp.Or(string(r.ID), "null"))) // the bridge may have hung up
}

// Stream writes raw text to the response, which it makes an event stream.
func (r *Request) Stream(text string) {
	if !r.streaming {
		r.streaming = true
		r.SetHeader("Content-Type", "text/event-stream")
	}
	_, _ = io.WriteString(r.writer, text) // the bridge may have hung up
	r.writer.(http.Flusher).Flush()
}

// Send sends a message on the stream that carries this request's answer.
func (r *Request) Send(message string) {
	if r.viaSessionStream() {
		r.acknowledge()
		r.session.outbox <- message
		return
	}
	r.Stream("data: " + message + "\n\n")
}

func (r *Request) viaSessionStream() bool {
	return r.settings.Dialect == OldSSE && r.HTTP.Method == http.MethodPost && r.session != nil
}

func (r *Request) acknowledge() {
	if !r.streaming {
		r.streaming = true
		r.Status(http.StatusAccepted, "", "Content-Length", "0", "Connection", "close") // the handler goes on
		r.writer.(http.Flusher).Flush()
	}
}

// Reply sends the request's response.
func (r *Request) Reply(response string) {
	if r.settings.JSON && !r.streaming && !r.viaSessionStream() {
		r.Status(http.StatusOK, response)
		return
	}
	r.Send(response)
}

// Answer replies with a result.
func (r *Request) Answer(result string) { r.Reply(Result(string(r.ID), result)) }

// Fail replies with an error.
func (r *Request) Fail(code int, message string) { r.Reply(Error(string(r.ID), code, message)) }

// Finish replies as the server would by itself.
func (r *Request) Finish() { r.Reply(r.Response()) }

// Progress reports progress under the request's token.
func (r *Request) Progress(value int) {
	r.Send(Notification("notifications/progress", fmt.Sprintf(`{"progressToken":%s,"progress":%d}`, r.Get("params", "_meta", "progressToken"), value)))
}

// Tagged returns a notification of the subscription that this request opened.
func (r *Request) Tagged(method, params string) string {
	return Notification(method, withMeta(params, fmt.Sprintf(`"%ssubscriptionId":%s`, Meta, r.ID)))
}

// Park sends only an event id, and keeps the answer for a GET that resumes from it.
func (r *Request) Park() {
	id, response := r.server.nextName("event"), r.Response()
	r.server.locked(func() { r.session.parked[id] = response })
	r.Stream("id: " + id + "\ndata:\n\n")
}

// Cut breaks the stream that would have carried the answer.
func (r *Request) Cut() {
	if r.viaSessionStream() {
		r.Send(cutStream)
		return
	}
	panic(http.ErrAbortHandler)
}

// Sleep waits, and reports false if the bridge hangs up first.
func (r *Request) Sleep(duration time.Duration) bool {
	hungUp := r.HTTP.Context().Done()
	if r.viaSessionStream() {
		r.acknowledge()
		hungUp = r.session.opener.Done()
	}
	select {
	case <-time.After(duration):
		return true
	case <-hungUp:
		return false
	}
}

// Hang says nothing more until the bridge hangs up.
func (r *Request) Hang() { <-r.HTTP.Context().Done() }

// IsOver reports whether the handler has returned or the bridge has hung up.
func (r *Request) IsOver() bool { return r.HTTP.Context().Err() != nil }

// Status is a step that answers before any handler runs. See Request.Status.
func Status(status int, body string, headers ...string) Step {
	return func(r *Request) { r.Status(status, body, headers...) }
}

// Stream is a step that sends the text as a whole event stream. In it, $ID is the request's id.
func Stream(text string) Step {
	return func(r *Request) { r.Stream(strings.ReplaceAll(text, "$ID", string(r.ID))) }
}

// Running is a step that takes the handler's place: the request passes the server's checks, and
// counts as an execution.
func Running(handler Step) Step {
	return func(r *Request) {
		if r.admit() {
			r.server.locked(func() { r.server.ran = append(r.server.ran, r) })
			handler(r)
		}
	}
}

// Answering is a step whose handler gives this result.
func Answering(result string) Step { return Running(func(r *Request) { r.Answer(result) }) }

// Slow is a step whose handler takes so long.
func Slow(duration time.Duration) Step {
	return Running(func(r *Request) {
		if r.Sleep(duration) {
			r.Finish()
		}
	})
}

// Serve is the step of a server without faults.
func Serve(r *Request) { Running(handle)(r) }

// Lose is a step whose handler runs, and whose answer is lost with its stream.
func Lose(r *Request) { Running((*Request).Cut)(r) }

// Hang is a step whose handler runs and never answers.
func Hang(r *Request) { Running((*Request).Hang)(r) }

// Drop is a step that breaks the request's connection or stream before any handler runs.
func Drop(*Request) { panic(http.ErrAbortHandler) }
