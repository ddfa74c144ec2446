package cli

import (
	"cmp"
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
	"github.com/mcp-tether/mcp-tether/auth/cloud"
	"github.com/mcp-tether/mcp-tether/auth/oauth"
	"github.com/mcp-tether/mcp-tether/internal/state"
	"github.com/mcp-tether/mcp-tether/reconnect"
)

// credentialFlags say what to send to prove who the user is.
type credentialFlags struct {
	Account              string   `group:"Credentials" placeholder:"NAME" holds:"public" help:"Keep a separate sign-in, lists and journal under this name."`
	Header               []string `group:"Credentials" sep:"none" placeholder:"'NAME: VALUE'" holds:"header" expands:"" help:"Send this header. $${VAR} is taken from the environment. Repeatable."`
	HeaderFile           []string `group:"Credentials" sep:"none" placeholder:"FILE" holds:"path" help:"Send the headers in this file, one 'Name: value' a line. Read again after a 401 or 403."`
	HeaderCommand        string   `group:"Credentials" placeholder:"COMMAND" holds:"command" help:"Send the headers that this shell command prints. Run again after a 401 or 403."`
	HeaderCommandTimeout duration `group:"Credentials" default:"30s" help:"How long --header-command may take."`
	BundleKey            string   `hidden:"" help:"Send the key in this variable, which the bundle's user may have left empty."`
	NoOAuth              bool     `group:"Credentials" name:"no-oauth" help:"Never sign in with OAuth."`

	Cloud cloudFlags `embed:"" group:"AWS and Google"`
	OAuth oauthFlags `embed:"" group:"OAuth"`
}

// credentialSetting is what the credential sources need from the rest of the command line.
type credentialSetting struct {
	server       *url.URL
	callbackPort int             // the positional one, 0 if absent
	transport    *http.Transport // proxy, CA and mTLS applied
	root         state.Dir
	log          zerolog.Logger
	stderr       io.Writer
	lookupEnv    func(string) (string, bool)
	signIn       []signInOption
}

// A signInOption is what a command adds to the flags.
type signInOption func(*oauth.Config)

// credentials are the sources that the flags describe.
type credentials struct {
	auth.Chain
	signIn   *oauth.Source // nil if OAuth is off
	identity string        // condenses the flags that decide who the user is
}

// credentialsOf returns those of a Config that configure has made.
func credentialsOf(config reconnect.Config) credentials {
	made, _ := config.Credentials.(credentials)
	return made
}

// open checks the flags and reads their files, each once, since it may be a pipe.
// It makes no network request and runs no command.
func (f *credentialFlags) open(s credentialSetting) (c credentials, err error) {
	if len(f.Account) > state.MaxAccountName {
		return c, fmt.Errorf("--account takes a name of at most %d bytes", state.MaxAccountName)
	}
	var headers http.Header
	if c.Chain, headers, err = f.headerSources(s); err != nil {
		return c, err
	}
	config, err := f.OAuth.config(s.lookupEnv)
	if err != nil {
		return c, err
	}
	c.identity = identify(config, headers, f.HeaderCommand, s.lookupEnv)

	switch cloudFlag := f.Cloud.flag(); {
	case cloudFlag != "" && headers["Authorization"] != nil:
		return c, fmt.Errorf("%s sets the Authorization header, so --header and --header-file cannot", cloudFlag)
	case cloudFlag != "":
		source, err := f.Cloud.source(s.server, s.transport)
		c.Chain, c.identity = append(c.Chain, source), state.Digest(append(f.Cloud.who(s.lookupEnv), c.identity)...)
		return c, cmp.Or(err, f.OAuth.refuseAll(cloudFlag))
	case f.NoOAuth:
		return c, f.OAuth.refuseAll("--no-oauth")
	}
	browser, _ := s.lookupEnv("BROWSER")
	config.Server, config.Callback.Port = s.server, s.callbackPort
	config.StateDir, config.Account, config.Identity = string(s.root), f.Account, c.identity
	config.Transport, config.Headers, config.Log = s.transport, slices.Clone(c.Chain), s.log
	config.Prompts, config.OpenBrowser = s.stderr, oauth.Browser(browser)
	for _, option := range s.signIn {
		option(&config)
	}
	c.signIn, err = oauth.New(config)
	c.Chain = append(c.Chain, c.signIn)
	return c, err
}

func identify(config oauth.Config, headers http.Header, headerCommand string, lookupEnv func(string) (string, bool)) string {
	configDir, _ := lookupEnv("MCP_REMOTE_CONFIG_DIR")
	return config.Identify(headers, headerCommand, configDir)
}

// headerSources also returns the headers that are known at the start.
func (f *credentialFlags) headerSources(s credentialSetting) (auth.Chain, http.Header, error) {
	fixed := http.Header{}
	if key := f.bundleKey(s.lookupEnv); key != "" {
		if err := auth.SetHeader(fixed, "Authorization: Bearer "+key, nil); err != nil {
			return nil, nil, fmt.Errorf("the bundle's key: %w", err)
		}
	}
	for i, line := range f.Header {
		if err := auth.SetHeader(fixed, line, s.lookupEnv); err != nil {
			return nil, nil, fmt.Errorf("--header number %d: %w", i+1, err)
		}
	}
	files, err := auth.OpenFile(s.lookupEnv, f.HeaderFile...)
	if err != nil {
		return nil, nil, err
	}
	chain, known := auth.Chain{f.advice(s.server), auth.Headers(fixed), files}, fixed.Clone()
	maps.Copy(known, files.Headers())
	if f.HeaderCommand != "" {
		if f.HeaderCommandTimeout == 0 {
			return nil, nil, errors.New("--header-command-timeout must be above 0")
		}
		chain = append(chain, auth.NewCommand(f.HeaderCommand, s.server.String(), time.Duration(f.HeaderCommandTimeout)))
	}
	return chain, known, nil
}

// bundleKey is empty if the user gave none. A host then leaves the manifest's placeholder, or nothing.
func (f *credentialFlags) bundleKey(lookupEnv func(string) (string, bool)) string {
	key, _ := lookupEnv(f.BundleKey)
	if key == "${user_config.key}" {
		return ""
	}
	return strings.TrimPrefix(strings.TrimSpace(key), "Bearer ")
}

func (f *credentialFlags) advice(server *url.URL) auth.Advice {
	given := flagsGiven(map[string]bool{
		"--header": len(f.Header) > 0, "--header-file": len(f.HeaderFile) > 0, "--header-command": f.HeaderCommand != "",
	})
	switch suggestion := cloud.Suggest(server); {
	case f.BundleKey != "":
		return "check the API key in the extension's settings"
	case given != "":
		return auth.Advice("check the values from " + given)
	case suggestion != "":
		return auth.Advice("no credentials were sent, and " + suggestion)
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
