package catalog

import (
	"encoding/json"
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/rs/zerolog"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/era"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/internal/state"
)

const (
	memoryVersion = 1
	anyHost       = "login" // the entry that serves a host with none of its own
)

// Memory keeps the last handshake and lists on disk, for a start when the server is away.
// With no Dir it remembers nothing. Its failures are logged, and never stop the relay.
type Memory struct {
	Dir      state.Dir // the server's folder
	Identity string
	Log      zerolog.Logger
}

// A CacheEntry is the memory for one requested revision and set of host capabilities.
type CacheEntry struct {
	memory Memory
	names  []string // the first is written; all are read, in order
}

// Entry returns the memory for a host, or with nil the one that serves any host.
func (m Memory) Entry(host *era.Hello) CacheEntry {
	if host == nil {
		return CacheEntry{m, []string{anyHost}}
	}
	// A modern host that finds the server away falls back to initialize, and must find its lists then.
	capabilities := string(host.Capabilities)
	return CacheEntry{m, []string{state.Digest(host.Revision, capabilities), state.Digest(era.Modern, capabilities), anyHost}}
}

// Forget removes everything that is remembered for the identity.
func (m Memory) Forget() error {
	if m.Dir == "" {
		return nil
	}
	return m.folder().Remove("")
}

func (m Memory) folder() state.Dir {
	return state.Dir(m.Dir.Path("memory", state.Digest(m.Identity)))
}

// Handshake returns the remembered result of initialize, or nil.
func (e CacheEntry) Handshake() jsonrpc.Value { return e.recall("initialize") }

// KeepHandshake remembers a result of initialize.
func (e CacheEntry) KeepHandshake(result jsonrpc.Value) { e.keep("initialize", result) }

// List returns a remembered list.
func (e CacheEntry) List(list List) (items []jsonrpc.Value, found bool) {
	result := e.recall(list.Key)
	if result == nil {
		return nil, false
	}
	return list.Items(jsonrpc.NewResult(result)), true
}

// KeepList remembers a whole list, unfiltered.
func (e CacheEntry) KeepList(list List, items []jsonrpc.Value) {
	if e.memory.Dir != "" {
		e.keep(list.Key, list.Result(items))
	}
}

func (e CacheEntry) recall(what string) jsonrpc.Value {
	for _, name := range e.names {
		var stored json.RawMessage
		if e.memory.load(e.memory.folder(), name+"-"+what+".json", &stored) == nil && jsonrpc.Value(stored).IsObject() {
			return jsonrpc.Value(stored)
		}
	}
	return nil
}

func (e CacheEntry) keep(what string, value jsonrpc.Value) {
	e.memory.save(e.memory.folder(), e.names[0]+"-"+what+".json", json.RawMessage(value))
}

type rememberedProtocol struct {
	Protocol classify.Protocol `json:"dialect"`
}

const protocolFile = "dialect.json"

// Protocol returns the one that last worked with the server, or "".
func (m Memory) Protocol() classify.Protocol {
	var stored rememberedProtocol
	_ = m.load(m.Dir, protocolFile, &stored)
	return stored.Protocol
}

// KeepProtocol remembers it.
func (m Memory) KeepProtocol(protocol classify.Protocol) {
	m.save(m.Dir, protocolFile, rememberedProtocol{protocol})
}

func (m Memory) load(folder state.Dir, file string, into any) error {
	if m.Dir == "" {
		return fs.ErrNotExist
	}
	err := folder.Load(file, memoryVersion, into)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		m.Log.Debug().Err(err).Msg("cannot use what was remembered")
	}
	return err
}

// save leaves a file alone if it would not change, or if a later release wrote it.
func (m Memory) save(folder state.Dir, file string, value any) {
	if m.Dir == "" || folder.Holds(file, memoryVersion, value) || errors.Is(m.load(folder, file, &struct{}{}), state.ErrNewer) {
		return
	}
	if err := folder.Save(file, memoryVersion, value); err != nil {
		m.Log.Debug().Err(err).Msgf("cannot remember %s", filepath.Base(file))
	}
}
