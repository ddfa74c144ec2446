package catalog

import (
	"maps"
	"sync"
	"sync/atomic"

	"github.com/rs/zerolog"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/era"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/internal/text"
)

// maxKnownTools bounds what a host that pages for ever can make the catalog learn.
const maxKnownTools = 200_000

// A Filter says which tools the host may see and call. The zero value allows all.
type Filter struct {
	Ignore   classify.Patterns
	Allow    classify.Patterns // if not empty, only these
	ReadOnly bool              // only tools that are marked read-only, or named by Trusted
	Trusted  classify.Patterns
}

func (f Filter) hidesAny() bool { return len(f.Ignore)+len(f.Allow) > 0 || f.ReadOnly }

// Hides returns the flag that hides the tool, or "".
func (f Filter) Hides(tool Tool) string {
	switch {
	case f.Ignore.MatchFold(tool.Name):
		return "--ignore-tool"
	case len(f.Allow) > 0 && !f.Allow.Match(tool.Name):
		return "--allow-tool"
	case f.ReadOnly && !tool.Hints.ReadOnly && !f.Trusted.Match(tool.Name):
		return "--read-only"
	}
	return ""
}

// A Catalog is safe for concurrent use.
type Catalog struct {
	Filter Filter
	Log    zerolog.Logger

	deferred atomic.Pointer[func()] // learning that a look-up must wait for

	mu       sync.Mutex // guards the rest
	tools    map[string]Tool
	parsed   toolSet // the last whole list, as it came
	current  bool    // tools is the whole list, and nothing suggests that it has changed
	epoch    int     // counts those suggestions
	received [len(Lists)]receipt
}

// Defer puts off the reading of a list until the host has it, or until something depends on it.
// The caller must call finish while the list is valid.
func (c *Catalog) Defer(read func()) (finish func()) {
	once := sync.OnceFunc(read)
	for !c.deferred.CompareAndSwap(nil, &once) {
		c.catchUp()
	}
	return func() {
		once()
		c.deferred.CompareAndSwap(&once, nil)
	}
}

func (c *Catalog) catchUp() {
	if read := c.deferred.Load(); read != nil {
		(*read)()
		c.deferred.CompareAndSwap(read, nil)
	}
}

// Tool returns what the live server last said of a tool. Memory from disk never gets here.
func (c *Catalog) Tool(name string) (tool Tool, listed bool) {
	c.catchUp()
	c.mu.Lock()
	defer c.mu.Unlock()
	tool, listed = c.tools[name]
	tool.Name = name
	return tool, listed
}

// IsCurrent reports whether the whole tool list is known, with no sign of a change since.
func (c *Catalog) IsCurrent() bool {
	c.catchUp()
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.current
}

// Invalidate notes that the tools may have changed. What is known of them stays until it is replaced.
func (c *Catalog) Invalidate() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.current = false
	c.epoch++
}

// Annotated reports whether the server marks any of its tools.
func (c *Catalog) Annotated() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, tool := range c.tools {
		if tool.Hints != (classify.Hints{}) {
			return true
		}
	}
	return false
}

// Epoch is to be read before a list is requested, and passed on with its answer.
func (c *Catalog) Epoch() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.epoch
}

// Learn takes in items of the live tool list, and returns them by name, in a map that must not be changed.
func (c *Catalog) Learn(items []jsonrpc.Value, whole bool, epoch int) map[string]Tool {
	c.mu.Lock()
	known := c.parsed
	c.mu.Unlock()
	tools := parseTools(items, known)
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case epoch != c.epoch && c.current: // overtaken by a later list
	case whole:
		c.tools, c.parsed, c.current = maps.Clone(tools.byName), tools, epoch == c.epoch
	case c.tools == nil:
		c.tools = maps.Clone(tools.byName)
	case len(c.tools) < maxKnownTools:
		maps.Copy(c.tools, tools.byName)
	}
	return tools.byName
}

// A View is a pairing of eras.
type View struct {
	ModernServer, ModernHost bool
	Tasks                    bool // the server has those of 2025-11-25
}

// MayChange is a quick look at a page. If it says no, Visible leaves its items as they are.
func (c *Catalog) MayChange(list List, page jsonrpc.Value, view View) bool {
	return list == Tools && (c.Filter.hidesAny() || view.ModernServer && (!view.ModernHost || era.MayHaveHeaders(page)) || view.Tasks && page.Mentions("taskSupport"))
}

// Visible returns the items as the host may see them.
func (c *Catalog) Visible(list List, items []jsonrpc.Value, view View) (visible []jsonrpc.Value, changed bool) {
	filtered := c.Filter.hidesAny()
	if list != Tools || !view.ModernServer && !view.Tasks && !filtered {
		return items, false
	}
	visible = make([]jsonrpc.Value, 0, len(items))
	for _, item := range items {
		tool, shown := Tool{}, item
		if filtered || era.MayHaveHeaders(item) {
			tool = ParseTool(item)
		}
		switch {
		case c.Filter.Hides(tool) != "":
			shown = nil
		case view.ModernServer && tool.Invalid != nil:
			c.Log.Warn().Msgf("the tool %s is left out: %s", text.Sanitize(tool.Name), text.Sanitize(tool.Invalid.Error()))
			shown = nil
		case view.ModernServer && !view.ModernHost:
			shown = era.LegacyTool(item)
		case view.Tasks:
			shown = era.TaskOptional(item)
		}
		if changed = changed || len(shown) != len(item) || &shown[0] != &item[0]; shown != nil {
			visible = append(visible, shown)
		}
	}
	return visible, changed
}
