package install

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/mcp-tether/mcp-tether/install/internal/document"
	"github.com/mcp-tether/mcp-tether/internal/placeholder"
	"github.com/mcp-tether/mcp-tether/internal/text"
)

// A native entry reaches a remote server without mcp-remote: by the host itself, or by another bridge.
type native struct {
	url     string
	headers []string // "Name: value"
	flags   []string
	// unsupported is a key or flag that has no equivalent here.
	unsupported string
}

var (
	urlKeys     = []string{"url", "serverUrl", "httpUrl", "uri"}
	headerKeys  = []string{"headers", "http_headers", "env_http_headers", "bearer_token_env_var", "requestOptions", "headersHelper"}
	signInKeys  = []string{"oauth", "auth", "authProviderType", "scopes", "oauth_resource", "apiKey", "env_keys"}
	commandKeys = []string{"type", "transport", "command", "cmd", "args", "env", "envs", "environment", forwardedKey}
)

func readNative(e entry) (native, bool) {
	if e.Command == "" {
		return readURLEntry(e.holder)
	}
	if l, found := (program{name: "supergateway"}).launchIn(e.words()); found {
		return readGateway(l.args())
	}
	l, found := program{name: "mcp-proxy"}.launchIn(e.words())
	if !found {
		return native{}, false
	}
	n, found := readGateway(l.args())
	if _, set := e.Env["API_ACCESS_TOKEN"]; set {
		n.headers = append(n.headers, "Authorization: Bearer ${API_ACCESS_TOKEN}")
	}
	return n, found
}

func readURLEntry(holder *node) (n native, found bool) {
	for _, key := range urlKeys {
		n.url = cmp.Or(holder.Get(key).Value(), n.url)
	}
	for _, header := range cmp.Or(holder.Get("headers"), holder.Get("http_headers"), holder.Get("requestOptions", "headers")).Items() {
		n.headers = append(n.headers, header.Key+": "+header.Text)
	}
	for _, header := range holder.Get("env_http_headers").Items() {
		n.headers = append(n.headers, header.Key+": "+placeholder.Shell.Of(header.Text))
	}
	if variable := holder.Get("bearer_token_env_var").Value(); variable != "" {
		n.headers = append(n.headers, "Authorization: Bearer "+placeholder.Shell.Of(variable))
	}
	if helper := holder.Get("headersHelper").Value(); helper != "" {
		n.flags = append(n.flags, "--header-command", helper)
	}
	for _, key := range signInKeys {
		switch setting := holder.Get(key); {
		case key == "oauth" && setting.Value() == "false":
			n.flags = append(n.flags, "--no-oauth")
		case len(setting.Items()) > 0 || setting.Is(document.String):
			n.unsupported = key
		}
	}
	for _, option := range holder.Get("requestOptions").Items() {
		if option.Key != "headers" {
			n.unsupported = "requestOptions." + option.Key
		}
	}
	return n, n.url != "" && !strings.HasPrefix(n.url, "ws")
}

// readGateway reads the arguments of supergateway or mcp-proxy, whose flags do not clash.
// Both can also serve a local program over HTTP, and are then given no URL.
func readGateway(args []string) (n native, found bool) {
	next := func() (word string) {
		if len(args) > 0 {
			word, args = args[0], args[1:]
		}
		return word
	}
	for len(args) > 0 {
		word := next()
		if flag, value, joined := strings.Cut(word, "="); joined && strings.HasPrefix(flag, "--") {
			word, args = flag, append([]string{value}, args...)
		}
		switch word {
		case "--sse", "--streamableHttp":
			n.url = next()
		case "--header":
			n.headers = append(n.headers, next())
		case "--headers", "-H":
			n.headers = append(n.headers, next()+": "+next())
		case "--oauth2Bearer":
			n.headers = append(n.headers, "Authorization: Bearer "+next())
		case "--transport", "--logLevel", "--log-level":
			next() // the bridge finds the transport itself
		case "--debug", "--no-debug":
		case "--outputTransport":
			if next() != "stdio" {
				return n, false
			}
		default:
			if strings.HasPrefix(word, "-") {
				n.unsupported = cmp.Or(n.unsupported, word)
			} else if n.url == "" && n.unsupported == "" && strings.Contains(word, "://") {
				n.url = word
			}
		}
	}
	return n, n.url != ""
}

// swapNative gives the entry the host's shape for a command. Its other keys and its comments stay.
func (s System) swapNative(host Host, l layout, n native, e entry, command string) (swap, error) {
	if n.unsupported != "" {
		return swap{}, fmt.Errorf("it has %.40q, which migrate cannot carry over: run %s install with the flags for that", n.unsupported, Program)
	}
	one := swap{old: e, new: s.bridged(n, host, e, command)}
	fresh, converted := l.entry(one.new), slices.Concat(urlKeys, headerKeys, signInKeys, commandKeys)
	for _, setting := range fresh.Items() {
		if old := e.node.Get(setting.Key); old == nil || slices.Contains(converted, setting.Key) && !document.Equal(old, setting) {
			one.steps = append(one.steps, func(e entry) []document.Edit { return put(e.node, setting) })
		}
	}
	for _, key := range converted {
		if e.node.Get(key) != nil && fresh.Get(key) == nil {
			one.steps = append(one.steps, func(e entry) []document.Edit { return []document.Edit{document.Remove(e.node.Get(key))} })
		}
	}
	return one, s.checkVariables(host, readEntry(fresh), one.new)
}

// bridged puts a secret, and whatever the host fills in, into a variable: an argument would show in the list of processes.
func (s System) bridged(n native, host Host, e entry, command string) Server {
	byHost := func(p placeholder.Placeholder) bool {
		_, own := e.Env[p.Variable]
		return p.Variable == "" || host.variables != "" && !own
	}
	server := Server{Name: e.Name, Command: command, Args: append([]string{n.url}, n.flags...), Env: maps.Clone(e.Env)}
	if address, err := url.Parse(n.url); err == nil && address.Scheme == "http" && !text.IsLoopback(address.Hostname()) {
		server.Args = append(server.Args, "--allow-http")
	}
	for _, header := range host.braced(Server{Args: n.headers}).Args {
		if s.secretsInArgument(Argument{Value: header}, Flag{Holds: HoldsHeader}) != nil || slices.ContainsFunc(placeholder.All(header), byHost) {
			name, value, _ := strings.Cut(header, ":")
			variable := "MCP_HEADER_" + strings.ToUpper(notInVariable().ReplaceAllString(name, "_"))
			server.Env[variable], header = strings.TrimSpace(value), name+":"+placeholder.Shell.Of(variable)
		}
		server.Args = append(server.Args, "--header", header)
	}
	return server
}

var notInVariable = lazily(`\W`)
