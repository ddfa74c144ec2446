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
	"sync/atomic"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/flight"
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
	runs      *flight.Group[Remedy]
	current   atomic.Pointer[Headers] // nil until a run succeeds
}

// NewCommand prepares a command, which learns serverURL from its environment. It runs nothing.
func NewCommand(line, serverURL string, timeout time.Duration) *Command {
	return &Command{line: line, serverURL: serverURL, timeout: timeout, runs: flight.NewGroup[Remedy]()}
}

// Authorize sets the headers of the last good run, and waits for one if there was none.
func (c *Command) Authorize(request *http.Request) error {
	if c.current.Load() == nil {
		if _, err := c.replace(request.Context(), nil); err != nil {
			return err
		}
	}
	return c.current.Load().Authorize(request)
}

// Refresh runs the command again, unless the rejected headers have already been replaced.
func (c *Command) Refresh(ctx context.Context, rejection Rejection) (Remedy, error) {
	if slices.Contains(rejection.Tried, rerun) {
		return "", ErrNoRemedy
	}
	current := c.current.Load()
	// Only once: a header that the relay overwrites, such as Accept, would always look replaced.
	if current != nil && !current.within(rejection.Sent) && !slices.Contains(rejection.Tried, Adopted) {
		return Adopted, nil
	}
	return c.replace(ctx, current)
}

// Close kills the command if it is running.
func (c *Command) Close() error {
	c.runs.Close()
	return nil
}

func (c *Command) replace(ctx context.Context, stale *Headers) (Remedy, error) {
	remedy, err := c.runs.Do(ctx, "", func(ctx context.Context) (Remedy, error) {
		if c.current.Load() != stale {
			return Adopted, nil
		}
		headers, err := c.execute(ctx)
		if err != nil {
			return "", err
		}
		c.current.Store(&headers)
		return rerun, nil
	})
	if errors.Is(err, flight.ErrStillRunning) {
		err = fmt.Errorf("--header-command has %w", err)
	}
	return remedy, err
}

func (c *Command) execute(ctx context.Context) (Headers, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	output := &boundedBuffer{overflow: cancel}
	command := shellCommand(ctx, c.line)
	command.Env = append(os.Environ(), "MCP_TETHER_SERVER_URL="+c.serverURL, "MCP_REMOTE_SERVER_URL="+c.serverURL)
	command.Stdout = output
	command.WaitDelay = 200 * time.Millisecond // a helper may leave an agent behind that holds its stdout
	switch err := runTree(command); {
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
