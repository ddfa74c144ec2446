package oauth

import (
	"sync"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/state"
)

const noticeVersion = 1

// A notice tells the calls that wait, in any process, how a person's sign-in stands.
type notice struct {
	Prompt    string    `json:"prompt,omitempty"`
	NoBrowser bool      `json:"no_browser,omitempty"` // so nobody is likely to finish it
	Page      string    `json:"page,omitempty"`       // with NoBrowser, for a process that has one
	Failure   string    `json:"failure,omitempty"`
	Posted    time.Time `json:"posted"`
}

// notices holds the notice of the sign-in that this process waits for, and shares it through a
// file. The sign-in works without that file, so its errors are dropped.
type notices struct {
	dir  state.Dir
	file string

	mu      sync.Mutex
	waiting bool
	current notice
}

// pending returns the notice of the sign-in that is awaited, if there is one.
func (n *notices) pending() (current notice, waiting bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.current, n.waiting
}

func (n *notices) set(current notice, waiting bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.current, n.waiting = current, waiting
}

// post announces this process's own sign-in, or its failure.
func (n *notices) post(own notice) {
	own.Posted = time.Now()
	_ = n.dir.Save(n.file, noticeVersion, own)
	n.set(own, own.Failure == "")
}

// follow waits with the process that holds the sign-in lock. Its want of a browser counts only
// if that is not covered.
func (n *notices) follow(covered func(page string) bool) {
	posted := n.read()
	posted.NoBrowser = posted.NoBrowser && !covered(posted.Page)
	n.set(posted, true)
}

func (n *notices) read() (posted notice) {
	_ = n.dir.Load(n.file, noticeVersion, &posted)
	return posted
}

func (n *notices) withdraw() {
	_ = n.dir.Remove(n.file)
	n.set(notice{}, false)
}
