package oauth

import (
	"sync"
	"sync/atomic"
)

// A cache holds the login whose token is sent, so that a request reads no file.
type cache struct {
	store    *store
	firstUse sync.Once
	held     atomic.Pointer[login] // nil for none
}

func (c *cache) get() *login {
	c.firstUse.Do(func() {
		// A failure matters only if the server wants a token, and then the renewal reports it.
		if r, err := c.store.peek(); err == nil && r.current().Tokens.Access != "" {
			c.held.CompareAndSwap(nil, new(r.current()))
		}
	})
	return c.held.Load()
}

func (c *cache) hold(l login) { c.held.Store(&l) }

// drop lets requests go without a token, unless the stale login has been replaced.
func (c *cache) drop(stale *login) { c.held.CompareAndSwap(stale, nil) }

// adopt takes up a token that another call or process has got in place of rejected.
func (c *cache) adopt(rejected string) bool {
	if held := c.held.Load(); held != nil && held.Tokens.replace(rejected) {
		return true
	}
	r, err := c.store.peek()
	stored := r.current()
	if err != nil || !stored.Tokens.replace(rejected) {
		return false
	}
	c.hold(stored)
	return true
}
