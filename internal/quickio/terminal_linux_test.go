package quickio

import (
	"fmt"
	"io"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

func terminal(t *testing.T) (keyboard, device *os.File) {
	t.Helper()
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Skipf("no terminals here: %v", err)
	}
	t.Cleanup(func() { _ = keyboard.Close() })
	number, err := unix.IoctlGetUint32(int(descriptor(keyboard)), unix.TIOCGPTN)
	if err == nil {
		err = unix.IoctlSetPointerInt(int(descriptor(keyboard)), unix.TIOCSPTLCK, 0)
	}
	if err == nil {
		device, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = device.Close() })
	return keyboard, device
}

func TestOneControlDEndsATerminalsInput(t *testing.T) {
	keyboard, device := terminal(t)
	if _, err := keyboard.WriteString("first\n\x04second\n\x04\x04"); err != nil {
		t.Fatal(err)
	}
	in, _ := Input(device)
	if got, err := io.ReadAll(in); err != nil || string(got) != "first\n" {
		t.Errorf("read %q: %v", got, err)
	}
}
