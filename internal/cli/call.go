package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/rs/zerolog"
	"github.com/tailscale/hujson"

	"github.com/mcp-tether/mcp-tether/internal/cli/caller"
	"github.com/mcp-tether/mcp-tether/internal/cli/report"
	"github.com/mcp-tether/mcp-tether/internal/text"
)

// callCommand calls one tool through the bridge, with the sign-in, the journal and the guard that a host would have.
type callCommand struct {
	URL       string   `arg:"" name:"SERVER" help:"An entry's name, or a URL."`
	Tool      string   `arg:"" name:"TOOL" help:"The tool's name."`
	Arguments []string `arg:"" name:"KEY=VALUE" optional:"" sep:"none" help:"The tool's arguments."`

	callerFlags `embed:""`
}

func (c *callCommand) written() string { return c.URL }

func (*callCommand) epilogue() string {
	return `A value takes its type from the tool's schema. Repeat a key for a list, and write
KEY:=JSON to choose the type yourself. With no KEY=VALUE, a JSON object is read
from stdin, unless that is a terminal.

The exit status is 1 if the call failed, and 3 if it may have run all the same.
`
}

func (c *callCommand) run(ctx context.Context, con *console) error {
	result, err := c.call(ctx, con)
	var attempt sentCallError
	if err != nil && !errors.As(err, &attempt) {
		return c.printer(con).Abort(err)
	}
	printErr := c.print(con, result, attempt.error)
	switch {
	case caller.Unknown(result, attempt.error):
		return errOutcomeUnknown
	case err != nil || result.IsError:
		return errReported
	case printErr != nil: // a script must not take this for a call that did not run
		con.printError(fmt.Errorf("the call ran, and its result could not be written: %w", printErr))
		return errOutcomeUnknown
	}
	return nil
}

// A sentCallError is the failure of a call that the bridge was given.
type sentCallError struct{ error }

func (c *callCommand) call(ctx context.Context, con *console) (result caller.Result, err error) {
	arguments, err := c.readArguments(ctx, con)
	if err != nil {
		return result, err
	}
	flags := c.bridge(c.URL)
	log, end := flags.keepingLogger(con, zerolog.WarnLevel)
	defer end(nil)
	config, err := flags.configure(con, log)
	if err != nil {
		return result, err
	}
	defer closeCredentials(config)
	host, tools, err := startCaller(ctx, config)
	if err != nil {
		return result, err
	}
	defer host.Close()
	tool, err := toolNamed(tools, c.Tool)
	if err != nil {
		return result, err
	}
	if arguments == nil {
		var unlisted []string
		if arguments, unlisted, err = tool.Arguments(c.Arguments); err != nil {
			return result, usageError{err}
		}
		for _, key := range unlisted {
			con.printError(fmt.Errorf("%s does not list the argument %s, which is sent all the same", tool.Name, key))
		}
	}
	if ctx.Err() != nil {
		return result, errInterrupted
	}
	host.Notified = func(n caller.Notice) { fmt.Fprintln(con.stderr, text.Sanitize(describeNotice(n))) }
	if result, err = host.Call(tool.Name, arguments); err != nil {
		return result, sentCallError{err}
	}
	return result, nil
}

// readArguments returns the JSON object on stdin, or nil if the arguments are not there.
func (c *callCommand) readArguments(ctx context.Context, con *console) (json.RawMessage, error) {
	if _, typing := con.terminal(); typing || c.Arguments != nil {
		return nil, nil
	}
	waiting := time.AfterFunc(2*time.Second, func() {
		fmt.Fprintln(con.stderr, program+": reading the arguments from stdin; if there are none, close it or redirect it from "+os.DevNull)
	})
	defer waiting.Stop()
	content, err := untilDone(ctx, func() ([]byte, error) {
		return io.ReadAll(io.LimitReader(text.DecodeUnrepaired(con.stdin), int64(c.MaxMessageSize)+1))
	})
	if err != nil || len(bytes.TrimSpace(content)) == 0 {
		return nil, err
	}
	if len(content) > int(c.MaxMessageSize) {
		return nil, usageError{errors.New("the arguments on stdin are larger than --max-message-size")}
	}
	if !utf8.Valid(content) {
		return nil, usageError{errors.New("the arguments on stdin are not in UTF-8")}
	}
	if !json.Valid(content) { // with comments, perhaps; that parser takes many times the memory
		content, err = hujson.Standardize(append(content, '\n'))
	}
	if content = bytes.TrimSpace(content); err != nil || content[0] != '{' {
		return nil, usageError{errors.New(`stdin must hold one JSON object, such as {"query": "invoices"}`)}
	}
	return content, nil
}

func describeNotice(n caller.Notice) string {
	if n.Level != "" {
		words := string(n.Data)
		_ = json.Unmarshal(n.Data, &words) // any other value is shown as JSON
		return n.Level + ": " + words
	}
	count := strconv.FormatFloat(n.Progress, 'f', -1, 64)
	if n.Total > 0 {
		count += "/" + strconv.FormatFloat(n.Total, 'f', -1, 64)
	}
	return strings.TrimSpace("[" + count + "] " + n.Message)
}

func (c *callCommand) print(con *console, result caller.Result, failure error) error {
	switch refusal, answered := errors.AsType[*caller.Error](failure); {
	case c.JSON && answered:
		return report.JSON(con.stdout, map[string]any{"error": refusal})
	case answered:
		con.printError(failure)
		return nil
	case failure != nil:
		con.printError(c.printer(con).Abort(fmt.Errorf("outcome unknown: %w", failure)))
		return nil
	case c.JSON:
		return report.RawJSON(con.stdout, result.Raw)
	case result.IsError:
		return printContent(con.stderr, con.stderr, result)
	}
	return printContent(con.stdout, con.stderr, result)
}

func printContent(out, notes io.Writer, result caller.Result) error {
	parts := result.Parts()
	if parts == nil && result.Structured != nil {
		return report.RawJSON(out, result.Structured)
	}
	for _, part := range parts {
		if part.Other != "" {
			fmt.Fprintf(notes, "[%s is not shown: --json has it]\n", text.Sanitize(part.Other))
		} else if err := printLines(out, text.SanitizeLines(part.Text)); err != nil {
			return err
		}
	}
	return nil
}

// printLines makes no copy of a text that may be huge.
func printLines(out io.Writer, lines string) error {
	_, err := io.WriteString(out, lines)
	if err == nil && !strings.HasSuffix(lines, "\n") {
		_, err = io.WriteString(out, "\n")
	}
	return err
}
