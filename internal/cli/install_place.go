package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/mcp-tether/mcp-tether/install"
)

// A finisher makes a server ready for a file.
type finisher func(install.Server) (install.Server, error)

// template returns the server for a host that does not have it: a new one, or a copy of another host's.
func (c *installCommand) template(editor *configEditor) (server install.Server, err error) {
	server = install.Server{Name: c.Name, Args: []string{strings.TrimSpace(c.URL)}, Env: map[string]string{}}
	switch {
	case c.URL == "":
		inv, err := takeInventory(editor.con, strings.Fields(c.From)...)
		if err != nil {
			return server, err
		}
		original, err := inv.find(c.Name, c.Project, "--from")
		if err != nil {
			return server, usageError{err}
		}
		server = editor.system.ForAnyHost(editor.system.Anchored(original))
	case !c.Project:
		server.Env = editor.system.ShellSettings()
	}
	server.Command = editor.command(c.Project)
	if server, err = c.edit(editor, server); err == nil {
		err = server.Check()
	}
	if err != nil {
		return server, usageError{err}
	}
	return server, nil
}

// edit applies the command line's flags and variables to a server.
func (c *installCommand) edit(editor *configEditor, server install.Server) (install.Server, error) {
	system, added := editor.system, c.bridge
	server.Env = maps.Clone(server.Env)
	if !c.Project {
		added = system.Flags.Split(system.AbsoluteArgs(added.Words()))
		wanting := slices.Clone(added)
		if c.Keychain {
			wanting = append(wanting, install.Argument{Flag: "--keychain"})
		}
		maps.Copy(server.Env, system.SettingsFor(wanting))
	}
	isPositional := func(a install.Argument) bool { return a.Flag == "" }
	positional, flags := system.Flags.Split(server.Args).Partition(isPositional)
	port, added := added.Partition(isPositional)
	if c.CallbackPort != "" {
		port = append(port, install.Argument{Value: c.CallbackPort})
	}
	if port != nil {
		positional = append(positional[:min(len(positional), 1)], port...)
	}
	for _, unwanted := range c.Remove {
		flags = slices.DeleteFunc(flags, func(a install.Argument) bool { return removes(system, unwanted, a) })
		if name, isVariable := strings.CutPrefix(unwanted, "env="); isVariable {
			delete(server.Env, name)
		}
	}
	added, err := editor.vault.sealSuccessors(system.Flags, server, added, c.Keychain)
	if err != nil {
		return server, err
	}
	server.Args = slices.Concat(positional, system.Flags.Merge(flags, added)).Words()
	for _, setting := range c.Env {
		name, value, set := strings.Cut(setting, "=")
		if !set {
			value, set = editor.con.lookupEnv(name)
		}
		if name == "" || !set {
			return server, errors.New("--env takes NAME=VALUE, or the name of a variable that is set in this shell")
		}
		server.Env[name] = value
	}
	return server, nil
}

// removes reports whether a value of --remove means an argument.
func removes(system install.System, unwanted string, a install.Argument) bool {
	flag, value, chosen := strings.Cut("--"+unwanted, "=")
	if !chosen {
		return a.Flag == flag
	}
	holds := system.Flags[flag].Holds
	isPath := holds == install.HoldsPath || holds == install.HoldsFolder
	return system.Flags.Matches(a, flag, value) || isPath && system.Flags.Matches(a, flag, system.Absolute(value))
}

func (c *installCommand) placeNew(ctx context.Context, editor *configEditor, finish finisher) ([]placement, error) {
	server, err := c.template(editor)
	if err == nil {
		server, err = finish(server)
	}
	if err != nil {
		return nil, err
	}
	hosts, err := c.hosts(editor)
	if err == nil && hosts == nil {
		hosts, err = c.offerHosts(ctx, editor)
	}
	return c.placeIn(editor, hosts, server), err
}

// placeIn gives each host the server, in the file that takes its new entries.
func (c *installCommand) placeIn(editor *configEditor, hosts []install.Host, server install.Server) (placements []placement) {
	system := editor.system
	for _, host := range hosts {
		file, err := system.Target(host, c.Project)
		if editor.failed(err) {
			continue
		}
		p, earlier := placement{file: file}, install.Server{}
		present, _, _ := system.Read(file) // the plan meets the same error
		if i := slices.IndexFunc(present, func(entry install.Installed) bool { return entry.Name == c.Name && !entry.Local }); i >= 0 {
			earlier = present[i].Server
			p.inPlace = bridgeKey(system, editor.vault, earlier) == bridgeKey(system, editor.vault, server)
		}
		p.server = system.ForHost(host, server, earlier)
		placements = append(placements, p)
	}
	return placements
}

