package state

import (
	"errors"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
)

// answerLimit is how long an optional folder may take over one operation.
const answerLimit = time.Second

// ErrUnresponsive means that an optional folder has not answered. The operation may yet take effect.
var ErrUnresponsive = errors.New("the state folder does not answer")

// A watch is the health of one optional folder.
type watch struct {
	log     zerolog.Logger
	overdue atomic.Int32 // operations that were given up and have not returned
	warning sync.Once
}

// watches are global because a disk hangs for the whole process.
var watches sync.Map // of *watch, by Dir

// MakeOptional limits every later wait for the folder, and for those in it, to a second. While an
// operation is overdue, others fail at once. The bridge wants that; a command whose job is the files does not.
func (d Dir) MakeOptional(log zerolog.Logger) {
	if d != "" {
		watches.LoadOrStore(Dir(filepath.Clean(string(d))), &watch{log: log})
	}
}

func (d Dir) watch() *watch {
	for end := len(d); end > 0; end = strings.LastIndexByte(string(d[:end]), filepath.Separator) {
		if w, found := watches.Load(d[:end]); found {
			return w.(*watch)
		}
	}
	return nil
}

// Do runs an operation on the folder's files, as all methods of Dir do.
// After ErrUnresponsive it may still be running, so the caller must leave what it uses alone.
func (d Dir) Do(operation func() error) error {
	w := d.watch()
	if w == nil {
		return operation()
	}
	if w.overdue.Load() > 0 {
		return ErrUnresponsive
	}
	done := make(chan error, 1)
	go func() { done <- operation() }()
	limit := time.NewTimer(answerLimit)
	defer limit.Stop()
	select {
	case err := <-done:
		return err
	case <-limit.C:
	}
	w.overdue.Add(1)
	go func() {
		<-done //nolint:errcheck // its caller has left
		w.overdue.Add(-1)
	}()
	w.warning.Do(func() {
		w.log.Warn().Msgf("%s does not answer; until it does, the bridge goes on without stored sign-ins, lists and the journal", d)
	})
	return ErrUnresponsive
}

// fetch is Do for an operation with a result.
func (d Dir) fetch[T any](operation func() (T, error)) (T, error) {
	var result, none T
	err := d.Do(func() (err error) {
		result, err = operation()
		return err
	})
	if errors.Is(err, ErrUnresponsive) {
		return none, err
	}
	return result, err
}
