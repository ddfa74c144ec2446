package bridge

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"

	"github.com/mcp-tether/mcp-tether/internal/buffer"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
)

const largeLine = 4 << 20

// read takes the host's lines until the input ends.
func (b *bridge) read(in io.Reader) error {
	chunks, line := &buffer.Chunks{Reader: in}, &buffer.Buffer{Limit: b.config.MessageLimit()}
	defer line.Reset()
	refused := false // the line is too large, and has been answered
	for {
		runtime.Gosched() // the calls that have been read leave first
		b.out.awaitRoom()
		chunk, err := chunks.Next()
		b.lastRead = b.link.Now() // the first of its lines may be answered before the last is parsed
		if b.out.isClosed() {
			return nil
		}
		if errors.Is(err, io.EOF) {
			b.takeLine(line, refused)
			return nil
		} else if err != nil {
			return fmt.Errorf("reading from the host: %w", err)
		}
		for len(chunk) > 0 {
			part, rest, complete := bytes.Cut(chunk, []byte{'\n'})
			overflowed, before := line.Overflowed(), len(line.Bytes())
			if line.Append(part); before < largeLine && before+len(part) >= largeLine {
				debug.FreeOSMemory() // earlier ones, which the collector would leave until the heap has doubled
			}
			if chunk = rest; complete {
				b.takeLine(line, refused)
				refused = false
			} else if line.Overflowed() && !overflowed { // it may never end
				b.log.Warn().Msg(b.tooLarge())
				refused = b.refuseLarge(line.Bytes(), false)
			}
		}
	}
}

func (b *bridge) takeLine(line *buffer.Buffer, refused bool) {
	if line.Overflowed() {
		if !refused {
			b.refuseLarge(line.Bytes(), true)
		}
		line.Reset()
		return
	}
	if data := bytes.TrimSpace(bytes.TrimPrefix(line.Move(), []byte("\ufeff"))); len(data) > 0 {
		jsonrpc.Split(data, b.take)
	}
}

func (b *bridge) take(m *jsonrpc.Message, err error) {
	switch {
	case err != nil:
		code := jsonrpc.CodeInvalidRequest
		if errors.Is(err, jsonrpc.ErrSyntax) {
			code = jsonrpc.CodeParse
		}
		b.log.Warn().Msgf("a line from the host is %s", err)
		b.out.answer(m.ID, jsonrpc.NewError(code, "mcp-tether: the line is "+err.Error(), nil))
	case m.IsResponse():
		b.host.answered(m.ID, m)
	case m.IsRequest():
		b.start(m)
	case m.Method == jsonrpc.Cancelled:
		b.cancel(m)
	case m.Method == jsonrpc.Initialized:
		b.host.saidInitialized()
	default:
		b.queue(m)
	}
}

func (b *bridge) queue(notification *jsonrpc.Message) {
	if notification.Method == jsonrpc.CallTool { // it would pass the filter and the guards by
		b.log.Warn().Msg("a tools/call from the host was dropped: it has no id")
		return
	}
	if b.calls.admit(&b.unsent) != nil {
		return
	}
	select {
	case b.notifications <- notification:
	default:
		b.unsent.Done()
		b.log.Warn().Msg("a notification from the host was dropped: too many are waiting for the server")
	}
}

func (b *bridge) tooLarge() string {
	return fmt.Sprintf("a message from the host is too large, and was not sent: over the limit of %d bytes (--max-message-size)", b.config.MessageLimit())
}

// refuseLarge fails the one call that a line over the limit belongs to. Until the line has ended,
// it does so only if the id is known.
func (b *bridge) refuseLarge(ends []byte, complete bool) (done bool) {
	id, isResponse := jsonrpc.Salvage(ends, complete)
	if id == nil && !complete {
		return false
	}
	failure := jsonrpc.NewError(jsonrpc.CodeInvalidRequest, "mcp-tether: "+b.tooLarge(), nil)
	if isResponse {
		b.host.answered(id, failure)
	} else {
		b.out.answer(id, failure)
	}
	return true
}
