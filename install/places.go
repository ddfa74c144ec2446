package install

import (
	"cmp"
	"os"
	"path"
	"path/filepath"
)

// locations are a host's files on one system. A file's syntax follows from its extension.
type locations struct {
	// user and project take new entries, best first: the first that exists, else the first whose
	// folder exists, else the first.
	user, project []string
	// fresh, if set, is the user's file where none has a folder.
	fresh string
	// otherUser and otherProject may hold entries, but get no new ones.
	otherUser, otherProject []string
	// sign shows that the host is installed, where the user file's folder does not.
	sign string
}

// places makes paths from names with slashes. "" is a path that does not apply.
type places struct{ System }

func (s System) locate(host Host) locations {
	if host.files == nil {
		return locations{}
	}
	return host.files(places{s})
}

func paths(all ...string) []string { return all }

func in(folder, name string) string {
	if folder == "" {
		return ""
	}
	return filepath.Join(folder, name)
}

func (p places) home(name string) string { return in(p.Home, name) }

func (p places) env(variable, name string) string { return in(p.Getenv(variable), name) }

func (p places) project(names ...string) (all []string) {
	for _, name := range names {
		all = append(all, in(p.Project, name))
	}
	return all
}

// on limits a path to one system.
func (p places) on(system, file string) string {
	if p.OS != system {
		return ""
	}
	return file
}

// xdg is in ~/.config or, outside Windows, XDG_CONFIG_HOME.
func (p places) xdg(name string) string {
	usual := p.home(".config/" + name)
	return cmp.Or(p.on("windows", usual), p.env("XDG_CONFIG_HOME", name), usual)
}

// apps is in the system's folder for application settings.
func (p places) apps(name string) string {
	return cmp.Or(p.on("windows", cmp.Or(p.env("APPDATA", name), p.home("AppData/Roaming/"+name))),
		p.on("darwin", p.home("Library/Application Support/"+name)), p.xdg(name))
}

// glob returns rest within each match in a folder. Unlike filepath.Glob, it takes the folder literally.
func glob(folder, pattern, rest string) (found []string) {
	entries, _ := os.ReadDir(folder) // a missing folder has no matches
	for _, entry := range entries {
		if matches, _ := path.Match(pattern, entry.Name()); matches {
			found = append(found, filepath.Join(folder, entry.Name(), rest))
		}
	}
	return found
}

func exists(file string) bool {
	_, err := os.Stat(file)
	return err == nil
}
