// Package install adds mcp-tether to the config files of MCP hosts, removes it again,
// and puts it in the place of mcp-remote.
//
// Work has two steps. A System plans a Change, which can be shown as a diff; Change.Apply
// then writes it. Only the entry's own bytes change, and a file that does not parse is left alone.
package install

import (
	"maps"
	"slices"

	"github.com/mcp-tether/mcp-tether/install/internal/document"
)

// A Client is a host and where it keeps its servers.
//
// Its paths are templates. "~" is the home folder and "$NAME" a variable; $apps is the system's
// folder for application settings, and $xdg is ~/.config or, outside Windows, XDG_CONFIG_HOME.
// $omp and $ompProfile are the names of oh-my-pi's folder and of its profile, unless that is the default.
// Of alternatives between "|", the first whose variable is set counts. "*" matches within one
// name. "windows:", "unix:", "darwin:" or "linux:" in front limits a path to those systems. The
// syntax of a file follows from its extension.
type Client struct {
	ID    string // as given to --client
	Title string
	// Caveat is what a person should know once the host's file has changed, if anything.
	Caveat string

	// user lists the places of the user's file, best first. A new entry goes to the first that
	// exists, else the first whose folder exists, else the first that is not marked with "?".
	user []string
	// project is the same for a project's file, relative to the project.
	project []string
	// others are further files that may hold entries, but get no new ones.
	others []string
	// sign is a path that shows that the host is installed, where the user file's folder does not.
	sign string
	// hides names a file beside the user's that the host would stop reading if that were created.
	hides string
	// reserved are entry names that the host keeps for itself.
	reserved []string
	// variables is how the host refers to an environment variable, if it is known to fill any in.
	variables string
	// interprets is a pattern for the values in an entry's environment that the host changes or runs.
	interprets string

	layout layout
	// newer is used in place of layout in a file that already has its shape.
	newer *layout
}

// A layout is the place and shape of entries within a file.
type layout struct {
	key   []string // leads to the collection of entries
	list  bool     // the collection is a list, and each entry has a "name"
	entry func(Server) *node
	// preamble holds the other keys that a file needs.
	preamble []*node
}

type node = document.Node

// Clients returns the known hosts. To add one, add a row.
func Clients() []Client {
	const bareVariable = `\$\w`
	stdio := member("type", "stdio")
	plain := under("mcpServers")
	typed := under("mcpServers", stdio)
	vscode := under("servers", stdio)
	copilot := under("mcpServers", stdio, document.NewStrings("*").As("tools"))
	return []Client{
		{ID: "claude-desktop", Title: "Claude Desktop", layout: plain, user: []string{
			"windows:?$LOCALAPPDATA/Packages/Claude_*/LocalCache/Roaming/Claude/claude_desktop_config.json",
			"$apps/Claude/claude_desktop_config.json",
		}, Caveat: "Claude Desktop may undo this while it runs. If it does, quit it and run this command again."},
		{
			ID: "claude-code", Title: "Claude Code", variables: shellStyle, layout: typed, newer: bare(typed),
			user: []string{"$CLAUDE_CONFIG_DIR/.claude.json|~/.claude.json"}, project: []string{".mcp.json"},
			sign: "~/.claude", reserved: []string{"workspace", "claude-in-chrome", "computer-use"},
		},
		{
			ID: "vscode", Title: "VS Code", variables: vscodeStyle, layout: vscode,
			user: []string{"$apps/Code/User/mcp.json"}, project: []string{".vscode/mcp.json"},
			others: []string{"$apps/Code/User/profiles/*/mcp.json"},
		},
		{
			ID: "vscode-insiders", Title: "VS Code Insiders", variables: vscodeStyle, layout: vscode,
			user: []string{"$apps/Code - Insiders/User/mcp.json"}, project: []string{".vscode/mcp.json"},
			others: []string{"$apps/Code - Insiders/User/profiles/*/mcp.json"},
		},
		{
			ID: "cursor", Title: "Cursor", variables: vscodeStyle, layout: plain,
			user: []string{"~/.cursor/mcp.json"}, project: []string{".cursor/mcp.json"},
		},
		{
			ID: "windsurf", Title: "Windsurf", variables: vscodeStyle, layout: plain,
			user:   []string{"windows:?$apps/devin/mcp_config.json", "unix:?$xdg/devin/mcp_config.json", "~/.codeium/windsurf/mcp_config.json"},
			others: []string{"~/.codeium/mcp_config.json"},
		},
		{ID: "zed", Title: "Zed", layout: under("context_servers"), project: []string{".zed/settings.json"}, user: []string{
			"windows:$apps/Zed/settings.json",
			"darwin:~/.config/zed/settings.json",
			"linux:$FLATPAK_XDG_CONFIG_HOME/zed/settings.json|$xdg/zed/settings.json",
		}},
		{
			ID: "continue", Title: "Continue", layout: continueLayout(), hides: "config.json",
			user:    []string{"$CONTINUE_GLOBAL_DIR/config.yaml|~/.continue/config.yaml"},
			project: []string{".continue/mcpServers/mcp-tether.yaml"},
			others: []string{
				"$CONTINUE_GLOBAL_DIR/mcpServers/*.y*ml|~/.continue/mcpServers/*.y*ml",
				"$CONTINUE_GLOBAL_DIR/mcpServers/*.json|~/.continue/mcpServers/*.json",
				".continue/mcpServers/*.y*ml", ".continue/mcpServers/*.json",
			},
		},
		// Without a timeout, Cline's CLI allows a server 3 seconds to start.
		{
			ID: "cline", Title: "Cline", variables: vscodeStyle, sign: "~/.cline",
			layout: under("mcpServers", document.NewLiteral(60).As("timeout")),
			user: []string{
				"$CLINE_MCP_SETTINGS_PATH|$CLINE_DATA_DIR/settings/cline_mcp_settings.json|" +
					"$CLINE_DIR/data/settings/cline_mcp_settings.json|~/.cline/data/settings/cline_mcp_settings.json",
				"?$apps/Code/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json",
			},
		},
		{
			ID: "codex", Title: "Codex", layout: layout{key: []string{"mcp_servers"}, entry: codexEntry},
			user: []string{"$CODEX_HOME/config.toml|~/.codex/config.toml"}, project: []string{".codex/config.toml"},
		},
		{
			ID: "gemini", Title: "Gemini CLI", variables: shellStyle, interprets: bareVariable, layout: plain,
			user: []string{"$GEMINI_CLI_HOME/.gemini/settings.json|~/.gemini/settings.json"}, project: []string{".gemini/settings.json"},
		},
		{
			ID: "copilot", Title: "Copilot CLI", variables: shellStyle, interprets: bareVariable, layout: copilot, newer: bare(copilot),
			user: []string{"$COPILOT_HOME/mcp-config.json|~/.copilot/mcp-config.json"}, project: []string{".mcp.json", ".github/mcp.json"},
		},
		{
			ID: "opencode", Title: "opencode", variables: opencodeStyle, layout: opencodeLayout("enabled", true, "mcp"),
			newer:   new(opencodeLayout("disabled", false, "mcp", "servers")),
			user:    []string{"$xdg/opencode/opencode.json", "$xdg/opencode/opencode.jsonc"},
			project: []string{"opencode.json", "opencode.jsonc"},
			others:  []string{"$OPENCODE_CONFIG", "$OPENCODE_CONFIG_DIR/opencode.json*"},
		},
		{ID: "goose", Title: "Goose", layout: layout{key: []string{"extensions"}, entry: gooseEntry}, user: []string{
			"windows:$GOOSE_PATH_ROOT/config/config.yaml|$apps/Block/goose/config/config.yaml",
			"unix:$GOOSE_PATH_ROOT/config/config.yaml|$xdg/goose/config.yaml",
		}},
		{
			ID: "oh-my-pi", Title: "oh-my-pi", variables: shellStyle, interprets: "^!", layout: typed, sign: "~/$omp",
			user:    []string{"~/$omp/profiles/$ompProfile/agent/mcp.json|$PI_CODING_AGENT_DIR/mcp.json|~/$omp/agent/mcp.json"},
			project: []string{".omp/mcp.json"},
			others:  []string{"~/$omp/profiles/*/agent/mcp.json"},
		},
		{
			ID: "kiro", Title: "Kiro", variables: shellStyle, layout: plain, sign: "~/.kiro",
			user: []string{"~/.kiro/settings/mcp.json"}, project: []string{".kiro/settings/mcp.json"},
		},
		{
			ID: "junie", Title: "Junie", layout: plain, sign: "~/.junie",
			user: []string{"~/.junie/mcp/mcp.json"}, project: []string{".junie/mcp/mcp.json"},
		},
		{
			ID: "lm-studio", Title: "LM Studio", layout: plain,
			user: []string{"~/.lmstudio/mcp.json", "~/.cache/lm-studio/mcp.json"},
		},
	}
}

