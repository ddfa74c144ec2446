package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/mcp-tether/mcp-tether/install"
	"github.com/mcp-tether/mcp-tether/internal/cli/doctor"
	"github.com/mcp-tether/mcp-tether/internal/cli/report"
)

// checksAtOnce bounds the processes of one doctor.
const checksAtOnce = 16

// A checkedServer is the report on one installed server.
type checkedServer struct {
	Name  string   `json:"name"`
	Hosts []string `json:"hosts"`
	doctor.Report
}

// checkAll examines every server that is switched on, each in a process with that entry's variables.
func (c *doctorCommand) checkAll(ctx context.Context, con *console, printer *report.Printer) error {
	inv, err := c.inventory(con)
	if err != nil {
		return printer.Abort(err)
	}
	own, err := grammarOf(&doctorCommand{})
	if err != nil {
		return printer.Abort(err)
	}
	_, passed := own.Split(c.typed).Partition(func(a install.Argument) bool { return a.Flag == "--client" || a.Flag == "--project" })
	servers := slices.DeleteFunc(inv.servers(func(entry install.Installed) bool { return c.Project || inUserFile(entry) }), namedServer.disabled)
	checked := make([]checkedServer, len(servers))
	done := printer.Waiting("Checking " + report.Count(len(servers), "server"))
	var checks errgroup.Group
	checks.SetLimit(checksAtOnce)
	for i, server := range servers {
		checks.Go(func() error {
			checked[i] = checkedServer{server[0].Name, server.hosts(), checkApart(ctx, server[0], passed.Words())}
			return nil
		})
	}
	_ = checks.Wait() // a failure is a finding
	done()
	return printChecks(printer, checked, inv.errs)
}

func checkApart(ctx context.Context, entry install.Installed, flags []string) doctor.Report {
	args := append([]string{"doctor", "--json", "--client", entry.File.Host.ID}, flags...)
	if entry.File.Shared {
		args = append(args, "--project")
	}
	output, err := self(ctx, append(args, "--", entry.Name)...).Output()
	var result struct {
		doctor.Report
		Error string `json:"error"`
	}
	if json.Unmarshal(output, &result) != nil {
		result.Error = fmt.Sprint("the check ended early: ", err)
	}
	if result.Error != "" {
		result.Version, result.Findings = report.Version, []report.Finding{report.Findingf(report.Fail, "Entry", "%s", result.Error).Diagnosed("entry", "")}
	}
	return result.Report
}

func printChecks(printer *report.Printer, checked []checkedServer, unreadable []error) error {
	var rows [][]string
	var failing []string
	for _, server := range checked {
		verdict := "ok, " + report.Count(len(server.Tools), "tool")
		if !server.OK {
			var topics []string
			printer.Heading(server.Name)
			for _, finding := range server.Findings {
				if finding.NeedsAction() {
					printer.Finding(finding)
					topics = append(topics, strings.ToUpper(string(finding.Level))+" "+finding.Topic)
				}
			}
			printer.Blank()
			verdict, failing = strings.Join(topics, ", "), append(failing, server.Name)
		}
		rows = append(rows, []string{server.Name, cmp.Or(server.Origin, "-"), strings.Join(server.Hosts, ", "), verdict})
	}
	findings := []report.Finding{}
	for _, err := range unreadable {
		findings = append(findings, report.Findingf(report.Fail, "Config", "%v", err).Diagnosed("config-unreadable", "Correct the file: its host cannot read it either."))
		printer.Finding(findings[len(findings)-1])
	}
	if rows != nil {
		printer.Table([]string{"Name", "Server", "Hosts", "Result"}, rows)
		printer.Blank()
	}
	sentence := "All is well. " + program + " doctor NAME shows each step."
	switch {
	case failing != nil:
		sentence = "Needs attention: " + strings.Join(failing, ", ") + ". " + program + " doctor NAME shows each step."
	case unreadable != nil:
		sentence = "Needs attention: " + report.Count(len(unreadable), "config file") + "."
	case rows == nil:
		sentence = "No server is installed and switched on. Give a URL, or add --project for this folder's entries."
	}
	well := failing == nil && unreadable == nil
	return printer.Conclude(well, sentence, struct {
		Version  int              `json:"version"`
		OK       bool             `json:"ok"`
		Servers  []checkedServer  `json:"servers"`
		Findings []report.Finding `json:"findings"`
	}{report.Version, well, checked, findings})
}
