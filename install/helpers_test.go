package install

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

const tether = "/opt/bin/mcp-tether"

func example() Server {
	return Server{Name: "notes", Command: tether, Args: []string{"https://notes.example/mcp"}}
}

// grammar has a flag of each kind. The tests of the built binary use the bridge's own.
func grammar() Grammar {
	g := Grammar{
		"--debug": {}, "--aws": {},
		"--header":                   {TakesValue: true, Repeats: true, Expands: true, Holds: HoldsHeader},
		"--idp-client-secret":        {TakesValue: true, Expands: true, Holds: HoldsSecret},
		"--static-oauth-client-info": {TakesValue: true, Expands: true, Holds: HoldsJSON},
		"--ignore-tool":              {TakesValue: true, Repeats: true},
	}
	for flag, holds := range map[string]Content{
		"--header-file": HoldsPath, "--ca-file": HoldsPath, "--client-key": HoldsPath, "--state-dir": HoldsFolder, "--header-command": HoldsCommand,
		"--proxy": HoldsProxy, "--authorize-param": HoldsPair, "--resource": HoldsPublic, answerWithinFlag: "", "--aws-profile": "",
	} {
		g[flag] = Flag{TakesValue: true, Holds: holds}
	}
	return g
}

// scratch returns a system with an empty home and project. Variables are given relative to the home.
func scratch(t testing.TB, system string, env map[string]string) System {
	root := t.TempDir()
	s := System{OS: system, Home: filepath.Join(root, "home [1]"), Project: filepath.Join(root, "project"), StateDir: filepath.Join(root, "state")}
	s.Commands, s.Flags = []string{tether}, grammar()
	s.Getenv = func(name string) string {
		if env[name] == "" {
			return ""
		}
		return filepath.Join(s.Home, env[name])
	}
	for _, folder := range []string{s.Home, s.Project} {
		must(t, os.Mkdir(folder, 0o700))
	}
	return s
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func hostCalled(id string) Host {
	return Hosts()[slices.IndexFunc(Hosts(), func(c Host) bool { return c.ID == id })]
}

func write(t testing.TB, path, content string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(content), 0o600))
}

func read(t testing.TB, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return string(content)
}

// userFile returns a host's file in a fresh home, with the given content.
func userFile(t testing.TB, id, content string) (System, File) {
	t.Helper()
	s := scratch(t, "linux", nil)
	file, err := s.Target(hostCalled(id), false)
	must(t, err)
	write(t, file.Path, content)
	return s, file
}

func apply(t testing.TB, change *Change, err error) *Change {
	t.Helper()
	must(t, err)
	_, err = change.Apply(t.Context())
	must(t, err)
	return change
}

func install(t testing.TB, s System, file File, server Server) *Change {
	t.Helper()
	change, err := s.Install(file, server)
	return apply(t, change, err)
}

func uninstall(t testing.TB, s System, file File, name string) *Change {
	t.Helper()
	change, err := s.Uninstall(file, name, file.Shared, s.RunsTether)
	return apply(t, change, err)
}

func migrate(t testing.TB, s System, file File) *Change {
	t.Helper()
	change, err := s.Migrate(file, Migration{Command: tether})
	return apply(t, change, err)
}

// tree lists everything below a folder.
func tree(t testing.TB, folder string) (paths []string) {
	must(t, fs.WalkDir(os.DirFS(folder), ".", func(path string, _ fs.DirEntry, err error) error {
		paths = append(paths, path)
		return err
	}))
	return paths[1:]
}
