package cli

import (
	"runtime/debug"
	"strings"
)

// version is set by the linker in a release.
var version string

// currentVersion is the release's, else the one that go install or go build has recorded.
func currentVersion() string {
	known := version
	if build, ok := debug.ReadBuildInfo(); known == "" && ok && build.Main.Version != "(devel)" {
		known = build.Main.Version
	}
	if known == "" {
		return "dev"
	}
	return strings.TrimPrefix(known, "v")
}
