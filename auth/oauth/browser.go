package oauth

import (
	"errors"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// Browser returns a Config.OpenBrowser that runs the first installed program of preference, which
// is the value of $BROWSER, or else the system's own. The address is one argument, with no shell.
func Browser(preference string) func(string) error {
	return func(address string) error {
		if err := checkAddress(address, true); err != nil {
			return err
		}
		for _, words := range browserCommands(preference) {
			if len(words) == 0 {
				continue
			}
			arguments := append(slices.Clone(words[1:]), address)
			if i := slices.Index(words[1:], "%s"); i >= 0 {
				arguments[i], arguments = address, arguments[:len(arguments)-1]
			}
			command := exec.Command(words[0], arguments...)
			detach(command)
			if command.Start() == nil {
				go func() { _ = command.Wait() }()
				return nil
			}
		}
		return errors.New("no program that opens a browser is installed")
	}
}

func browserCommands(preference string) (commands [][]string) {
	for _, entry := range filepath.SplitList(preference) {
		commands = append(commands, []string{entry}, strings.Fields(entry)) // a path may hold spaces
	}
	windows := []string{"rundll32.exe", "url.dll,FileProtocolHandler"}
	switch {
	case preference != "":
		return commands
	case runtime.GOOS == "darwin":
		return [][]string{{"/usr/bin/open"}}
	case runtime.GOOS == "windows":
		return [][]string{windows}
	}
	return [][]string{{"wslview"}, windows, {"xdg-open"}} // the first two exist only under WSL
}
