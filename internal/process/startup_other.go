//go:build !linux

package process

// ShedStartup does nothing on this system.
func ShedStartup() {}
