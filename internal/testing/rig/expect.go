package rig

import (
	"strings"
	"testing"
	"time"
)

// Patience bounds every wait. Only a failing test spends it, so it is generous to a busy machine.
const Patience = 60 * time.Second

// Check ends the test on an error.
func Check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// Eventually waits until a condition holds. what completes "gave up waiting for".
func Eventually(tb testing.TB, what string, holds func() bool) {
	tb.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatal("gave up waiting for", what)
		}
	}
}

// Receive waits for a value. what completes "gave up waiting for".
func Receive[T any](tb testing.TB, what string, values <-chan T) (value T) {
	tb.Helper()
	select {
	case value = <-values:
	case <-time.After(Patience):
		tb.Fatal("gave up waiting for", what)
	}
	return value
}

// Mentions fails the test unless text holds each of the words, in any case.
func Mentions(tb testing.TB, text string, words ...string) {
	tb.Helper()
	for _, word := range words {
		if !strings.Contains(strings.ToLower(text), strings.ToLower(word)) {
			tb.Errorf("%q is missing from: %.2000s", word, text)
		}
	}
}
