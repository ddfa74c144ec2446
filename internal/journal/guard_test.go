package journal

import (
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/state"
)

func TestWriteOfAKilledProcessIsGuardedUntilReleased(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, pay := state.Dir(t.TempDir()), call(1, "pay")
		wantGuarded := func(when string, want bool) *Guards {
			t.Helper()
			time.Sleep(time.Second)
			guards := NewGuards(open(t, dir), time.Minute)
			if _, got := guards.Find(KeyOf(pay)); got != want {
				t.Errorf("%s: guarded is %t", when, got)
			}
			return guards
		}
		killed := open(t, dir)
		killed.Sending(pay)
		wantGuarded("while its process lives", false)
		killed.Close() // with a write in flight, as a kill leaves it
		wantGuarded("after the kill", true)

		sweeper := open(t, dir)
		traffic(sweeper, 1)
		sweeper.Close()
		wantGuarded("after a sweep", true).ReleaseHere(KeyOf(pay))()
		guards := wantGuarded("after a release", false)
		guards.Arm(KeyOf(pay))
		guards.Flush()
		wantGuarded("once armed again", true)
		time.Sleep(time.Minute)
		wantGuarded("after its lifetime", false)
	})
}

// A host that has restarted the bridge repeats all of its calls at once.
func TestNoCallOvertakesTheFirstLookAtTheDisk(t *testing.T) {
	dir, pay := state.Dir(t.TempDir()), call(1, "pay")
	killed := open(t, dir)
	killed.Sending(pay)
	killed.Close()
	guards := NewGuards(open(t, dir), time.Minute)
	var repeats sync.WaitGroup
	for range 32 {
		repeats.Go(func() {
			if _, guarded := guards.Find(KeyOf(pay)); !guarded {
				t.Error("a repeat is not guarded")
			}
		})
	}
	repeats.Wait()
}

func TestGuardEndsAfterTheClockIsSetBack(t *testing.T) {
	key, guards := KeyOf(call(1, "pay")), NewGuards(nil, time.Minute)
	guards.apply(record{Time: time.Now().Add(time.Hour), Event: eventGuarded, Tool: key.Tool, Hash: key.Hash})
	guards.Release(key)
	if _, guarded := guards.Find(key); guarded {
		t.Error("the release does not count")
	}
}

func TestStoppedProcessDelaysManyGuardsOnlyOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := state.Dir(t.TempDir())
		unlock, err := dir.TryLock(guardFile)
		if err != nil {
			t.Fatal(err)
		}
		defer unlock()
		guards, began := NewGuards(open(t, dir), time.Minute), time.Now()
		for n := range 50 {
			guards.Arm(CallKey{Tool: "pay", Hash: strconv.Itoa(n)})
		}
		if guards.Flush(); time.Since(began) > lockWait {
			t.Errorf("it took %s", time.Since(began))
		}
		if _, guarded := NewGuards(open(t, dir), time.Minute).Find(CallKey{Tool: "pay", Hash: "49"}); !guarded {
			t.Error("another process finds no guard")
		}
	})
}
