//go:build unix

package rig

import (
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"syscall"
)

// A Proxy is a real nginx or HAProxy. Only tests with a build tag may start one.
type Proxy struct {
	*Process
	reload os.Signal
}

// Nginx starts nginx with the content of an http block, which must listen on address.
func (h *Home) Nginx(address, http string) *Proxy {
	h.tb.Helper()
	me, err := user.Current() // root's workers would run as nobody, who cannot enter the home
	Check(h.tb, err)
	config := h.WriteFile("nginx.conf", fmt.Sprintf(`daemon off; user %s; pid nginx.pid; worker_shutdown_timeout 200ms;
		events { worker_connections 1000; }
		http {
			access_log off;
			client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
			%s
		}`, me.Username, http))
	return &Proxy{h.serveWithWorkers(address, "nginx", "-p", h.Dir, "-c", config, "-e", "stderr"), syscall.SIGHUP}
}

// HAProxy starts HAProxy with the lines of a listen section, which must bind address.
func (h *Home) HAProxy(address, listen string) *Proxy {
	h.tb.Helper()
	config := h.WriteFile("haproxy.cfg", "global\nmaxconn 400\nhard-stop-after 200ms\nlisten front\nmode http\n"+listen+"\n")
	return &Proxy{h.serveWithWorkers(address, "haproxy", "-W", "-db", "-f", config), syscall.SIGUSR2}
}

func (h *Home) serveWithWorkers(address, program string, args ...string) *Process {
	h.tb.Helper()
	if _, err := exec.LookPath(program); err != nil {
		program = filepath.Join("/usr/sbin", program) // not on an ordinary user's PATH in Debian
	}
	cmd := h.Program(program, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	master := Serve(h.tb, cmd, address)
	h.tb.Cleanup(func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) })
	return master
}

// Reload replaces the workers. The old ones cut what they still carry after a moment.
func (p *Proxy) Reload() {
	p.tb.Helper()
	Check(p.tb, p.Cmd.Process.Signal(p.reload))
}
