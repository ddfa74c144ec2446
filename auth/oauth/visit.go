package oauth

import (
	"context"
	"fmt"
	"net/url"
	"strconv"

	"github.com/mcp-tether/mcp-tether/internal/redact"
	"github.com/mcp-tether/mcp-tether/internal/text"
)

// listen binds the callback's port. That may move unless it is pinned, and a client that can
// register again moves even then if a suspended process may hold it.
func (a *attempt) listen() (*receiver, error) {
	port, pinned, fixedClient := a.config.callbackPort(), a.config.pinsPort(), a.config.fixedClientID(a.Provider) != ""
	if u, err := url.Parse(a.Client.RedirectURI); err == nil && u.Port() != "" && !pinned {
		port, _ = strconv.Atoi(u.Port())
	}
	listeners, bound, err := a.config.Callback.bind(port)
	if err != nil && (!pinned || a.replacesSuspended && !fixedClient) {
		listeners, bound, err = a.config.Callback.bind(0)
	}
	switch {
	case err != nil && a.replacesSuspended:
		return nil, fmt.Errorf("a suspended copy of mcp-tether holds the callback port %d, which the client is registered with: resume or end that copy", port)
	case err != nil:
		return nil, portConflict(port, err)
	case bound != port && fixedClient: // only the browser would hear of a refusal
		a.person.say(fmt.Sprintf("The callback port %d is in use, so this sign-in returns on %d. If the redirect URI is refused, free %[1]d and try again.", port, bound))
	}
	return newReceiver(a.config, a.config.Callback.redirectURI(bound), listeners), nil
}

// visit sends the person to page, and returns the authorization response.
func (a *attempt) visit(ctx context.Context, state, page string) (url.Values, error) {
	shortcut, redirected := a.back.expect(state, page)
	shown := page
	// The page's address names the resource, and stderr ends up in a host's log.
	if named := a.Resource + " " + a.Provider.AuthorizationEndpoint; redact.Text(named, redact.InURL(a.config.Server)...) != named {
		shown = shortcut
	}
	a.person.prompt("open: " + shown)
	var noBrowser <-chan error
	if !redirected {
		noBrowser = a.person.openBrowser(page)
	}
	pasted := a.person.pasted()
	if pasted != nil {
		a.person.say("If your browser is on another machine, it will end on a page that does not load. Paste that page's address here.")
	}
	for {
		select {
		case response := <-a.back.responses():
			return response, nil
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case err := <-noBrowser:
			a.person.noBrowser(shown, err)
			if shown != page && a.config.AtTerminal {
				a.person.say("On another machine, open this one, which holds the server's whole URL: " + text.Sanitize(page))
			}
		case line := <-pasted:
			if response, ok := a.back.pasted(line); ok {
				return response, nil
			}
			a.person.say("That is not the answer to this sign-in. Paste the whole address that starts with " + a.back.redirectURI)
		}
	}
}
