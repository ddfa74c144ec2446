package catalog

import (
	"hash/maphash"
	"slices"

	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
)

// A receipt is what the host has of one list. It ignores order and page breaks, which some servers
// change at every start.
type receipt struct {
	held     bool
	count    int
	sum      uint64
	next     string          // the cursor of the page that would continue it; empty when it is whole
	gathered []jsonrpc.Value // the server's own items so far
	size     int
}

var seed = maphash.MakeSeed()

// digest is the same for the same items in any order, and those of pages add up.
func digest(items []jsonrpc.Value) (sum uint64) {
	for _, item := range items {
		sum += maphash.Bytes(seed, item)
	}
	return sum
}

// A Page is one answer to a list request.
type Page struct {
	Cursor, Next jsonrpc.Value // that asked for it, and for the one after; nil at the ends
	Items        []jsonrpc.Value
	Visible      []jsonrpc.Value
}

// Receive notes that the host gets a page. If that completes the list, it returns all of its items,
// which may refer to the page.
func (c *Catalog) Receive(list List, page Page) (items []jsonrpc.Value, whole bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := &c.received[slices.Index(Lists[:], list)]
	switch {
	case page.Cursor == nil:
		*r = receipt{held: true}
	case r.next != page.Cursor.Key(): // fetched twice, or part of another pass
		return nil, false
	case r.size > maxBytes:
		r.gathered = nil
		return nil, false
	}
	r.count, r.sum, r.next = r.count+len(page.Visible), r.sum+digest(page.Visible), page.Next.Key()
	if page.Next == nil {
		items, r.gathered = slices.Concat(r.gathered, page.Items), nil
		return items, true
	}
	for _, item := range page.Items {
		const overhead = 32
		r.gathered, r.size = append(r.gathered, slices.Clone(item)), r.size+len(item)+overhead
	}
	return nil, false
}

// Held returns the lists that the host has received.
func (c *Catalog) Held() (lists []List) {
	c.catchUp()
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, r := range c.received {
		if r.held {
			lists = append(lists, Lists[i])
		}
	}
	return lists
}

// Differs reports whether the host's copy of a list is other than these items.
func (c *Catalog) Differs(list List, visible []jsonrpc.Value) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := &c.received[slices.Index(Lists[:], list)]
	if r.next != "" { // the host stopped early, so only its part counts
		visible = visible[:min(len(visible), r.count)]
	}
	return len(visible) != r.count || digest(visible) != r.sum
}
