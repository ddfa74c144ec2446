package install

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// ForUser adapts a server to a user's own file. Hosts start the bridge in another folder and
// with few variables, so it makes paths absolute and carries this shell's proxy and CA settings.
func (s System) ForUser(server Server) Server {
	env := map[string]string{}
	for _, name := range []string{"HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY"} {
		// Go reads the upper-case name first. Windows has one variable for both spellings.
		for _, spelling := range []string{name, strings.ToLower(name)} {
			if value := s.Getenv(spelling); value != "" {
				env[spelling] = value
				break
			}
		}
	}
	for _, name := range []string{"NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "SSL_CERT_DIR", "MCP_TETHER_HOME"} {
		if value := s.Getenv(name); value != "" {
			env[name] = s.Absolute(value)
		}
	}
	if account := s.Getenv("MCP_REMOTE_CONFIG_DIR"); account != "" {
		env["MCP_REMOTE_CONFIG_DIR"] = account // sign-ins are kept apart by its spelling
	}
	maps.Copy(env, server.Env)

	args := slices.Clone(server.Args)
	server.flags(func(i int, flag, value string) {
		if path, found := pathIn(flag, value); found {
			args[i] = strings.TrimSuffix(args[i], path) + s.Absolute(path)
		} else if flag == "--header-command" && relativeProgram().MatchString(value) {
			args[i] = strings.TrimSuffix(args[i], value) + s.quotedProject() + string(filepath.Separator) + value
		}
	})
	server.Args, server.Env = args, env
	return server
}

var relativeProgram = lazily(`^\.\.?[/\\]`)

// quotedProject is the project's folder as the shell of --header-command reads it.
func (s System) quotedProject() string {
	if s.OS == "windows" {
		return `"` + s.Project + `"`
	}
	return "'" + strings.ReplaceAll(s.Project, "'", `'\''`) + "'"
}

// pathIn returns the file that a flag's value names, if it names one.
func pathIn(flag, value string) (path string, found bool) {
	switch flag {
	case "--client-cert", "--client-key", "--state-dir":
		return value, true
	case "--static-oauth-client-info", "--static-oauth-client-metadata":
		return strings.CutPrefix(value, "@")
	}
	return value, strings.HasSuffix(flag, "-file")
}

// Absolute makes a path independent of the working folder, unless it holds a placeholder.
func (s System) Absolute(path string) string {
	switch {
	case filepath.IsAbs(path) || placeholder().MatchString(path):
		return path
	case strings.HasPrefix(path, "~/"):
		return filepath.Join(s.Home, path[len("~/"):])
	}
	return filepath.Join(s.Project, path)
}
