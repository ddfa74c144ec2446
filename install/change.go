package install

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/mcp-tether/mcp-tether/install/internal/document"
	"github.com/mcp-tether/mcp-tether/internal/atomicfile"
)

// maxFileSize is far above any real config, and refuses a wrong file before it is read.
const maxFileSize = 256 << 20

// A Change is a planned edit of one file.
type Change struct {
	File File
	// Old are the entries that go or are replaced, and New those that come.
	Old, New []Server
	// Enabled are the entries, migrated or found already installed, that the host has not switched off.
	Enabled []Server
	// Skipped are the entries that were meant but stay as they are.
	Skipped []Skip
	// Native names the entries that a migration would convert if it were asked to.
	Native []string

	system System
	edit   editFunc
	target string      // File.Path with its links followed
	info   fs.FileInfo // nil if there is no file
	before []byte
	after  []byte

	residue  []byte   // after an install: what removing the entry again would leave
	restores bool     // an uninstall, which a receipt may complete
	receipt  *receipt // the one that does
}

// A Skip is an entry that a Change leaves alone, and why.
type Skip struct{ Name, Reason string }

// An editFunc edits a document and describes the edit in a Change.
type editFunc func(*Change, *document.Document) (*document.Document, error)

func (s System) plan(file File, edit editFunc) (*Change, error) {
	if file.Host.files == nil {
		return nil, file.Host.unknown()
	}
	c := &Change{File: file, system: s, edit: edit}
	if err := c.compute(); err != nil {
		return nil, fmt.Errorf("%s: %w", file.Path, err)
	}
	return c, nil
}

func (c *Change) compute() (err error) {
	if c.target, err = followLinks(c.File.Path); err != nil {
		return err
	}
	if c.before, c.info, err = readConfig(c.target); err != nil {
		return err
	}
	doc, err := document.Parse(c.File.syntax(), c.before)
	if err == nil {
		doc, err = c.edit(c, doc)
	}
	if err != nil {
		return err
	}
	c.after = doc.Bytes()
	if c.restores && !c.Empty() {
		c.useReceipt()
	}
	return nil
}

// Empty reports whether the file is as it should be.
func (c *Change) Empty() bool { return len(c.Old) == 0 && len(c.New) == 0 }

// followLinks resolves a path even if the file that it links to does not exist yet.
func followLinks(path string) (string, error) {
	resolved, err := filepath.EvalSymlinks(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return resolved, err
	}
	if filepath.Dir(path) == path {
		return "", err
	}
	folder, err := followLinks(filepath.Dir(path))
	if err != nil {
		return "", err
	}
	switch link, err := os.Readlink(path); {
	case err != nil:
		return filepath.Join(folder, filepath.Base(path)), nil //nolint:nilerr // it is no link, only missing
	case filepath.IsAbs(link):
		return followLinks(link)
	default:
		return followLinks(filepath.Join(folder, link))
	}
}

func readConfig(path string) ([]byte, fs.FileInfo, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil, nil
	case err != nil:
		return nil, nil, err
	case !info.Mode().IsRegular():
		return nil, nil, errors.New("not a regular file")
	case info.Size() > maxFileSize:
		return nil, nil, fmt.Errorf("larger than the limit of %d MiB", maxFileSize>>20)
	}
	content, err := atomicfile.ReadFile(path)
	return content, info, explainHeldOpen(err)
}
