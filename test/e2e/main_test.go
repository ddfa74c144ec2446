// Package e2e tests the built binary from outside, against real peers.
//
// Tests with the build tag interop need Node, npm and some Debian packages. Those with the tag
// endurance take minutes, or need root for network namespaces.
package e2e

import (
	"testing"

	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
