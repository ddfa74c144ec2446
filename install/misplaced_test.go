package install

import (
	"path/filepath"
	"reflect"
	"testing"
)

// oddName looks as random as a key.
const oddName = "state/myCompanyProdAccount"

func TestAFolderThatIsNotThereYetIsNoSecret(t *testing.T) {
	s := scratch(t, "linux", nil)
	s.Getenv = func(name string) string { return map[string]string{"MCP_TETHER_HOME": oddName}[name] }
	relative := Server{Args: []string{"--state-dir", oddName}, Env: map[string]string{"MCP_TETHER_HOME": oddName}}
	must(t, s.checkShareable(File{Shared: true}, relative))

	folder := filepath.Join(s.Project, oddName)
	got := s.Seal(Server{Args: s.AbsoluteArgs(relative.Args), Env: s.ShellSettings()}, func(string) string { return "kept" })
	if want := (Server{Args: []string{"--state-dir", folder}, Env: map[string]string{"MCP_TETHER_HOME": folder}}); !reflect.DeepEqual(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func TestTheLastingCopyHasAnAbsolutePath(t *testing.T) {
	s := scratch(t, "linux", nil)
	s.StateDir, s.Executable = oddName, "/cache/_npx/1/"+Program
	if got, want := s.LastingCopy(), filepath.Join(s.Project, oddName, "bin", Program); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAValueForAFileIsASecretOnlyIfTheProjectHasNoSuchFile(t *testing.T) {
	s := scratch(t, "linux", nil)
	args := []string{"--client-key", oddName}
	sealed := func(args []string) string {
		return s.Seal(Server{Args: args}, func(string) string { return "kept" }).Args[1]
	}
	if got := sealed(s.AbsoluteArgs(args)); got != "kept" {
		t.Errorf("with no file: got %s", got)
	}
	path := filepath.Join(s.Project, oddName)
	write(t, path, "")
	if relative, absolute := sealed(args), sealed(s.AbsoluteArgs(args)); relative != oddName || absolute != path {
		t.Errorf("with a file: got %s and %s", relative, absolute)
	}
}
