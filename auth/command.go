package auth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/text"
)

const rerun Remedy = "header-command"

// A Command is a Source that runs a shell command for its headers: before the first request, and
// again after each rejection. The command prints what ParseHeaders reads. Its stderr is dropped,
// since it may hold secrets.
type Command struct {
	line      string
	serverURL string
	timeout   time.Duration
	lifetime  context.Context
	stop      context.CancelFunc

	mu      sync.Mutex // guards the fields below
	current Headers    // nil until a run succeeds
	running *commandRun
}

type commandRun struct {
	done    chan struct{}
	headers Headers
	err     error
}

// NewCommand prepares a command, which learns serverURL from its environment. It runs nothing.
func NewCommand(line, serverURL string, timeout time.Duration) *Command {
	lifetime, stop := context.WithCancel(context.Background())
	return &Command{line: line, serverURL: serverURL, timeout: timeout, lifetime: lifetime, stop: stop}
}

// Authorize sets the headers of the last good run, and waits for one if there was none.
func (c *Command) Authorize(request *http.Request) error {
	headers, _, err := c.obtain(request.Context(), func(Headers) bool { return false })
	if err != nil {
		return err
	}
	return headers.Authorize(request)
}

// Refresh runs the command again, unless the rejected headers have already been replaced.
func (c *Command) Refresh(ctx context.Context, rejection Rejection) (Remedy, error) {
	if slices.Contains(rejection.Tried, rerun) {
		return "", ErrNoRemedy
	}
	_, ran, err := c.obtain(ctx, func(current Headers) bool { return current.within(rejection.Sent) })
	switch {
	case err != nil:
		return "", err
	case ran:
		return rerun, nil
	}
	return Adopted, nil
}

// Close kills the command if it is running.
func (c *Command) Close() error {
	c.stop()
	c.mu.Lock()
	run := c.running
	c.mu.Unlock()
	if run != nil {
		<-run.done
	}
	return nil
}

// obtain returns the current headers or, if they are stale, those of a run that all callers share.
func (c *Command) obtain(ctx context.Context, stale func(Headers) bool) (headers Headers, ran bool, err error) {
	c.mu.Lock()
	if c.current != nil && !stale(c.current) {
		defer c.mu.Unlock()
		return c.current, false, nil
	}
	if c.running == nil {
		c.running = &commandRun{done: make(chan struct{})}
		go c.complete(c.running)
	}
	run := c.running
	c.mu.Unlock()
	select {
	case <-run.done:
		return run.headers, true, run.err
	case <-ctx.Done():
		return nil, false, fmt.Errorf("--header-command is still running: %w", ctx.Err())
	}
}

func (c *Command) complete(run *commandRun) {
	defer close(run.done)
	run.headers, run.err = c.execute()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.running = nil
	if run.err == nil {
		c.current = run.headers
	}
}

func (c *Command) execute() (Headers, error) {
	ctx, cancel := context.WithTimeout(c.lifetime, c.timeout)
	defer cancel()
	output := &boundedBuffer{overflow: cancel}
	command := shellCommand(ctx, c.line)
	command.Env = append(os.Environ(), "MCP_TETHER_SERVER_URL="+c.serverURL, "MCP_REMOTE_SERVER_URL="+c.serverURL)
	command.Stdout = output
	command.WaitDelay = 200 * time.Millisecond // a helper may leave an agent behind that holds its stdout
	switch err := command.Run(); {
	case output.content.Len() > text.MaxFileSize:
		return nil, fmt.Errorf("--header-command printed more than %d MiB", text.MaxFileSize>>20)
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return nil, fmt.Errorf("--header-command did not finish in %s: raise --header-command-timeout if it needs longer", c.timeout)
	default:
		return nil, fmt.Errorf("--header-command failed (%w): run it in a terminal to see why, and name programs by their full path", err)
	}
	content, err := text.Read(strings.NewReader(output.content.String()))
	var header http.Header
	if err == nil {
		header, err = ParseHeaders(content, nil)
	}
	if err != nil {
		return nil, fmt.Errorf("the output of --header-command: %w", err)
	}
	if len(header) == 0 {
		return nil, errors.New(`--header-command printed no headers: it must print "Name: value" lines or a JSON object`)
	}
	return Headers(header), nil
}

// boundedBuffer stops a command that prints without end.
type boundedBuffer struct {
	content  strings.Builder
	overflow func()
}

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if b.content.Len() > text.MaxFileSize {
		b.overflow()
		return len(p), nil
	}
	return b.content.Write(p)
}
