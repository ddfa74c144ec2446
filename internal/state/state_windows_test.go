package state

import (
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/windows"
)

func TestAFileThatIsBeingRenamedIsWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := Dir(t.TempDir())
		if err := dir.Save("file", 1, "kept"); err != nil {
			t.Fatal(err)
		}
		// A rename holds the file with this access.
		handle, err := windows.CreateFile(windows.StringToUTF16Ptr(dir.Path("file")), windows.DELETE,
			windows.FILE_SHARE_READ|windows.FILE_SHARE_WRITE|windows.FILE_SHARE_DELETE, nil, windows.OPEN_EXISTING, 0, 0)
		if err != nil {
			t.Fatal(err)
		}
		time.AfterFunc(100*time.Millisecond, func() { _ = windows.CloseHandle(handle) })
		var got string
		if err := dir.Load("file", 1, &got); err != nil || got != "kept" {
			t.Errorf("got %q (%v)", got, err)
		}
	})
}
