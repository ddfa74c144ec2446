package reconnect

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/mcp-tether/mcp-tether/internal/catalog"
	"github.com/mcp-tether/mcp-tether/internal/era"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/internal/session"
	"github.com/mcp-tether/mcp-tether/internal/transport"
)

// A listing is one fetch of the whole tool list, shared by the calls that need it.
type listing struct {
	began int64 // in the link's sequence
	done  chan struct{}

	tools map[string]catalog.Tool
	err   error
}

// Tool returns what the server says of a tool. It fetches the list unless that is known to be current.
func (l *Link) Tool(ctx context.Context, name string, since int64) (tool catalog.Tool, listed bool, err error) {
	if !l.Catalog.IsCurrent() {
		budget := l.newBudget(ForHost)
		_, err = l.freshTools(ctx, &budget, since)
	}
	tool, listed = l.Catalog.Tool(name)
	return tool, listed, err
}

// freshTools returns a tool list that was requested after the given moment.
func (l *Link) freshTools(ctx context.Context, budget *retryBudget, after int64) (map[string]catalog.Tool, error) {
	l.mu.Lock()
	list := l.listing
	if list == nil || list.began < after {
		if l.closed {
			l.mu.Unlock()
			return nil, ErrClosed
		}
		list = &listing{began: l.Now(), done: make(chan struct{})}
		l.listing = list
		l.workers.Go(func() { l.fetchTools(list) })
	}
	l.mu.Unlock()
	ctx, cancel := budget.step(ctx)
	defer cancel()
	select {
	case <-list.done:
		return list.tools, list.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (l *Link) fetchTools(list *listing) {
	defer close(list.done)
	ctx, cancel := context.WithTimeout(l.ctx, l.stepTimeout())
	defer cancel()
	epoch := l.Catalog.Epoch()
	items, _, err := l.Collect(ctx, catalog.Tools, ForHost)
	if list.err = err; err != nil {
		l.log.Warn().Msgf("cannot list the tools: %s", err)
		return
	}
	list.tools = l.Catalog.Learn(items, true, epoch)
}

// A ProblemError is a request of the bridge's own that got no answer. Its text is safe to log.
type ProblemError struct{ transport.Problem }

func (e ProblemError) Error() string { return e.Seen }

// Collect fetches a whole list, and returns the terms of the session that its first page came from.
func (l *Link) Collect(ctx context.Context, list catalog.List, waiter Waiter) (items []jsonrpc.Value, terms *session.Terms, err error) {
	items, err = list.Collect(func(request *jsonrpc.Message) (*jsonrpc.Message, error) {
		result := l.Relay(ctx, &Call{Waiter: waiter}, request).Detach()
		switch {
		case result.Answer == nil:
			return nil, ProblemError{result.Problem}
		case !result.Succeeded():
			return nil, fmt.Errorf("the server answered with error %d", result.Answer.Code())
		case terms == nil:
			terms = result.Session.Terms()
		}
		return result.Answer, nil
	})
	return items, terms, err
}

// paramHeaders returns the Mcp-Param headers, in a form that can be compared.
func paramHeaders(header http.Header) (lines []string) {
	for name, values := range header {
		if strings.HasPrefix(name, "Mcp-Param-") {
			lines = append(lines, name+": "+values[0])
		}
	}
	slices.Sort(lines)
	return lines
}

func wantedHeaders(request *jsonrpc.Message, tool catalog.Tool) []string {
	header := http.Header{}
	era.SetHeaders(header, request, tool.Headers)
	return paramHeaders(header)
}