// placeExisting changes the entries of the name, and copies one to the named hosts that lack it.
func (c *installCommand) placeExisting(_ context.Context, editor *configEditor, finish finisher) (placements []placement, err error) {
	lacking, err := c.hosts(editor)
	if err != nil {
		return nil, err
	}
	inv, err := takeInventory(editor.con, c.Client...)
	if err != nil {
		return nil, err
	}
	entries := slices.DeleteFunc(slices.Clone(inv.entries), func(entry install.Installed) bool { return entry.Name != c.Name || entry.File.Shared != c.Project })
	if len(entries) == 0 && lacking == nil {
		if _, err = inv.find(c.Name, c.Project, "--client"); err == nil {
			err = fmt.Errorf("no project file has %s: leave out --project, or copy it there with --client", c.Name)
		}
		return nil, usageError{err}
	}
	if err := c.checkRemovals(editor.system, entries); err != nil {
		return nil, usageError{err}
	}
	for _, entry := range entries {
		lacking = slices.DeleteFunc(lacking, func(host install.Host) bool { return host.ID == entry.File.Host.ID })
		if c.Command != "" {
			entry.Command = editor.command(c.Project)
		}
		server, err := c.edit(editor, editor.system.Anchored(entry))
		if err != nil {
			return nil, usageError{err}
		}
		if server, err = finish(server); err != nil {
			return nil, fmt.Errorf("%s in %s: %w", c.Name, entry.File.Path, err)
		}
		placements = append(placements, placement{entry.File, server, true})
	}
	if len(lacking) == 0 {
		return placements, nil
	}
	server, err := c.template(editor)
	if err == nil {
		server, err = finish(server)
	}
	if err != nil {
		return nil, err
	}
	return append(placements, c.placeIn(editor, lacking, server)...), nil
}

// checkRemovals finds a --remove that would do nothing, since that is most often a mistyped one.
func (c *installCommand) checkRemovals(system install.System, entries []install.Installed) error {
	for _, unwanted := range c.Remove {
		has := func(entry install.Installed) bool {
			_, set := entry.Env[strings.TrimPrefix(unwanted, "env=")]
			return set && strings.HasPrefix(unwanted, "env=") ||
				slices.ContainsFunc(system.Flags.Split(entry.Args), func(a install.Argument) bool { return removes(system, unwanted, a) })
		}
		if len(entries) > 0 && !slices.ContainsFunc(entries, has) {
			flag, _, _ := strings.Cut(unwanted, "=")
			return fmt.Errorf("--remove: %s has no such --%s", c.Name, flag)
		}
	}
	return nil
}

// hosts returns those of --client, or nil without it.
func (c *installCommand) hosts(editor *configEditor) ([]install.Host, error) {
	hosts, err := hostsNamed(c.Client, c.foundHosts(editor.system))
	if err == nil && hosts == nil && c.Client != nil {
		err = errNoHost()
	}
	return hosts, err
}

func (c *installCommand) foundHosts(system install.System) []install.Host {
	return slices.DeleteFunc(system.Detect(), func(host install.Host) bool {
		_, err := system.Target(host, c.Project)
		return err != nil
	})
}

func errNoHost() error {
	return usageError{fmt.Errorf("no host was found: use --print, or --client with one of %s", strings.Join(hostIDs(), ", "))}
}

// offerHosts lets a person choose among the hosts that are found.
func (c *installCommand) offerHosts(ctx context.Context, editor *configEditor) ([]install.Host, error) {
	offered := c.foundHosts(editor.system)
	for i, host := range offered {
		file, _ := editor.system.Target(host, c.Project)
		editor.sayf("%3d  %-16s %s", i+1, host.ID, file.Path)
	}
	if len(offered) == 0 {
		return nil, errNoHost()
	}
	if !editor.interactive {
		return nil, usageError{errors.New("choose among these hosts with --client, or pass --client all")}
	}
	answer, answered := editor.ask(ctx, "Add "+c.Name+" to which? Give numbers or names, or press Enter for all:")
	if !answered {
		return nil, errors.New("no host was chosen")
	}
	choices := strings.Fields(strings.ReplaceAll(cmp.Or(answer, allHosts), ",", " "))
	for i, choice := range choices {
		if number, err := strconv.Atoi(choice); err == nil && number >= 1 && number <= len(offered) {
			choices[i] = offered[number-1].ID
		}
	}
	return hostsNamed(choices, offered)
}
