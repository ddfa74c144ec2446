package install

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"github.com/mcp-tether/mcp-tether/internal/atomicfile"
	"github.com/mcp-tether/mcp-tether/internal/state"
)

var (
	errOvertaken = errors.New("another program is changing it")
	errReadOnly  = errors.New("it is read-only: make it writable, or edit it by hand as --dry-run shows")
)

// Apply writes the change atomically and returns the path of the backup, if there was a file.
// If the file has changed since the plan, the same edit is made to what it holds now.
func (c *Change) Apply(ctx context.Context) (backup string, err error) {
	if c.Empty() {
		return "", nil
	}
	unlock, err := state.Dir(c.system.StateDir).Lock(ctx, "install")
	if err != nil {
		return "", c.unchanged(noBackup(err))
	}
	defer unlock()
	// Hosts ignore the lock and rewrite their files at any time.
	for range 5 {
		if c.current() {
			if backup, err = c.write(); !errors.Is(err, errOvertaken) {
				return backup, c.unchanged(err)
			}
		}
		fresh, err := c.system.plan(c.File, c.edit)
		if err != nil || fresh.Empty() {
			return "", err
		}
		if !slices.EqualFunc(fresh.Old, c.Old, Server.RunsLike) {
			break
		}
		*c = *fresh
	}
	return "", c.unchanged(fmt.Errorf("%w: quit %s and try again", errOvertaken, c.File.Host.Title))
}

func (c *Change) unchanged(cause error) error {
	if cause == nil {
		return nil
	}
	return fmt.Errorf("%s is unchanged, since %w", c.File.Path, cause)
}

// explainHeldOpen adds the usual cause on Windows, which says only "Access is denied" or "sharing violation".
func explainHeldOpen(err error) error {
	if err == nil || runtime.GOOS != "windows" {
		return err
	}
	return fmt.Errorf("%w (the host may be holding the file open: quit it and try again)", err)
}

func noBackup(cause error) error { return fmt.Errorf("no backup can be kept: %w", cause) }

// current reports whether the file holds the bytes that the plan started from.
func (c *Change) current() bool {
	content, info, err := readConfig(c.target)
	same := err == nil && (info == nil) == (c.info == nil) && bytes.Equal(content, c.before)
	c.info = info
	return same
}

// untouched is a quick check, for the last moment, that nothing was written since current.
func (c *Change) untouched() bool {
	info, err := os.Stat(c.target)
	if err != nil || c.info == nil {
		return c.info == nil && err != nil
	}
	return os.SameFile(info, c.info) && info.Size() == c.info.Size() && info.ModTime().Equal(c.info.ModTime())
}

// write does all that is slow first, so that only a rename follows the last look at the file.
func (c *Change) write() (backup string, err error) {
	if c.info != nil && c.info.Mode()&0o200 == 0 {
		return "", errReadOnly // a rename would get past that
	}
	created := 0
	for path := c.target; !exists(path); path = filepath.Dir(path) {
		created++
	}
	staged := filepath.Join(filepath.Dir(c.target), "."+Program+"-"+rand.Text())
	defer func() { _ = os.Remove(staged) }()
	replace := func() error { return atomicfile.Replace(staged, c.target) }

	var staging sync.WaitGroup
	var stagingErr error
	if c.receipt != nil && c.receipt.Created > 0 {
		replace = c.removeCreated
	} else {
		staging.Go(func() { stagingErr = c.stage(staged) })
	}
	if c.residue != nil {
		staging.Go(func() { c.keepReceipt(created) })
	}
	backup, err = c.keepBackup()
	switch staging.Wait(); {
	case err != nil:
		return "", noBackup(err)
	case stagingErr != nil:
		return "", fmt.Errorf("nothing can be written beside it: %w", stagingErr)
	case !c.untouched():
		return "", errOvertaken
	}
	if err := replace(); err != nil {
		return "", fmt.Errorf("it cannot be replaced: %w", explainHeldOpen(err))
	}
	if c.receipt != nil {
		c.replaceReceipt(c.receipt.Residue)
	}
	return backup, nil
}

// stage writes the new content to path, with the mode and the owner of the file.
func (c *Change) stage(path string) error {
	mode, folderMode := fs.FileMode(0o600), fs.FileMode(0o700)
	if c.File.Shared {
		mode, folderMode = 0o644, 0o755
	}
	if c.info != nil {
		mode = c.info.Mode().Perm()
	}
	if err := os.MkdirAll(filepath.Dir(path), folderMode); err != nil {
		return err
	}
	if err := atomicfile.Write(path, c.after, mode); err != nil {
		return err
	}
	keepOwner(path, c.info)
	return nil
}
