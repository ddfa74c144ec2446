package install

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/mcp-tether/mcp-tether/install/internal/document"
)

// A System is the machine whose hosts are configured.
type System struct {
	OS       string // as runtime.GOOS
	Home     string
	Project  string // the folder whose project files are meant
	StateDir string // takes backups and locks
	Getenv   func(name string) string
	// Executable is this program.
	Executable string
	// Commands start this program, whatever it is called. New entries in a user's file get the first.
	Commands []string
	// Flags is the bridge's grammar. Without it, only a URL and the variables are searched for secrets.
	Flags Grammar
}

// Local describes this machine, with the working folder as the project.
func Local(stateDir string) (System, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return System{}, err
	}
	project, err := os.Getwd()
	if err != nil {
		return System{}, err
	}
	s := System{OS: runtime.GOOS, Home: home, Project: project, StateDir: stateDir, Getenv: os.Getenv}
	if s.Executable, err = os.Executable(); err != nil {
		return s, err
	}
	s.Commands = []string{cmp.Or(s.LastingCopy(), StableCommand(s.Executable)), s.Executable}
	return s, nil
}

// CommandFor returns what a new entry runs, in a project's file or in the user's.
func (s System) CommandFor(shared bool) string {
	if shared || len(s.Commands) == 0 {
		return Program
	}
	return s.Commands[0]
}

// A File is one config file of one host. It need not exist.
type File struct {
	Host Host
	Path string
	// Shared marks a project's file, which may be committed and used on other machines.
	Shared bool
}

func (f File) syntax() document.Syntax {
	switch filepath.Ext(f.Path) {
	case ".toml":
		return document.TOML{}
	case ".yaml", ".yml":
		return document.YAML{}
	}
	return document.JSON{}
}

// Detect returns the hosts that have left traces in the home folder.
func (s System) Detect() []Host {
	return slices.DeleteFunc(Hosts(), func(host Host) bool {
		where := s.locate(host)
		traces := append([]string{where.sign}, where.user...)
		for _, file := range where.user {
			if folder := filepath.Dir(file); folder != filepath.Clean(s.Home) {
				traces = append(traces, folder)
			}
		}
		return !slices.ContainsFunc(traces, exists)
	})
}

// Target returns the file that takes a host's new entries: the user's, or the project's.
func (s System) Target(host Host, project bool) (File, error) {
	where := s.locate(host)
	candidates, fresh := where.user, where.fresh
	if project {
		candidates, fresh = where.project, ""
	}
	switch {
	case where.user == nil:
		return File{}, host.unknown()
	case candidates == nil:
		return File{}, fmt.Errorf("%s has no project file: leave out --project", host.Title)
	}
	first := func(test func(string) bool) string {
		if i := slices.IndexFunc(candidates, test); i >= 0 {
			return candidates[i]
		}
		return ""
	}
	path := cmp.Or(first(exists), first(func(file string) bool { return exists(filepath.Dir(file)) }), fresh, candidates[0])
	return File{Host: host, Path: path, Shared: project}, nil
}

func (h Host) unknown() error { return fmt.Errorf("%q is not one of the known hosts", h.ID) }

// Files returns the hosts' existing files, the user's before the project's.
// A file that several hosts read is listed once, for the first.
func (s System) Files(hosts []Host) []File {
	var own, shared []File
	for _, host := range hosts {
		where := s.locate(host)
		for _, path := range slices.Concat(where.user, where.otherUser) {
			own = append(own, File{Host: host, Path: path})
		}
		for _, path := range slices.Concat(where.project, where.otherProject) {
			shared = append(shared, File{Host: host, Path: path, Shared: true})
		}
	}
	var seen []fs.FileInfo
	return slices.DeleteFunc(append(own, shared...), func(file File) bool {
		info, err := os.Stat(file.Path)
		if err != nil || slices.ContainsFunc(seen, func(other fs.FileInfo) bool { return os.SameFile(info, other) }) {
			return true
		}
		seen = append(seen, info)
		return false
	})
}
