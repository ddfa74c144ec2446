// Package install adds mcp-tether to the config files of MCP hosts, finds, changes and removes its
// entries, and puts it in the place of mcp-remote.
//
// Work has two steps. A System plans a Change, which can be shown as a diff; Change.Apply
// then writes it. Only the entry's own bytes change, and a file that does not parse is left alone.
package install

import (
	"cmp"
	"slices"

	"github.com/mcp-tether/mcp-tether/install/internal/document"
	"github.com/mcp-tether/mcp-tether/internal/placeholder"
)

// A Host is a program that starts MCP servers. Only those from Hosts have files.
type Host struct {
	ID    string // as given to --client
	Title string
	// Caveat is what a person should know once the host's file has changed, if anything.
	Caveat string

	files func(places) locations
	// hides names a file beside the user's that the host would stop reading if that were created.
	hides string
	// reserved are entry names that the host keeps for itself.
	reserved []string
	// variables is how the host refers to an environment variable, if it is known to fill any in.
	variables placeholder.Style
	// bareVariables is set if it also fills in $NAME, and runsValues if it runs a variable's value that starts with "!".
	bareVariables, runsValues bool
	// stripsEnv is set if it is known to give a server only a few of its own variables.
	stripsEnv bool
	// answerWithin is set if its limit on a call cannot be raised, or its cancellation does not name the time-out.
	answerWithin string

	layout layout
	// newer is used in place of layout in a file that already has its shape.
	newer *layout
}

// underAMinute leaves room within the shortest limit that such hosts have been seen with.
const underAMinute = "50s"

// Hosts returns the known hosts. To add one, add a row.
func Hosts() []Host {
	stdio := member("type", "stdio")
	plain := under("mcpServers")
	typed := under("mcpServers", stdio)
	vscode := under("servers", stdio)
	vscodeSettings := &layout{key: []string{"mcp", "servers"}, entry: vscode.entry}
	copilot := under("mcpServers", stdio, document.NewStrings("*").As("tools"))
	return []Host{
		{
			ID: "claude-desktop", Title: "Claude Desktop", layout: plain, stripsEnv: true, answerWithin: underAMinute,
			Caveat: "Claude Desktop may undo this while it runs. If it does, quit it and run this command again.",
			files: func(p places) locations {
				const file = "Claude/claude_desktop_config.json"
				packaged := glob(p.on("windows", p.env("LOCALAPPDATA", "Packages")), "Claude_*", "LocalCache/Roaming/"+file)
				return locations{user: append(packaged, p.apps(file)), fresh: p.apps(file)}
			},
		},
		{
			ID: "claude-code", Title: "Claude Code", variables: placeholder.Shell, layout: typed, newer: bare(typed),
			reserved: []string{"workspace", "claude-in-chrome", "computer-use"},
			files: func(p places) locations {
				return locations{
					user:    paths(cmp.Or(p.env("CLAUDE_CONFIG_DIR", ".claude.json"), p.home(".claude.json"))),
					project: p.project(".mcp.json"), sign: p.home(".claude"),
				}
			},
		},
		{ID: "vscode", Title: "VS Code", variables: placeholder.VSCode, layout: vscode, newer: vscodeSettings, files: vscodeFiles("Code", ".vscode-server")},
		{
			ID: "vscode-insiders", Title: "VS Code Insiders", variables: placeholder.VSCode, layout: vscode, newer: vscodeSettings,
			files: vscodeFiles("Code - Insiders", ".vscode-server-insiders"),
		},
		{ID: "cursor", Title: "Cursor", variables: placeholder.VSCode, layout: plain, files: homeAndProject(".cursor", "mcp.json")},
		{ID: "windsurf", Title: "Windsurf", variables: placeholder.VSCode, layout: plain, files: func(p places) locations {
			devin, codeium := cmp.Or(p.on("windows", p.apps("devin")), p.xdg("devin")), p.home(".codeium/windsurf/mcp_config.json")
			return locations{
				user: paths(in(devin, "mcp_config.json"), codeium), fresh: codeium,
				otherUser: paths(p.home(".codeium/mcp_config.json"), in(devin, "config.json")), otherProject: p.project(".devin/mcp_config.json"),
			}
		}},
		{ID: "zed", Title: "Zed", layout: under("context_servers"), files: func(p places) locations {
			folder := cmp.Or(p.on("windows", p.apps("Zed")), p.on("darwin", p.home(".config/zed")), p.env("FLATPAK_XDG_CONFIG_HOME", "zed"), p.xdg("zed"))
			return locations{user: paths(in(folder, "settings.json")), project: p.project(".zed/settings.json")}
		}},
		{ID: "continue", Title: "Continue", layout: continueLayout(), hides: "config.json", stripsEnv: true, files: func(p places) locations {
			folder := cmp.Or(p.env("CONTINUE_GLOBAL_DIR", ""), p.home(".continue"))
			dropIns := func(folder string) []string {
				return slices.Concat(glob(in(folder, "mcpServers"), "*.y*ml", ""), glob(in(folder, "mcpServers"), "*.json", ""))
			}
			return locations{
				user: paths(in(folder, "config.yaml")), project: p.project(".continue/mcpServers/mcp-tether.yaml"),
				otherUser: dropIns(folder), otherProject: dropIns(in(p.Project, ".continue")),
			}
		}},
		// Without a timeout, Cline's CLI allows a server 3 seconds to start.
		{ID: "cline", Title: "Cline", variables: placeholder.VSCode, layout: under("mcpServers", document.NewLiteral(60).As("timeout")), files: clineFiles},
		{
			ID: "codex", Title: "Codex", layout: layout{key: []string{"mcp_servers"}, entry: codexEntry}, stripsEnv: true, answerWithin: underAMinute,
			files: func(p places) locations {
				return locations{user: paths(cmp.Or(p.env("CODEX_HOME", "config.toml"), p.home(".codex/config.toml"))), project: p.project(".codex/config.toml")}
			},
		},
		{ID: "gemini", Title: "Gemini CLI", variables: placeholder.Shell, bareVariables: true, layout: plain, files: func(p places) locations {
			const file = ".gemini/settings.json"
			return locations{user: paths(cmp.Or(p.env("GEMINI_CLI_HOME", file), p.home(file))), project: p.project(file)}
		}},
		{
			ID: "copilot", Title: "Copilot CLI", variables: placeholder.Shell, bareVariables: true, layout: copilot, newer: bare(copilot),
			files: func(p places) locations {
				folder := cmp.Or(p.env("COPILOT_HOME", ""), p.home(".copilot"))
				return locations{user: paths(in(folder, "mcp-config.json")), project: p.project(".mcp.json", ".github/mcp.json")}
			},
		},
		{
			ID: "opencode", Title: "opencode", variables: placeholder.Opencode, layout: opencodeLayout("enabled", true, "mcp"),
			newer: new(opencodeLayout("disabled", false, "mcp", "servers")),
			files: func(p places) locations {
				return locations{
					user:         paths(p.xdg("opencode/opencode.json"), p.xdg("opencode/opencode.jsonc")),
					project:      p.project("opencode.json", "opencode.jsonc"),
					otherUser:    append(glob(p.env("OPENCODE_CONFIG_DIR", ""), "opencode.json*", ""), p.env("OPENCODE_CONFIG", ""), p.xdg("opencode/config.json")),
					otherProject: p.project(".opencode/opencode.json", ".opencode/opencode.jsonc"),
				}
			},
		},
		{ID: "goose", Title: "Goose", layout: layout{key: []string{"extensions"}, entry: gooseEntry}, files: func(p places) locations {
			folder := cmp.Or(p.env("GOOSE_PATH_ROOT", "config"), p.on("windows", p.apps("Block/goose/config")), p.xdg("goose"))
			return locations{user: paths(in(folder, "config.yaml"))}
		}},
		{ID: "oh-my-pi", Title: "oh-my-pi", variables: placeholder.Shell, runsValues: true, layout: typed, files: ohMyPiFiles},
		{ID: "kiro", Title: "Kiro", variables: placeholder.Shell, layout: plain, files: homeAndProject(".kiro", "settings/mcp.json")},
		{ID: "junie", Title: "Junie", layout: plain, files: homeAndProject(".junie", "mcp/mcp.json")},
		{ID: "lm-studio", Title: "LM Studio", layout: plain, files: func(p places) locations {
			return locations{user: paths(p.home(".lmstudio/mcp.json"), p.home(".cache/lm-studio/mcp.json"))}
		}},
	}
}

