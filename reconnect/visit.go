package reconnect

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/catalog"
	"github.com/mcp-tether/mcp-tether/internal/era"
	"github.com/mcp-tether/mcp-tether/internal/journal"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
)

// A Summary is what a visit has found.
type Summary struct {
	Name      string // the server's own, as it sent it
	Transport string
	Revision  string
	Tools     int
}

// Visit connects without a host, signs in if it must, and remembers the handshake and the lists
// for any host that starts while the server is away. It waits for a person as long as ctx allows.
func Visit(ctx context.Context, config Config) (Summary, error) {
	l := hostless(config)
	defer l.leave(ctx)
	end := l.send(ctx, &Call{})
	if end.err() != nil {
		return Summary{}, errors.New(end.problem.String())
	}
	s := end.session
	l.journal.Finished(&journal.Call{Method: jsonrpc.Initialize, Revision: s.revision, Attempts: 1}, journal.Answered) // so that status can name the server
	summary := Summary{Name: s.result.Get("serverInfo", "name").Text(), Transport: string(s.dialect), Revision: s.revision}
	for _, list := range catalog.Lists {
		if !s.result.Get("capabilities", list.Feature).IsSet() {
			continue
		}
		items, _, err := l.collect(ctx, list, false)
		if failure := (problemError{}); errors.As(err, &failure) && list == catalog.Tools {
			return summary, errors.New(failure.String())
		}
		if err == nil {
			l.shelf(nil).KeepList(list, items)
		}
		if list == catalog.Tools {
			summary.Tools = len(items)
		}
	}
	return summary, nil
}

// hostless returns a link for a person at a terminal. It opens no stream of notifications.
func hostless(config Config) *Link {
	l := New(config, absentHost{})
	l.forLogin = true
	l.listening.Do(func() {})
	l.greet(jsonrpc.NewRequest(jsonrpc.Initialize, fmt.Appendf(nil,
		`{"protocolVersion":%q,"capabilities":{},"clientInfo":{"name":"mcp-tether","version":"1"}}`, era.LatestLegacy)))
	return l
}

// leave closes a hostless link, and takes a moment for that even if ctx has ended.
func (l *Link) leave(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	l.Close(ctx)
}

// absentHost stands where no host is.
type absentHost struct{}

func (absentHost) Notify(*Message) {}

func (absentHost) Ask(_ context.Context, request *Message) <-chan *Message {
	answer := make(chan *Message, 1)
	if request.Method == jsonrpc.Ping {
		answer <- emptyResult()
	} else {
		answer <- jsonrpc.NewError(jsonrpc.CodeMethodNotFound, "Method not found", nil)
	}
	return answer
}
