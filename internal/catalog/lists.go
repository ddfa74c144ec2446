// Package catalog owns the server's lists: what the live server says of its tools, which of them
// the host may see, what the host has received, and what is remembered for the next start.
package catalog

import (
	"errors"
	"fmt"
	"slices"

	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
)

// A List is one of the paginated lists that a host keeps a copy of.
type List struct {
	Method  string
	Key     string // of the items in a result
	Feature string // the capability, and the name in its list_changed notification
}

// Lists holds them all. Tools is the first.
var Lists = [...]List{
	{jsonrpc.ListTools, "tools", "tools"},
	{"prompts/list", "prompts", "prompts"},
	{"resources/list", "resources", "resources"},
	{"resources/templates/list", "resourceTemplates", "resources"},
}

// Tools is the list of tools.
var Tools = Lists[0]

// ListOf returns the list that a method asks for.
func ListOf(method string) (List, bool) {
	i := slices.IndexFunc(Lists[:], func(list List) bool { return list.Method == method })
	return Lists[max(i, 0)], i >= 0
}

// Changed returns the notification that makes a host fetch the list again.
func (l List) Changed() *jsonrpc.Message {
	return jsonrpc.NewNotification("notifications/"+l.Feature+"/list_changed", nil)
}

// Result returns a one-page result.
func (l List) Result(items []jsonrpc.Value) jsonrpc.Value {
	return jsonrpc.ObjectOfArray(l.Key, items)
}

// Items returns the items of a page.
func (l List) Items(page *jsonrpc.Message) (items []jsonrpc.Value) {
	if array := page.Field(l.Key); array.IsArray() {
		for _, item := range array.Members() {
			items = append(items, item)
		}
	}
	return items
}

// NextCursor returns the cursor of the page after this one, or nil.
func NextCursor(page *jsonrpc.Message) jsonrpc.Value { return nonEmpty(page.Field("nextCursor")) }

// Cursor returns the cursor of a list request, or nil if it asks for the first page.
func Cursor(request *jsonrpc.Message) jsonrpc.Value { return nonEmpty(request.Field("cursor")) }

func nonEmpty(cursor jsonrpc.Value) jsonrpc.Value {
	if cursor.IsSet() && !cursor.Is("") {
		return cursor
	}
	return nil
}

// The most that the bridge collects of one list. A server that pages for ever stops here.
const (
	maxPages = 10_000
	maxBytes = 64 << 20
)

// ErrEndless is wrapped when a list passes those limits.
var ErrEndless = errors.New("the list does not end")

// Collect follows a list's pages, through ask, and returns all items. Ask's pages must stay valid.
func (l List) Collect(ask func(request *jsonrpc.Message) (*jsonrpc.Message, error)) ([]jsonrpc.Value, error) {
	var items []jsonrpc.Value
	params, size := jsonrpc.Value("{}"), 0
	for range maxPages {
		page, err := ask(jsonrpc.NewRequest(l.Method, params))
		if err != nil {
			return nil, err
		}
		items = append(items, l.Items(page)...)
		cursor := NextCursor(page)
		if cursor == nil {
			return items, nil
		}
		if cursor.Key() == params.Get("cursor").Key() {
			return nil, fmt.Errorf("%w: %s repeats its cursor", ErrEndless, l.Method)
		}
		if size += len(page.Raw); size > maxBytes {
			break
		}
		params = params.With(cursor, "cursor")
	}
	return nil, fmt.Errorf("%w: %s has over %d pages or %d MiB", ErrEndless, l.Method, maxPages, maxBytes>>20)
}