// homeAndProject is for a host with the same folder in the home and in a project.
func homeAndProject(folder, file string) func(places) locations {
	return func(p places) locations {
		return locations{user: paths(in(p.home(folder), file)), project: p.project(folder + "/" + file), sign: p.home(folder)}
	}
}

func vscodeFiles(edition, remote string) func(places) locations {
	return func(p places) locations {
		user, remoteData := p.apps(edition+"/User"), p.home(remote+"/data")
		return locations{
			user: paths(in(user, "mcp.json")), project: p.project(".vscode/mcp.json"),
			otherUser: append(glob(in(user, "profiles"), "*", "mcp.json"),
				in(user, "settings.json"), in(remoteData, "User/mcp.json"), in(remoteData, "Machine/settings.json")),
			otherProject: p.project(".vscode/settings.json"),
		}
	}
}

func clineFiles(p places) locations {
	const file = "settings/cline_mcp_settings.json"
	const extension = "User/globalStorage/saoudrizwan.claude-dev/" + file
	current := cmp.Or(p.env("CLINE_MCP_SETTINGS_PATH", ""), p.env("CLINE_DATA_DIR", file), p.env("CLINE_DIR", "data/"+file), p.home(".cline/data/"+file))
	return locations{
		user: paths(current, p.apps("Code/"+extension)), sign: p.home(".cline"),
		otherUser: paths(p.apps("Code - Insiders/"+extension), p.apps("Cursor/"+extension), p.home(".vscode-server/data/"+extension)),
	}
}

func ohMyPiFiles(p places) locations {
	root := p.home(cmp.Or(p.Getenv("PI_CONFIG_DIR"), ".omp"))
	agent := cmp.Or(p.env("PI_CODING_AGENT_DIR", ""), in(root, "agent"))
	if profile := cmp.Or(p.Getenv("OMP_PROFILE"), p.Getenv("PI_PROFILE"), "default"); profile != "default" {
		agent = in(root, "profiles/"+profile+"/agent")
	}
	return locations{
		user: paths(in(agent, "mcp.json")), project: p.project(".omp/mcp.json"), sign: root,
		otherUser: glob(in(root, "profiles"), "*", "agent/mcp.json"),
	}
}
