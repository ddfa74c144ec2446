package catalog

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/rs/zerolog"

	"github.com/mcp-tether/mcp-tether/internal/era"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/internal/state"
)

const (
	memoryVersion = 1
	anyHost       = "login" // the shelf that serves a host with none of its own
)

// Memory keeps the last handshake and lists on disk, for a start when the server is away.
// With no Dir it remembers nothing. Its failures are logged, and never stop the relay.
type Memory struct {
	Dir      state.Dir // the server's folder
	Identity string
	Log      zerolog.Logger
}

// A Shelf is the memory for one requested revision and set of host capabilities.
type Shelf struct {
	memory Memory
	names  []string // the first is written; all are read, in order
}

// Shelf returns the memory for a host, or with nil the one that serves any host.
func (m Memory) Shelf(host *era.Hello) Shelf {
	if host == nil {
		return Shelf{m, []string{anyHost}}
	}
	// A modern host that finds the server away falls back to initialize, and must find its lists then.
	capabilities := string(host.Capabilities)
	return Shelf{m, []string{state.Digest(host.Revision, capabilities), state.Digest(era.Modern, capabilities), anyHost}}
}

// Forget removes everything that is remembered for the identity.
func (m Memory) Forget() error {
	if m.Dir == "" {
		return nil
	}
	return os.RemoveAll(string(m.folder()))
}

func (m Memory) folder() state.Dir {
	return state.Dir(m.Dir.Path("memory", state.Digest(m.Identity)))
}

// Handshake returns the remembered result of initialize, or nil.
func (s Shelf) Handshake() jsonrpc.Value { return s.recall("initialize") }

// KeepHandshake remembers a result of initialize.
func (s Shelf) KeepHandshake(result jsonrpc.Value) { s.keep("initialize", result) }

// List returns a remembered list.
func (s Shelf) List(list List) (items []jsonrpc.Value, found bool) {
	result := s.recall(list.Key)
	if result == nil {
		return nil, false
	}
	return list.Items(jsonrpc.NewResult(result)), true
}

// KeepList remembers a whole list, unfiltered.
func (s Shelf) KeepList(list List, items []jsonrpc.Value) {
	if s.memory.Dir != "" {
		s.keep(list.Key, list.Result(items))
	}
}

func (s Shelf) recall(what string) jsonrpc.Value {
	for _, name := range s.names {
		var stored json.RawMessage
		if s.memory.load(s.memory.folder(), name+"-"+what+".json", &stored) == nil && jsonrpc.Value(stored).IsObject() {
			return jsonrpc.Value(stored)
		}
	}
	return nil
}

func (s Shelf) keep(what string, value jsonrpc.Value) {
	s.memory.save(s.memory.folder(), s.names[0]+"-"+what+".json", json.RawMessage(value))
}

type rememberedDialect struct {
	Dialect string `json:"dialect"`
}

const dialectFile = "dialect.json"

// Dialect returns the way of speaking that last worked with the server, or "".
func (m Memory) Dialect() string {
	var stored rememberedDialect
	_ = m.load(m.Dir, dialectFile, &stored)
	return stored.Dialect
}

// KeepDialect remembers it.
func (m Memory) KeepDialect(dialect string) { m.save(m.Dir, dialectFile, rememberedDialect{dialect}) }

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
