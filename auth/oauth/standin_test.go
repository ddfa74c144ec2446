package oauth

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/state"
)

// These tests play the copy without a browser by its files alone, so they need no socket.

const postedPage = origin + "/authorize?state=other"

func (w *world) postNoBrowser(page string) {
	(&notices{dir: state.Dir(w.dir), file: "signin-me.json"}).post(notice{Prompt: "open: " + page, NoBrowser: true, Page: page})
}

func (w *world) holdSignIn(page string) (release func()) {
	release = signInLock{dir: state.Dir(w.dir), identity: "me"}.asking().try()
	w.postNoBrowser(page)
	return release
}

func TestPostedAddressIsCheckedBeforeItIsOpened(t *testing.T) {
	for _, page := range []string{"file:///etc/hosts", "--incognito", "http://mcp.test/authorize"} {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t)
			defer w.holdSignIn(page)()
			w.fails(w.process(w.idlePerson), "no browser could be opened")
			w.equal("tabs for "+page, len(w.tabs), 0)
		})
	}
}

func TestAddressOfASuspendedCopyIsNotOpened(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.suspend("signin-me")
		w.postNoBrowser(postedPage)
		call := w.start(w.process(device, w.idlePerson))
		time.Sleep(2 * suspendedAfter)
		w.visit(origin + "/confirm")
		w.check(<-call)
		w.equal("tabs", len(w.tabs), 0)
	})
}

func TestSuspendedStandInIsReplaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		defer w.holdSignIn(postedPage)()
		w.suspend("browser-me")
		w.fails(w.process(w.idlePerson), postedPage)
		w.equal("tabs", len(w.tabs), 1)
	})
}

func TestStandInThatTakesOverLetsAnotherStandIn(t *testing.T) {
	w := newWorld(t)
	release, opening, opened := w.holdSignIn(postedPage), make(chan string, 2), make(chan struct{})
	call := w.start(w.process(func(c *Config) {
		c.OpenBrowser = func(page string) error {
			opening <- page
			<-opened
			return errors.New("no display")
		}
	}))
	<-opening
	release()
	<-opening
	close(opened)
	w.says((<-call).Error(), "no browser could be opened")
	w.succeeds(w.process())
	w.counted(1, 0)
}