// under is the common layout: "command", "args" and "env", and any further members.
func under(key string, further ...*node) layout {
	return layout{key: []string{key}, entry: func(s Server) *node {
		return document.NewObject(slices.Concat(further, launch(s, "command", "env"))...)
	}}
}

// bare is a layout without its wrapping key, which .mcp.json allows.
func bare(wrapped layout) *layout { return &layout{entry: wrapped.entry} }

func continueLayout() layout {
	return layout{
		key: []string{"mcpServers"}, list: true,
		preamble: []*node{member("name", "Local Config"), member("version", "1.0.0"), member("schema", "v1")},
		entry: func(s Server) *node {
			return document.NewObject(append([]*node{member("name", s.Name)}, launch(s, "command", "env")...)...)
		},
	}
}

func opencodeLayout(toggle string, value bool, key ...string) layout {
	return layout{key: key, entry: func(s Server) *node {
		return document.NewObject(member("type", "local"), document.NewStrings(s.words()...).As("command"),
			environment(s).As("environment"), document.NewLiteral(value).As(toggle))
	}}
}

// codexEntry names the variables that the arguments refer to, since Codex passes on no others.
func codexEntry(s Server) *node {
	var forwarded *node
	if names := s.Inherited(); len(names) > 0 {
		forwarded = document.NewStrings(names...).As("env_vars")
	}
	return document.NewObject(append(launch(s, "command", "env"), forwarded)...)
}

func gooseEntry(s Server) *node {
	return document.NewObject(slices.Concat(
		[]*node{member("type", "stdio"), member("name", s.Name), member("description", ""), document.NewLiteral(true).As("enabled")},
		launch(s, "cmd", "envs"),
		[]*node{document.NewLiteral(300).As("timeout")},
	)...)
}

func launch(s Server, commandKey, envKey string) []*node {
	return []*node{member(commandKey, s.Command), document.NewStrings(s.Args...).As("args"), environment(s).As(envKey)}
}

// environment returns nil if the server has no variables.
func environment(s Server) *node {
	if len(s.Env) == 0 {
		return nil
	}
	var variables []*node
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		variables = append(variables, member(name, s.Env[name]))
	}
	return document.NewObject(variables...)
}

func member(key, value string) *node { return document.NewString(value).As(key) }
