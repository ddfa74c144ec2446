package install

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcp-tether/mcp-tether/internal/placeholder"
)

// A carried variable is one that the bridge reads and that hosts may strip.
type carried struct {
	holds Content
	// with is the start of the flags that make it matter. With none it always does.
	with string
}

func carriedVariables() map[string]carried {
	all := map[string]carried{}
	add := func(with string, holds Content, names ...string) {
		for _, name := range names {
			all[name] = carried{holds, with}
		}
	}
	add("", HoldsProxy, "HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "https_proxy", "http_proxy", "no_proxy")
	add("", HoldsPath, "NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE")
	add("", HoldsFolder, "SSL_CERT_DIR", "MCP_TETHER_HOME")
	add("", HoldsPublic, "MCP_REMOTE_CONFIG_DIR") // sign-ins are kept apart by its spelling
	add("--aws", HoldsPath, "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CA_BUNDLE", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE")
	add("--aws", HoldsPublic, "AWS_PROFILE", "AWS_REGION", "AWS_DEFAULT_REGION", "AWS_ROLE_ARN", "AWS_ROLE_SESSION_NAME",
		"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_EC2_METADATA_DISABLED")
	add("--aws", HoldsSecret, "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_CONTAINER_AUTHORIZATION_TOKEN")
	add("--google", HoldsPath, "GOOGLE_APPLICATION_CREDENTIALS")
	add("--google", HoldsFolder, "CLOUDSDK_CONFIG")
	add("--google", HoldsPublic, "GOOGLE_CLOUD_QUOTA_PROJECT")
	add("--keychain", HoldsPublic, "DBUS_SESSION_BUS_ADDRESS")
	return all
}

// ShellSettings returns this shell's variables for the proxy, the CAs and the state folder.
// Hosts start the bridge with few variables, so an entry in a user's file should carry them.
func (s System) ShellSettings() map[string]string {
	env := s.carry(func(c carried) bool { return c.with == "" })
	// Go reads the upper-case name first. Windows has one variable for both spellings.
	maps.DeleteFunc(env, func(name, _ string) bool { return name != strings.ToUpper(name) && env[strings.ToUpper(name)] != "" })
	return env
}

// SettingsFor returns this shell's variables that the given flags need, such as a cloud's.
func (s System) SettingsFor(flags Arguments) map[string]string {
	return s.carry(func(c carried) bool {
		if c.holds == HoldsSecret && flags.Only("--aws-profile") != nil { // a named profile wins over keys
			return false
		}
		return c.with != "" && slices.ContainsFunc(flags, func(a Argument) bool { return strings.HasPrefix(a.Flag, c.with) })
	})
}

func (s System) carry(wanted func(carried) bool) map[string]string {
	env := map[string]string{}
	for name, c := range carriedVariables() {
		if value := s.Getenv(name); value != "" && wanted(c) {
			env[name] = s.absoluteValue(value, Flag{Holds: c.holds})
		}
	}
	return env
}

// AbsoluteArgs makes the paths in the bridge's arguments absolute, since hosts start it in another folder.
func (s System) AbsoluteArgs(args []string) []string {
	return s.Flags.mapValues(args, func(a Argument, flag Flag) string { return s.absoluteValue(a.Value, flag) })
}

func (s System) absoluteValue(value string, flag Flag) string {
	// Behind a folder, a misplaced secret would pass for a path.
	if path, found := flag.pathIn(value); found && !s.misplaced(path, flag) {
		return strings.TrimSuffix(value, path) + s.Absolute(path)
	}
	if flag.Holds == HoldsCommand && relativeProgram().MatchString(value) {
		return s.quotedProject() + string(filepath.Separator) + value
	}
	return value
}

var relativeProgram = lazily(`^\.\.?[/\\]`)

// quotedProject is the project's folder as the shell of --header-command reads it.
func (s System) quotedProject() string {
	if s.OS == "windows" {
		return `"` + s.Project + `"`
	}
	return "'" + strings.ReplaceAll(s.Project, "'", `'\''`) + "'"
}

// Absolute makes a path independent of the working folder, unless it holds a placeholder.
func (s System) Absolute(path string) string {
	switch {
	case path == "" || filepath.IsAbs(path) || placeholder.All(path) != nil:
		return path
	case path == "~" || path[0] == '~' && os.IsPathSeparator(path[1]):
		return filepath.Join(s.Home, path[1:])
	case os.IsPathSeparator(path[0]): // Windows: from the root of the current drive
		return filepath.VolumeName(s.Project) + filepath.Clean(path)
	case filepath.VolumeName(path) != "": // Windows: from the working folder of that drive
		if absolute, err := filepath.Abs(path); err == nil {
			return absolute
		}
	}
	return filepath.Join(s.Project, path)
}
