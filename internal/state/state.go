// Package state keeps the files under ~/.mcp-tether: private, versioned, written atomically,
// and shared between processes through OS locks, since hosts kill their copies without warning.
package state

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"

	"github.com/mcp-tether/mcp-tether/internal/atomicfile"
)

// A Dir is a folder of state files. It is created by the first write.
type Dir string

// Locate returns the root folder: the one given, else the default in the home folder.
// It ignores XDG_*, because hosts strip those variables and a terminal login must land
// where the host's copy looks.
func Locate(given string) (Dir, error) {
	if given != "" {
		absolute, err := filepath.Abs(given)
		return Dir(absolute), err
	}
	home, err := os.UserHomeDir()
	if err != nil { // a host may start the bridge with no environment at all
		account, unknown := user.Current()
		if unknown != nil {
			return "", fmt.Errorf("%w: set --state-dir or MCP_TETHER_HOME", err)
		}
		home = account.HomeDir
	}
	return Dir(filepath.Join(home, ".mcp-tether")), nil
}

const digestSize = 10

// Digest condenses parts into a file name that reveals none of them.
func Digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:digestSize])
}

// IsDigest reports whether a name could be from Digest.
func IsDigest(name string) bool {
	sum, err := hex.DecodeString(name)
	return err == nil && len(sum) == digestSize
}

// Server returns the root's folder for one server URL. Files in it that depend on who is
// signed in carry a Digest of the identity in their name.
func (d Dir) Server(url string) Dir { return Dir(d.Path("servers", Digest(url))) }

// MaxAccountName keeps the name of an account's folder within what file systems allow.
const MaxAccountName = 100

// Account returns a server's folder for one --account, which is laid out like the server's own.
// The name is in hex, so that any text is safe and file systems that ignore case keep names apart.
func (d Dir) Account(name string) Dir {
	if name == "" {
		return d
	}
	return Dir(d.Path("accounts", hex.EncodeToString([]byte(name))))
}

// Accounts returns a server's own folder, and then those of its accounts.
func (d Dir) Accounts() []Dir {
	dirs := []Dir{d}
	entries, _ := os.ReadDir(d.Path("accounts")) // no folder, no accounts
	for _, entry := range entries {
		if entry.IsDir() {
			dirs = append(dirs, Dir(d.Path("accounts", entry.Name())))
		}
	}
	return dirs
}

// AccountName undoes Account. It is "" for a server's own folder.
func (d Dir) AccountName() string {
	if filepath.Base(filepath.Dir(string(d))) != "accounts" {
		return ""
	}
	name, _ := hex.DecodeString(filepath.Base(string(d)))
	return string(name)
}

// ServerID returns the name of the server's folder, also for one of its accounts.
func (d Dir) ServerID() string {
	if d.AccountName() != "" {
		return filepath.Base(d.Path("..", ".."))
	}
	return filepath.Base(string(d))
}

// Servers returns the root's folder of every server and account that has one.
func (d Dir) Servers() ([]Dir, error) {
	entries, err := Dir(d.Path("servers")).List()
	var dirs []Dir
	for _, entry := range entries {
		if entry.IsDir() {
			dirs = append(dirs, Dir(d.Path("servers", entry.Name())).Accounts()...)
		}
	}
	return dirs, err
}

// Path names a file in the folder.
func (d Dir) Path(names ...string) string {
	return filepath.Join(string(d), filepath.Join(names...))
}

// Create makes the folder and its parents, readable by the owner only.
func (d Dir) Create() error { return d.Do(func() error { return os.MkdirAll(string(d), 0o700) }) }

// List returns what the folder holds, by name. A missing folder holds nothing.
func (d Dir) List() ([]fs.DirEntry, error) {
	entries, err := d.fetch(func() ([]fs.DirEntry, error) { return os.ReadDir(string(d)) })
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return entries, err
}

// Stat describes a file.
func (d Dir) Stat(name string) (fs.FileInfo, error) {
	return d.fetch(func() (fs.FileInfo, error) { return os.Stat(d.Path(name)) })
}

// Exists reports whether a file is known to be there.
func (d Dir) Exists(name string) bool {
	_, err := d.Stat(name)
	return err == nil
}

// Remove deletes a file, or a folder with all that it holds. A missing one is no error.
func (d Dir) Remove(name string) error {
	return d.Do(func() error { return os.RemoveAll(d.Path(name)) })
}

// Clear deletes a server's or an account's folder, but not the folders of other accounts in it.
func (d Dir) Clear() error {
	entries, err := d.List()
	for _, entry := range entries {
		if entry.Name() != "accounts" {
			err = errors.Join(err, d.Remove(entry.Name()))
		}
	}
	_ = os.Remove(string(d)) // only if it is empty
	return err
}

// Check reports a file that stands where the folder would be. Windows says only that nothing is found in it.
func (d Dir) Check() error {
	for path := string(d); path != filepath.Dir(path); path = filepath.Dir(path) {
		if info, err := os.Stat(path); err == nil && !info.IsDir() {
			return fmt.Errorf("%s is not a directory, so it cannot hold the state folder", path)
		}
	}
	return nil
}

// Rename gives a file another name in the folder.
func (d Dir) Rename(from, to string) error {
	return d.Do(func() error { return atomicfile.Replace(d.Path(from), d.Path(to)) })
}

func (d Dir) read(name string) ([]byte, error) {
	return d.fetch(func() ([]byte, error) { return atomicfile.ReadFile(d.Path(name)) })
}

type envelope struct {
	Version int             `json:"version"`
	Data    json.RawMessage `json:"data"`
}

var (
	// ErrDamaged is wrapped by Load when a file cannot be decoded.
	ErrDamaged = errors.New("the file is damaged")
	// ErrNewer is wrapped by Load when a later release wrote the file. It must be left alone.
	ErrNewer = errors.New("a newer mcp-tether wrote the file: upgrade this copy")
)

// Load decodes a file that Save wrote. A missing file gives fs.ErrNotExist.
func (d Dir) Load(name string, version int, into any) error {
	content, err := d.read(name)
	if err != nil {
		return err
	}
	var file envelope
	switch err := json.Unmarshal(content, &file); {
	case err == nil && file.Version > version:
		return fmt.Errorf("%s: %w", d.Path(name), ErrNewer)
	case err != nil || file.Version != version || json.Unmarshal(file.Data, into) != nil:
		return fmt.Errorf("%s: %w", d.Path(name), ErrDamaged)
	}
	return nil
}

// Save replaces a file with value as JSON, under a format version.
func (d Dir) Save(name string, version int, value any) error {
	content, err := encode(version, value)
	if err != nil {
		return err
	}
	if err := d.Create(); err != nil {
		return err
	}
	return d.Do(func() error { return atomicfile.Write(d.Path(name), content, 0o600) })
}

// Holds reports whether a file is just what Save would write, in a fraction of the time of Load.
func (d Dir) Holds(name string, version int, value any) bool {
	stored, err := d.read(name)
	if err != nil {
		return false
	}
	content, err := encode(version, value)
	return err == nil && bytes.Equal(stored, content)
}

// encode keeps a json.RawMessage byte for byte, which json.Marshal would not.
func encode(version int, value any) (content []byte, err error) {
	data, isRaw := value.(json.RawMessage)
	if !isRaw {
		data, err = json.Marshal(value)
	}
	return slices.Concat(fmt.Appendf(nil, `{"version":%d,"data":`, version), data, []byte("}\n")), err
}
