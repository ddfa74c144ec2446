package report

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/mattn/go-colorable"
	"golang.org/x/term"

	"github.com/mcp-tether/mcp-tether/internal/text"
)

const (
	bold, dim          = "1", "2"
	red, green, yellow = "1;31", "32", "33"
	cyan               = "36"

	levelWidth, topicWidth = len("note  "), len("Credentials  ")
	minWidth, maxWidth     = 50, 100
	defaultWidth           = 80
)

// Version is that of the JSON reports.
const Version = 1

// A Printer writes a report as it grows. Its methods may be called concurrently.
type Printer struct {
	out, progress screen
	json          bool

	mu      sync.Mutex // guards the screens and waiting
	waiting bool       // a line of progress must be erased before anything is printed
}

type screen struct {
	io.Writer
	width            int
	terminal, colour bool
}

func newScreen(w io.Writer, lookupEnv func(string) (string, bool)) screen {
	s := screen{Writer: w, width: defaultWidth}
	file, ok := w.(*os.File)
	if kind, _ := lookupEnv("TERM"); !ok || kind == "dumb" {
		return s
	}
	if width, _, err := term.GetSize(int(file.Fd())); err == nil {
		noColour, _ := lookupEnv("NO_COLOR")
		s.Writer, s.terminal, s.colour = colorable.NewColorable(file), true, noColour == ""
		if width > 0 {
			s.width = min(max(width, minWidth), maxWidth)
		}
	}
	return s
}

// NewPrinter returns a printer that reports to stdout and shows progress on stderr.
// With asJSON, only Conclude and Abort write to stdout.
func NewPrinter(stdout, stderr io.Writer, lookupEnv func(string) (string, bool), asJSON bool) *Printer {
	return &Printer{out: newScreen(stdout, lookupEnv), progress: newScreen(stderr, lookupEnv), json: asJSON}
}

// Heading starts a section.
func (p *Printer) Heading(title string) { p.print(p.paint(bold, text.Sanitize(title)) + "\n") }

// Blank separates sections.
func (p *Printer) Blank() { p.print("\n") }

// Finding prints a finding and its remedy.
func (p *Printer) Finding(f Finding) {
	colour := map[Level]string{OK: green, Note: cyan, Warn: yellow, Fail: red}[f.Level]
	level := string(f.Level)
	if f.NeedsAction() {
		level = strings.ToUpper(level)
	}
	const indent = levelWidth + topicWidth
	lines := p.paint(colour, pad(level, levelWidth)) + pad(f.Topic, topicWidth) + p.wrap(f.Summary, indent)
	if f.Remedy != "" {
		lines += pad("", levelWidth) + p.paint(bold, pad("  What to do", topicWidth)) + p.wrap(f.Remedy, indent)
	}
	p.print(lines)
}

// Table prints rows under a header. A cell too wide for its column gets a line of its own, and is never cut.
func (p *Printer) Table(header []string, rows [][]string) {
	const margin, gap = levelWidth, 2
	last := len(header) - 1
	widths := make([]int, last)
	rows = append([][]string{header}, rows...)
	for _, row := range rows {
		for i := range widths {
			if width := utf8.RuneCountInString(row[i]) + gap; width <= p.out.width*2/5 {
				widths[i] = max(widths[i], width)
			}
		}
	}
	for n, row := range rows {
		line, column := pad("", margin), margin
		for i, width := range widths {
			cell := text.Sanitize(row[i])
			if column += width; utf8.RuneCountInString(cell)+gap > width {
				line += cell + "\n" + pad("", column)
			} else {
				line += pad(cell, width)
			}
		}
		line += strings.TrimSuffix(p.wrap(text.Sanitize(row[last]), column), "\n")
		if n == 0 {
			line = p.paint(dim, line)
		}
		p.print(strings.TrimRight(line, " ") + "\n")
	}
}

// Conclude ends the report with a sentence, or prints all of it as JSON. It returns ErrFindings unless well.
func (p *Printer) Conclude(well bool, sentence string, whole any) error {
	p.print(p.wrap(text.Sanitize(sentence), 0))
	if err := p.printJSON(whole); err != nil || well {
		return err
	}
	return ErrFindings
}

// Abort gives a program the error that kept a report from beginning, and returns it for the person.
func (p *Printer) Abort(cause error) error {
	return errors.Join(cause, p.printJSON(struct {
		Version int    `json:"version"`
		OK      bool   `json:"ok"`
		Error   string `json:"error"`
	}{Version: Version, Error: text.Sanitize(cause.Error())}))
}

func (p *Printer) printJSON(value any) error {
	if !p.json {
		return nil
	}
	return JSON(p.out, value)
}

func (p *Printer) print(lines string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.erase()
	if !p.json {
		_, _ = io.WriteString(p.out, lines)
	}
}

func (p *Printer) paint(colour, s string) string {
	if !p.out.colour {
		return s
	}
	return "\x1b[" + colour + "m" + s + "\x1b[0m"
}

// wrap breaks a text that starts at column indent. It keeps words whole, so that URLs can be copied.
func (p *Printer) wrap(s string, indent int) string {
	var lines strings.Builder
	column := indent
	for word := range strings.FieldsSeq(s) {
		length := utf8.RuneCountInString(word)
		switch {
		case column == indent:
		case column+1+length >= p.out.width:
			lines.WriteString("\n" + pad("", indent))
			column = indent
		default:
			lines.WriteByte(' ')
			column++
		}
		lines.WriteString(word)
		column += length
	}
	return lines.String() + "\n"
}

func pad(s string, width int) string { return fmt.Sprintf("%-*s", width, s) }
