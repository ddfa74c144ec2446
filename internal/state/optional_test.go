package state

import (
	"bytes"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"
)

func TestADiskThatHangsCostsOneSecondAndOneWarning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root, log, answer := Dir(t.TempDir()), new(bytes.Buffer), make(chan error)
		root.MakeOptional(zerolog.New(log))
		dir, began := root.Server("https://example.com/mcp"), time.Now()
		hang := dir.Do(func() error { return <-answer })
		_, lock := dir.Lock(t.Context(), "a")
		for i, err := range []error{hang, lock, dir.Save("f", 1, 7), root.Load("f", 1, new(int)), dir.Remove("f")} {
			if !errors.Is(err, ErrUnresponsive) {
				t.Errorf("operation %d: %v", i, err)
			}
		}
		if waited := time.Since(began); waited != answerLimit || strings.Count(log.String(), "\n") != 1 {
			t.Errorf("waited %s and logged %s", waited, log)
		}
		if err := Dir(t.TempDir()).Save("f", 1, 7); err != nil {
			t.Errorf("another folder: %v", err)
		}
		close(answer)
		synctest.Wait()
		if err := dir.Save("f", 1, 7); err != nil {
			t.Errorf("once the disk is back: %v", err)
		}
	})
}

func TestAFolderThatIsNeededIsWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if err := Dir(t.TempDir()).Do(func() error { time.Sleep(time.Minute); return nil }); err != nil {
			t.Error(err)
		}
	})
}
