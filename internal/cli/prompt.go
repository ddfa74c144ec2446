package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/mcp-tether/mcp-tether/internal/text"
)

// A prompter asks a person questions.
type prompter struct {
	con         *console
	interactive bool
	answers     *bufio.Reader
}

func newPrompter(con *console) prompter {
	_, interactive := con.terminal()
	if interactive {
		return prompter{con, true, bufio.NewReader(con.stdin)}
	}
	return prompter{con, false, bufio.NewReader(text.Decode(con.stdin))}
}

// terminal returns the descriptor of stdin, if a person types there.
func (c *console) terminal() (fd int, isTerminal bool) {
	file, isFile := c.stdin.(*os.File)
	if !isFile {
		return 0, false
	}
	return int(file.Fd()), term.IsTerminal(int(file.Fd()))
}

// untilDone returns what read does, unless a signal comes first.
func untilDone[T any](ctx context.Context, read func() (T, error)) (T, error) {
	var value, none T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return none, errInterrupted
	}
}

// ask returns a line from the terminal, unless the input ends or a signal comes first.
func (p prompter) ask(ctx context.Context, question string) (answer string, answered bool) {
	if ctx.Err() != nil {
		return "", false
	}
	fmt.Fprint(p.con.stderr, text.Sanitize(question), " ")
	answer, err := untilDone(ctx, func() (string, error) { return p.answers.ReadString('\n') })
	if err != nil {
		fmt.Fprintln(p.con.stderr)
		return "", false
	}
	return strings.TrimSpace(answer), true
}

// An askedHeader has a value that was on no command line.
type askedHeader struct{ name, value string }

func (p prompter) askHeaders(ctx context.Context, names []string) (headers []askedHeader, err error) {
	for _, name := range names {
		if name = strings.TrimSuffix(name, ":"); !text.IsToken(name) {
			return nil, usageError{errors.New("--ask-header takes only a header's name, such as X-Api-Key")}
		}
		value, err := p.askSecret(ctx, "Value of "+name+":")
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		if value = strings.TrimSpace(value); value == "" {
			return nil, usageError{fmt.Errorf("no value was given for %s", name)}
		}
		headers = append(headers, askedHeader{name, value})
	}
	return headers, nil
}

func (p prompter) askSecret(ctx context.Context, question string) (string, error) {
	fd, isTerminal := p.con.terminal()
	if !isTerminal {
		return untilDone(ctx, func() (string, error) { return p.answers.ReadString('\n') })
	}
	// After a signal the read is left behind, and would never turn the echo on again.
	before, err := term.GetState(fd)
	if err != nil {
		return "", err
	}
	defer func() { _ = term.Restore(fd, before) }()
	fmt.Fprint(p.con.stderr, question, " ")
	defer fmt.Fprintln(p.con.stderr)
	value, err := untilDone(ctx, func() ([]byte, error) { return term.ReadPassword(fd) })
	return string(value), err
}
