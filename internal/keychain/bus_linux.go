package keychain

import (
	"os"

	"github.com/godbus/dbus/v5"
)

// findBus fails where the D-Bus library would start a session bus, which has no keychain on it
// and outlives this process.
func findBus() error {
	if address := os.Getenv("DBUS_SESSION_BUS_ADDRESS"); address != "" && address != "autolaunch:" {
		return nil
	}
	bus, err := dbus.SessionBusPrivateNoAutoStartup()
	if err != nil {
		return err
	}
	return bus.Close()
}
