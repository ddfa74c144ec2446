package install

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the golden files")

// TestGolden installs for every host into an empty home and project, then uninstalls.
func TestGolden(t *testing.T) {
	for system, command := range map[string]string{
		"linux":   "/usr/bin/mcp-tether",
		"darwin":  "/opt/homebrew/bin/mcp-tether",
		"windows": `C:\Users\Zoë Doe\scoop\apps\mcp-tether\current\mcp-tether.exe`,
	} {
		t.Run(system, func(t *testing.T) {
			var got strings.Builder
			for _, host := range Hosts() {
				got.WriteString(installEverywhere(t, scratch(t, system, nil), host, command))
			}
			golden := filepath.Join("testdata", system+".golden")
			if *update {
				must(t, os.WriteFile(golden, []byte(got.String()), 0o644))
			}
			if want := strings.ReplaceAll(read(t, golden), "\r\n", "\n"); got.String() != want {
				t.Errorf("%s differs (see go test -update); got\n%s", golden, &got)
			}
		})
	}
}

// installEverywhere returns the paths and contents of a host's user and project files.
func installEverywhere(t *testing.T, s System, host Host, command string) string {
	var got strings.Builder
	server := example()
	server.Args = append(server.Args, "--header", "Authorization: Bearer ${TOKEN}")
	server.Command, server.Env = command, map[string]string{"HTTPS_PROXY": "http://proxy.example:3128"}
	for _, project := range []bool{false, true} {
		file, err := s.Target(host, project)
		if err != nil {
			fmt.Fprintf(&got, "== %s: %v\n\n", host.ID, err)
			continue
		}
		if project {
			server.Command, server.Env = Program, nil
		}
		install(t, s, file, server)
		path := strings.NewReplacer(s.Home, "~", s.Project, ".").Replace(file.Path)
		fmt.Fprintf(&got, "== %s: %s\n%s\n", host.ID, filepath.ToSlash(path), read(t, file.Path))
		if again := install(t, s, file, server); !again.Empty() {
			t.Errorf("%s: a second install changes\n%s", host.ID, again.Diff())
		}
		uninstall(t, s, file, server.Name)
	}
	if left := append(tree(t, s.Home), tree(t, s.Project)...); len(left) > 0 {
		t.Errorf("%s: uninstall left %v", host.ID, left)
	}
	return got.String()
}

func TestTargetFollowsVariablesAndExistingFiles(t *testing.T) {
	const (
		msix    = "Local/Packages/Claude_pzs8sxrjxfjjc/LocalCache/Roaming/Claude/"
		desktop = "claude_desktop_config.json"
		cline   = "settings/cline_mcp_settings.json"
	)
	windows := map[string]string{"APPDATA": "Roaming", "LOCALAPPDATA": "Local"}
	for _, c := range []struct {
		system, id string
		env        map[string]string
		existing   []string
		want       string
	}{
		{"windows", "claude-desktop", windows, []string{msix + desktop, "Roaming/Claude/" + desktop}, msix + desktop},
		{"windows", "claude-desktop", windows, []string{msix + "log", "Roaming/Claude/" + desktop}, "Roaming/Claude/" + desktop},
		{"windows", "claude-desktop", windows, []string{msix + "log"}, msix + desktop},
		{"windows", "windsurf", windows, []string{"Roaming/devin/x"}, "Roaming/devin/mcp_config.json"},
		{"linux", "windsurf", nil, []string{".config/devin/x", ".codeium/windsurf/mcp_config.json"}, ".codeium/windsurf/mcp_config.json"},
		{"linux", "claude-desktop", map[string]string{"XDG_CONFIG_HOME": "x"}, nil, "x/Claude/" + desktop},
		{"linux", "zed", map[string]string{"XDG_CONFIG_HOME": "x", "FLATPAK_XDG_CONFIG_HOME": "f"}, nil, "f/zed/settings.json"},
		{"darwin", "zed", map[string]string{"XDG_CONFIG_HOME": "x"}, nil, ".config/zed/settings.json"},
		{"linux", "claude-code", map[string]string{"CLAUDE_CONFIG_DIR": "c"}, nil, "c/.claude.json"},
		{"linux", "codex", map[string]string{"CODEX_HOME": "c"}, []string{".codex/config.toml"}, "c/config.toml"},
		{"linux", "gemini", map[string]string{"GEMINI_CLI_HOME": "g"}, nil, "g/.gemini/settings.json"},
		{"linux", "cline", map[string]string{"CLINE_DIR": "a", "CLINE_DATA_DIR": "b"}, nil, "b/" + cline},
		{"linux", "cline", map[string]string{"CLINE_DIR": "a", "CLINE_MCP_SETTINGS_PATH": "s.json"}, nil, "s.json"},
		{"linux", "opencode", nil, []string{".config/opencode/opencode.jsonc"}, ".config/opencode/opencode.jsonc"},
		{"windows", "goose", map[string]string{"GOOSE_PATH_ROOT": "g"}, nil, "g/config/config.yaml"},
	} {
		s := scratch(t, c.system, c.env)
		for _, path := range c.existing {
			write(t, filepath.Join(s.Home, path), "")
		}
		if file, _ := s.Target(hostCalled(c.id), false); file.Path != filepath.Join(s.Home, c.want) {
			t.Errorf("%s on %s: got %s, want %s", c.id, c.system, file.Path, c.want)
		}
	}
}

func TestTargetFollowsOhMyPisProfiles(t *testing.T) {
	for want, env := range map[string]map[string]string{
		".omp/agent":            {"OMP_PROFILE": "default"},
		".omp/profiles/a/agent": {"PI_PROFILE": "a"},
		".pi/profiles/b/agent":  {"PI_CONFIG_DIR": ".pi", "OMP_PROFILE": "b", "PI_PROFILE": "a"},
		".pi/agent":             {"PI_CONFIG_DIR": ".pi"},
	} {
		s := scratch(t, "linux", nil)
		s.Getenv = func(name string) string { return env[name] }
		if file, _ := s.Target(hostCalled("oh-my-pi"), false); file.Path != filepath.Join(s.Home, want, "mcp.json") {
			t.Errorf("%v: got %s, want it in %s", env, file.Path, want)
		}
	}
}

func TestDetect(t *testing.T) {
	s := scratch(t, "darwin", nil)
	for _, path := range []string{".claude/x", ".cursor/x", "Library/Application Support/Code/User/x", ".config/x"} {
		write(t, filepath.Join(s.Home, path), "")
	}
	var ids []string
	for _, host := range s.Detect() {
		ids = append(ids, host.ID)
	}
	if got := strings.Join(ids, " "); got != "claude-code vscode cursor" {
		t.Errorf("detected %s", got)
	}
}

func TestFilesListsASharedFileOnce(t *testing.T) {
	s := scratch(t, "linux", nil)
	s.Project = s.Home
	for _, path := range []string{".mcp.json", ".cursor/mcp.json", ".config/Code/User/profiles/a1/mcp.json"} {
		write(t, filepath.Join(s.Home, path), "{}")
	}
	var got []string
	for _, file := range s.Files(Hosts()) {
		got = append(got, fmt.Sprint(file.Host.ID, " ", file.Shared))
	}
	if want := "vscode false, cursor false, claude-code true"; strings.Join(got, ", ") != want {
		t.Errorf("got %v, want %s", got, want)
	}
}
