//go:build unix

package install

import (
	"io/fs"
	"os"
	"syscall"
)

// keepOwner gives a replaced file back to its owner and group, which matters under sudo.
func keepOwner(path string, before fs.FileInfo) {
	if before == nil {
		return
	}
	if owner, ok := before.Sys().(*syscall.Stat_t); ok {
		_ = os.Lchown(path, int(owner.Uid), int(owner.Gid)) // only root may give a file away
	}
}
