// Package keychain keeps short secrets in the OS keychain. Windows limits one to 2,560 bytes.
package keychain

import (
	"errors"
	"time"

	"github.com/zalando/go-keyring"
)

const (
	service = "mcp-tether"
	// timeout leaves time to unlock the keychain, whose calls have no limit of their own.
	timeout = 30 * time.Second
)

// Get returns the secret stored under id.
func Get(id string) (string, error) {
	return ask(func() (string, error) { return keyring.Get(service, id) })
}

// Set stores a secret under id.
func Set(id, secret string) error {
	_, err := ask(func() (string, error) { return "", keyring.Set(service, id, secret) })
	return err
}

// Delete removes the secret stored under id.
func Delete(id string) error {
	_, err := ask(func() (string, error) { return "", keyring.Delete(service, id) })
	return err
}

func ask(call func() (string, error)) (string, error) {
	var secret string
	answered := make(chan error, 1)
	go func() {
		err := findBus()
		if err == nil {
			secret, err = call()
		}
		answered <- err
	}()
	select {
	case err := <-answered:
		return secret, err
	case <-time.After(timeout):
		return "", errors.New("it did not answer")
	}
}
