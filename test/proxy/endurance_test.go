//go:build endurance && unix

package proxy

import "testing"

func TestAMillionFaultedCalls(t *testing.T) { runBehindEachProxy(t, 1_000_000) }
