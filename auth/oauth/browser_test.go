//go:build !windows

package oauth

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func TestBrowserGetsTheAddressAsOneArgument(t *testing.T) {
	w := newWorld(t)
	const address = "https://id.test/a?b=$(id)&c=' d;`e`"
	dir := t.TempDir()
	script, spaced, result := filepath.Join(dir, "browser"), filepath.Join(dir, "my browser"), filepath.Join(dir, "result")
	for _, path := range []string{script, spaced} {
		w.check(os.WriteFile(path, []byte("#!/bin/sh\nprintf '<%s>' \"$@\" >'"+result+"'\n"), 0o700))
	}
	for preference, want := range map[string]string{
		spaced:                            "<" + address + ">",
		script + " --new-tab":             "<--new-tab><" + address + ">",
		"/missing:" + script + " %s --at": "<" + address + "><--at>",
		"false:" + script + " --app=%s":   "<--app=" + address + ">",
	} {
		w.check(os.WriteFile(result, nil, 0o600))
		w.check(Browser(preference)(address))
		w.until(func() bool {
			got, _ := os.ReadFile(result)
			return string(got) == want
		})
	}
	w.says(fmt.Sprint(Browser("false")(address)), "exit status 1")
	for _, unfit := range []string{"file:///x", "--flag", "javascript:1"} {
		w.equal(unfit+" is refused", Browser(script)(unfit) != nil, true)
	}
}
