package oauth

import (
	"sync"
	"sync/atomic"
	"time"
)

// lookAgainAfter spaces the looks at the store while no login is held. A server that lets strangers
// in sends no 401 to say that one is worth looking for.
const lookAgainAfter = 5 * time.Second

// A cache holds the login whose token is sent, so that a request reads no file.
type cache struct {
	store *store
	held  atomic.Pointer[login] // nil for none

	mu       sync.Mutex // held through a look at the store
	nextLook time.Time
	dropped  string // the access token of the last login that ended
}

func (c *cache) get() *login {
	if held := c.held.Load(); held != nil {
		return held
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !time.Now().Before(c.nextLook) {
		// A failure matters only if the server wants a token, and then the renewal reports it.
		if r, err := c.store.peek(); err == nil && r.current().Tokens.Access != "" && r.current().Tokens.Access != c.dropped {
			c.held.CompareAndSwap(nil, new(r.current()))
		}
		c.nextLook = time.Now().Add(lookAgainAfter)
	}
	return c.held.Load()
}

func (c *cache) hold(l login) { c.held.Store(&l) }

// drop lets requests go without a token, unless the stale login has been replaced.
func (c *cache) drop(stale *login) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dropped = stale.Tokens.Access
	c.held.CompareAndSwap(stale, nil)
}

// adopt takes up a token that another call or process has got in place of rejected.
func (c *cache) adopt(rejected string) bool { return c.takeUp((*tokens).replace, rejected) }

// fallBack is adopt after a renewal has failed, when any token that may still work is better than none.
func (c *cache) fallBack(rejected string) bool { return c.takeUp((*tokens).mayServe, rejected) }

func (c *cache) takeUp(fits func(*tokens, string) bool, rejected string) bool {
	if held := c.held.Load(); held != nil && fits(&held.Tokens, rejected) {
		return true
	}
	r, err := c.store.peek()
	stored := r.current()
	if err != nil || !fits(&stored.Tokens, rejected) {
		return false
	}
	c.hold(stored)
	return true
}
