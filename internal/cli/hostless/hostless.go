// Package hostless connects to a server for a person at a terminal, where there is no host.
package hostless

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/catalog"
	"github.com/mcp-tether/mcp-tether/internal/era"
	"github.com/mcp-tether/mcp-tether/internal/journal"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/internal/session"
	"github.com/mcp-tether/mcp-tether/reconnect"
)

// Open returns a link that opens no stream of notifications. The caller ends with Close.
func Open(config reconnect.Config) *reconnect.Link {
	config.NoListen, config.PingInterval = true, 0
	link := reconnect.New(config, absentHost{})
	link.Greet(jsonrpc.NewRequest(jsonrpc.Initialize, fmt.Appendf(nil,
		`{"protocolVersion":%q,"capabilities":{},"clientInfo":{"name":"mcp-tether","version":"1"}}`, era.LatestLegacy)))
	return link
}

// Close ends the link's session, and takes a moment for that even if ctx has ended.
func Close(ctx context.Context, link *reconnect.Link) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	link.Close(ctx)
}

// A Summary is what Prefetch has found.
type Summary struct {
	Name     string // the server's own, as it sent it
	Revision string
	Tools    int
}

// Prefetch connects, signs in if it must, and remembers the handshake and the lists for any host that
// starts while the server is away. It waits for a person as long as ctx allows.
func Prefetch(ctx context.Context, config reconnect.Config) (Summary, error) {
	link := Open(config)
	defer Close(ctx, link)
	connected := link.Connect(ctx, reconnect.ForTerminal)
	if connected.Session == nil {
		return Summary{}, errors.New(connected.Problem.String())
	}
	terms, memory := connected.Session.Terms(), link.Memory.Entry(nil)
	memory.KeepHandshake(terms.Result)
	link.Journal.Finished(&journal.Call{Method: jsonrpc.Initialize, Revision: terms.Revision, Attempts: 1}, journal.Answered) // so that status can name the server
	summary := Summary{Name: terms.Result.Get("serverInfo", "name").Text(), Revision: terms.Revision}
	for _, list := range catalog.Lists {
		if !terms.Offers(list.Feature).IsSet() {
			continue
		}
		items, _, err := link.Collect(ctx, list, reconnect.ForTerminal)
		if failure, failed := errors.AsType[reconnect.ProblemError](err); failed && list == catalog.Tools {
			return summary, errors.New(failure.String())
		}
		if err == nil {
			memory.KeepList(list, items)
		}
		if list == catalog.Tools {
			summary.Tools = len(items)
		}
	}
	return summary, nil
}

type absentHost struct{}

func (absentHost) Notify(*jsonrpc.Message)  {}
func (absentHost) MayHaveMissed()           {}
func (absentHost) Connected(*session.Terms) {}

func (absentHost) Ask(_ context.Context, request *jsonrpc.Message) <-chan *jsonrpc.Message {
	answer := make(chan *jsonrpc.Message, 1)
	if request.Method == jsonrpc.Ping {
		answer <- jsonrpc.NewResult(jsonrpc.Value("{}"))
	} else {
		answer <- jsonrpc.NewError(jsonrpc.CodeMethodNotFound, "Method not found", nil)
	}
	return answer
}
