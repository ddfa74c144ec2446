// Package packages installs what packaging/build makes, outside the checkout, and relays a call
// through each. Its tests have the build tag interop.
package packages

import (
	"testing"

	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
