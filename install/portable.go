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
			env[name] = s.absolute(value)
		}
	}
	maps.Copy(env, server.Env)

	args := slices.Clone(server.Args)
	server.flags(func(i int, flag, value string) {
		if path, found := pathIn(flag, value); found {
			args[i] = strings.TrimSuffix(args[i], path) + s.absolute(path)
		}
	})
	server.Args, server.Env = args, env
	return server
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

func (s System) absolute(path string) string {
	switch {
	case filepath.IsAbs(path) || placeholder().MatchString(path):
		return path
	case strings.HasPrefix(path, "~/"):
		return filepath.Join(s.Home, path[len("~/"):])
	}
	return filepath.Join(s.Project, path)
}
