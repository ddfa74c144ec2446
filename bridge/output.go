package bridge

import (
	"bufio"
	"bytes"
	"io"
	"runtime"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
)

const (
	outputBufferSize = 64 << 10
	// With this many messages waiting for the host to read, the bridge stops reading too.
	maxWaitingWriters = 1024
)

// output is the one writer of the host's stream. A host that does not read blocks its callers,
// and through them the server.
type output struct {
	broken  func()
	waiting atomic.Int64
	closed  atomic.Bool

	mu      sync.Mutex
	writer  *bufio.Writer
	written sync.Cond
}

func newOutput(out io.Writer, broken func()) *output {
	o := &output{writer: bufio.NewWriterSize(out, outputBufferSize), broken: broken}
	o.written.L = &o.mu
	return o
}

// close drops all later messages: the stream is its owner's again.
func (o *output) close()         { o.closed.Store(true) }
func (o *output) isClosed() bool { return o.closed.Load() }

// answer writes a response under the host's own id, or under null.
func (o *output) answer(id jsonrpc.Value, response *jsonrpc.Message) (written bool) {
	if id == nil {
		id = jsonrpc.Value("null")
	}
	return o.write(response.Raw.Pieces(response.SettingID(id))...)
}

// write sends the pieces of one message as one line.
func (o *output) write(pieces ...[]byte) (written bool) {
	if o.isClosed() {
		return false
	}
	o.waiting.Add(1)
	o.mu.Lock()
	for _, piece := range pieces {
		writeLine(o.writer, piece)
	}
	_ = o.writer.WriteByte('\n') // errors stick, so Flush speaks for all
	o.mu.Unlock()

	runtime.Gosched() // answers that are ready as well share the system call
	o.mu.Lock()
	defer o.mu.Unlock()
	if written = o.writer.Flush() == nil; !written {
		o.broken()
	}
	o.waiting.Add(-1)
	o.written.Signal()
	return written
}

func (o *output) awaitRoom() {
	if o.waiting.Load() <= maxWaitingWriters {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.waiting.Load() > maxWaitingWriters {
		o.written.Wait()
	}
}

// writeLine writes valid JSON without anything that a host might take for the end of a line.
// In valid JSON, CR and LF can only be space between tokens, and U+2028 and U+2029 only text in a string.
func writeLine(w *bufio.Writer, json []byte) {
	if !utf8.Valid(json) { // hosts decode the whole stream, and some give up on it
		json = bytes.ToValidUTF8(json, []byte("\ufffd"))
	}
	for line := range bytes.SplitSeq(json, []byte{'\n'}) {
		for part := range bytes.SplitSeq(line, []byte{'\r'}) {
			writeEscapingSeparators(w, part)
		}
	}
}

func writeEscapingSeparators(w *bufio.Writer, json []byte) {
	written := 0
	for i := 0; ; i += 3 { // in valid UTF-8, 0xe2 starts three bytes
		skipped := bytes.IndexByte(json[i:], 0xe2)
		if skipped < 0 {
			_, _ = w.Write(json[written:])
			return
		}
		if i += skipped; json[i+1] == 0x80 && json[i+2]|1 == 0xa9 {
			_, _ = w.Write(json[written:i])
			_, _ = w.WriteString([...]string{`\u2028`, `\u2029`}[json[i+2]&1])
			written = i + 3
		}
	}
}
