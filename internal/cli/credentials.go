package cli

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/mcp-tether/mcp-tether/auth"
	"github.com/mcp-tether/mcp-tether/auth/oauth"
	"github.com/mcp-tether/mcp-tether/internal/state"
)

// credentialFlags say what to send to prove who the user is.
type credentialFlags struct {
	Account              string   `group:"Credentials" placeholder:"NAME" help:"Keep a separate sign-in, lists and journal under this name."`
	Header               []string `group:"Credentials" sep:"none" placeholder:"'NAME: VALUE'" holds:"header" expands:"" help:"Send this header. $${VAR} is taken from the environment. Repeatable."`
	HeaderFile           []string `group:"Credentials" sep:"none" placeholder:"FILE" holds:"path" help:"Send the headers in this file, one 'Name: value' a line. Read again after a 401 or 403."`
	HeaderCommand        string   `group:"Credentials" placeholder:"COMMAND" holds:"command" help:"Send the headers that this shell command prints. Run again after a 401 or 403."`
	HeaderCommandTimeout duration `group:"Credentials" default:"30s" help:"How long --header-command may take."`
	BundleKey            string   `hidden:"" help:"Send the key in this variable, which the bundle's user may have left empty."`
	NoOAuth              bool     `group:"Credentials" name:"no-oauth" help:"Never sign in with OAuth."`

	OAuth oauthFlags `embed:"" group:"OAuth"`

	files  *auth.File    // kept, because a pipe can be read only once
	signIn *oauth.Source // set by source, unless OAuth is off

	// The login command sets these.
	keyboard io.Reader
	insist   bool
}

// credentialSetting is what the credential sources need from the rest of the command line.
type credentialSetting struct {
	server       *url.URL
	callbackPort int               // the positional one, 0 if absent
	transport    http.RoundTripper // proxy, CA and mTLS applied; no cookies, no redirects
	dir          state.Dir         // the server's own folder
	log          zerolog.Logger
	stderr       io.Writer
	lookupEnv    func(string) (string, bool)
}

// source checks the flags and their files. It makes no network request and runs no command.
func (f *credentialFlags) source(s credentialSetting) (auth.Source, error) {
	if len(f.Account) > state.MaxAccountName {
		return nil, fmt.Errorf("--account takes a name of at most %d bytes", state.MaxAccountName)
	}
	fixed, err := f.readHeaders(s.lookupEnv)
	if err != nil {
		return nil, err
	}
	chain := auth.Chain{f.advice(), fixed, f.files}
	if f.HeaderCommand != "" {
		if f.HeaderCommandTimeout == 0 {
			return nil, errors.New("--header-command-timeout must be above 0")
		}
		chain = append(chain, auth.NewCommand(f.HeaderCommand, s.server.String(), time.Duration(f.HeaderCommandTimeout)))
	}
	if f.NoOAuth {
		return chain, f.OAuth.refuseAll()
	}
	config, err := f.OAuth.config(s.lookupEnv)
	if err != nil {
		return nil, err
	}
	browser, _ := s.lookupEnv("BROWSER")
	config.Server, config.Dir, config.Identity, config.Callback.Port = s.server, string(s.dir), f.identity(s.lookupEnv), s.callbackPort
	config.Transport, config.Headers, config.Log = s.transport, slices.Clone(chain), s.log
	config.Prompts, config.OpenBrowser = s.stderr, oauth.Browser(browser)
	config.AtTerminal, config.Keyboard, config.Insist = f.keyboard != nil, f.keyboard, f.insist
	if f.signIn, err = oauth.New(config); err != nil {
		return nil, err
	}
	return append(chain, f.signIn), nil
}

// identity condenses the flags that decide who the user is. What source refuses has no identity
// that matters.
func (f *credentialFlags) identity(lookupEnv func(string) (string, bool)) string {
	headers, err := f.readHeaders(lookupEnv)
	if err == nil {
		maps.Copy(headers, f.files.Headers())
	}
	config, _ := f.OAuth.config(lookupEnv)
	// Entries from mcp-remote keep two accounts on one server apart with this variable.
	account, _ := lookupEnv("MCP_REMOTE_CONFIG_DIR")
	return state.Digest(append(config.Who(), url.Values(headers).Encode(), f.HeaderCommand, account)...)
}

// readHeaders returns the headers of --header, and fills f.files.
func (f *credentialFlags) readHeaders(lookupEnv func(string) (string, bool)) (auth.Headers, error) {
	fixed := http.Header{}
	if key := f.bundleKey(lookupEnv); key != "" {
		if err := auth.SetHeader(fixed, "Authorization: Bearer "+key, nil); err != nil {
			return nil, fmt.Errorf("the bundle's key: %w", err)
		}
	}
	for i, line := range f.Header {
		if err := auth.SetHeader(fixed, line, lookupEnv); err != nil {
			return nil, fmt.Errorf("--header number %d: %w", i+1, err)
		}
	}
	if f.files == nil {
		files, err := auth.OpenFile(lookupEnv, f.HeaderFile...)
		if err != nil {
			return nil, err
		}
		f.files = files
	}
	return auth.Headers(fixed), nil
}

// bundleKey is empty if the user gave none. A host then leaves the manifest's placeholder, or nothing.
func (f *credentialFlags) bundleKey(lookupEnv func(string) (string, bool)) string {
	key, _ := lookupEnv(f.BundleKey)
	if key == "${user_config.key}" {
		return ""
	}
	return strings.TrimPrefix(strings.TrimSpace(key), "Bearer ")
}

func (f *credentialFlags) advice() auth.Advice {
	given := flagsGiven(map[string]bool{
		"--header": len(f.Header) > 0, "--header-file": len(f.HeaderFile) > 0, "--header-command": f.HeaderCommand != "",
	})
	switch {
	case f.BundleKey != "":
		return "check the API key in the extension's settings"
	case given != "":
		return auth.Advice("check the values from " + given)
	case f.NoOAuth:
		return "no credentials were sent; pass them with --header, --header-file or --header-command, or drop --no-oauth to sign in"
	}
	return "no credentials were sent; pass them with --header, or run `mcp-tether login URL` if the server takes OAuth"
}

// flagsGiven lists the names whose value is true.
func flagsGiven(flags map[string]bool) string {
	maps.DeleteFunc(flags, func(_ string, given bool) bool { return !given })
	return strings.Join(slices.Sorted(maps.Keys(flags)), " and ")
}
