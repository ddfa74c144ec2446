package oauth

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"
)

// openerWait tells an opener that fails from a browser that runs until the person closes it.
const openerWait = 3 * time.Second

// Browser returns a Config.OpenBrowser that runs the first working program of preference, which
// is the value of $BROWSER, or else the system's own. The address is one argument, with no shell.
func Browser(preference string) func(string) error {
	return func(address string) error {
		if err := checkAddress(address, true); err != nil {
			return err
		}
		failure := errors.New("no program that opens one is installed")
		for _, words := range browserCommands(preference) {
			if _, err := exec.LookPath(words[0]); err != nil {
				continue
			}
			err := launch(words[0], withAddress(words[1:], address))
			if err == nil {
				return nil
			}
			failure = fmt.Errorf("%s: %w", words[0], err)
		}
		return failure
	}
}

func browserCommands(preference string) (commands [][]string) {
	for _, entry := range filepath.SplitList(preference) {
		commands = append(commands, []string{strings.TrimSpace(entry)}) // a path may hold spaces
		if words := strings.Fields(entry); len(words) > 1 {
			commands = append(commands, words)
		}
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

// withAddress puts the address in place of %s, or else last.
func withAddress(arguments []string, address string) []string {
	i := slices.IndexFunc(arguments, func(argument string) bool { return strings.Contains(argument, "%s") })
	if i < 0 {
		return append(arguments, address)
	}
	arguments[i] = strings.Replace(arguments[i], "%s", address, 1)
	return arguments
}

func launch(program string, arguments []string) error {
	command := exec.Command(program, arguments...)
	detach(command)
	ended := make(chan error, 1)
	go func() { ended <- command.Run() }()
	select {
	case err := <-ended:
		return err
	case <-time.After(openerWait):
		return nil
	}
}
