package keychain

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func TestNoSessionBusIsStarted(t *testing.T) {
	if _, err := os.Stat(fmt.Sprint("/run/user/", os.Getuid())); err == nil {
		t.Skip("this user may have a real session bus")
	}
	dir := t.TempDir()
	started := filepath.Join(dir, "started")
	if err := os.WriteFile(filepath.Join(dir, "dbus-launch"), []byte("#!/bin/sh\n: >'"+started+"'\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir)
	t.Setenv("DBUS_SESSION_BUS_ADDRESS", "")
	if Set("id", "secret") == nil {
		t.Error("a secret was stored without a bus")
	}
	if _, err := os.Stat(started); err == nil {
		t.Error("dbus-launch was run")
	}
}
