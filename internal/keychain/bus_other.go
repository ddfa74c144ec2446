//go:build !linux

package keychain

func findBus() error { return nil }
