package install

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/mcp-tether/mcp-tether/install/internal/document"
)

// A System is the machine whose hosts are configured.
type System struct {
	OS       string // as runtime.GOOS
	Home     string
	Project  string // the folder whose project files are meant
	StateDir string // takes backups and locks
	Getenv   func(name string) string
}

// Local describes this machine, with the working folder as the project.
func Local(stateDir string) (System, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return System{}, err
	}
	project, err := os.Getwd()
	return System{OS: runtime.GOOS, Home: home, Project: project, StateDir: stateDir, Getenv: os.Getenv}, err
}

// A File is one config file of one host. It need not exist.
type File struct {
	Client Client
	Path   string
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
func (s System) Detect() []Client {
	return slices.DeleteFunc(Clients(), func(client Client) bool {
		traces := s.expand(client.sign)
		for _, file := range s.expand(client.user...) {
			traces = append(traces, file)
			if folder := filepath.Dir(file); folder != filepath.Clean(s.Home) {
				traces = append(traces, folder)
			}
		}
		return !slices.ContainsFunc(traces, exists)
	})
}

// Target returns the file that takes a host's new entries: the user's, or the project's.
func (s System) Target(client Client, project bool) (File, error) {
	templates := client.user
	if project {
		templates = client.project
	}
	if len(templates) == 0 {
		return File{}, fmt.Errorf("%s has no project file: leave out --project", client.Title)
	}
	paths := s.expand(templates...)
	index := slices.IndexFunc(paths, exists)
	if index < 0 {
		index = slices.IndexFunc(paths, func(file string) bool { return exists(filepath.Dir(file)) })
	}
	if index < 0 {
		certain := slices.DeleteFunc(slices.Clone(templates), func(t string) bool { return strings.Contains(t, "?") })
		paths, index = s.expand(certain...), 0
	}
	return File{Client: client, Path: paths[index], Shared: project}, nil
}

// Files returns the hosts' existing files, the user's before the project's.
// A file that several hosts read is listed once, for the first.
func (s System) Files(clients []Client) []File {
	var files []File
	var seen []fs.FileInfo
	for _, shared := range []bool{false, true} {
		for _, client := range clients {
			templates := slices.DeleteFunc(slices.Concat(client.user, client.project, client.others),
				func(template string) bool { return inProject(template) != shared })
			for _, file := range s.expand(templates...) {
				info, err := os.Stat(file)
				if err == nil && !slices.ContainsFunc(seen, func(other fs.FileInfo) bool { return os.SameFile(info, other) }) {
					seen = append(seen, info)
					files = append(files, File{Client: client, Path: file, Shared: shared})
				}
			}
		}
	}
	return files
}

func inProject(template string) bool { return !strings.ContainsAny(template, "~$") }

// expand turns templates (see Client) into paths.
func (s System) expand(templates ...string) []string {
	var paths []string
	for _, template := range templates {
		if system, rest, limited := strings.Cut(template, ":"); limited {
			if !s.is(system) {
				continue
			}
			template = rest
		}
		for alternative := range strings.SplitSeq(strings.TrimPrefix(template, "?"), "|") {
			if found, set := s.resolve(alternative); set {
				paths = append(paths, found...)
				break
			}
		}
	}
	return paths
}

// is counts the BSDs as Linux, whose conventions they share.
func (s System) is(system string) bool {
	switch system {
	case "unix":
		return s.OS != "windows"
	case "linux":
		return s.OS != "windows" && s.OS != "darwin"
	}
	return s.OS == system
}

// resolve goes name by name, so that a "*" or "[" in a variable's value stays a plain character.
func (s System) resolve(template string) (paths []string, set bool) {
	paths = []string{""}
	if inProject(template) {
		paths = []string{s.Project}
	}
	for name := range strings.SplitSeq(template, "/") {
		pattern := strings.Contains(name, "*")
		if name == "~" || strings.HasPrefix(name, "$") {
			name = s.variable(strings.TrimPrefix(name, "$"))
		}
		if name == "" {
			return nil, false
		}
		var longer []string
		for _, folder := range paths {
			if !pattern {
				longer = append(longer, filepath.Join(folder, name))
				continue
			}
			entries, _ := os.ReadDir(folder) // a missing folder has no matches
			for _, entry := range entries {
				if matches, _ := path.Match(name, entry.Name()); matches {
					longer = append(longer, filepath.Join(folder, entry.Name()))
				}
			}
		}
		paths = longer
	}
	return paths, true
}

func (s System) variable(name string) string {
	switch {
	case name == "~":
		return s.Home
	case name == "apps" && s.OS == "windows":
		return cmp.Or(s.Getenv("APPDATA"), filepath.Join(s.Home, "AppData", "Roaming"))
	case name == "apps" && s.OS == "darwin":
		return filepath.Join(s.Home, "Library", "Application Support")
	case name == "xdg" && s.OS == "windows":
		return filepath.Join(s.Home, ".config")
	case name == "apps" || name == "xdg":
		return cmp.Or(s.Getenv("XDG_CONFIG_HOME"), filepath.Join(s.Home, ".config"))
	case name == "omp":
		return cmp.Or(s.Getenv("PI_CONFIG_DIR"), ".omp")
	case name == "ompProfile":
		if profile := cmp.Or(s.Getenv("OMP_PROFILE"), s.Getenv("PI_PROFILE")); profile != "default" {
			return profile
		}
		return ""
	}
	return s.Getenv(name)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
