// Package atomicfile replaces and reads files that other processes use at the same time.
package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"time"
)

// Write replaces the file at path, so that a reader or a crash sees the old content or the new.
func Write(path string, content []byte, mode fs.FileMode) error {
	temporary, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*.tmp")
	if err != nil {
		return err
	}
	_, err = temporary.Write(content)
	err = errors.Join(err, temporary.Chmod(mode), temporary.Sync(), temporary.Close())
	if err == nil {
		err = Replace(temporary.Name(), path)
	}
	if err != nil {
		_ = os.Remove(temporary.Name())
	}
	return err
}

// Replace renames a file over another. Windows refuses that for as long as any process reads the old one.
func Replace(staged, path string) error {
	return retryOnWindows(func() error { return os.Rename(staged, path) }, func(error) bool { return true })
}

// OpenFile opens a file that another process may be replacing. A new one is private.
func OpenFile(path string, flag int) (file *os.File, err error) {
	err = retryOnWindows(func() error { file, err = os.OpenFile(path, flag, 0o600); return err }, isSharingViolation)
	return file, err
}

// ReadFile reads a file that another process may be replacing.
func ReadFile(path string) (content []byte, err error) {
	err = retryOnWindows(func() error { content, err = os.ReadFile(path); return err }, isSharingViolation)
	return content, err
}

// isSharingViolation recognizes how Windows refuses to open a file during its renaming.
func isSharingViolation(err error) bool { return errors.Is(err, syscall.Errno(32)) }

func retryOnWindows(operation func() error, passes func(error) bool) error {
	err := operation()
	for tries := 0; err != nil && runtime.GOOS == "windows" && passes(err) && tries < 50; tries++ {
		time.Sleep(10 * time.Millisecond)
		err = operation()
	}
	return err
}
