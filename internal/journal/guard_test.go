package journal

import (
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/mcp-tether/mcp-tether/internal/state"
)

func TestWriteOfAKilledProcessIsGuardedUntilReleased(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, pay := state.Dir(t.TempDir()), call(1, "pay")
		wantGuarded := func(when string, want bool) *Guards {
			t.Helper()
			time.Sleep(time.Second)
			guards := NewGuards(open(t, dir))
			if _, got := guards.Find(KeyOf(pay), time.Now()); got != want {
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
		time.Sleep(GuardFor)
		wantGuarded("after its lifetime", false)
	})
}

func TestALookServesOnlyTheCallsThatArrivedBeforeIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := state.Dir(t.TempDir())
		here, other := NewGuards(open(t, dir)), NewGuards(open(t, dir))
		// armedAfterALook reports whether a call that arrives with the look learns of a guard that follows it.
		armedAfterALook := func(tool string, ahead, waits time.Duration) bool {
			key, arrived := CallKey{Tool: tool}, time.Now().Add(-ahead)
			here.Find(key, time.Now())
			other.Arm(key)
			other.Flush()
			time.Sleep(waits)
			_, guarded := here.Find(key, arrived)
			return guarded
		}
		if armedAfterALook("before", time.Millisecond, 0) {
			t.Error("a call that arrived before a look made another")
		}
		if !armedAfterALook("same tick", 0, 0) {
			t.Error("a call that may have arrived after a look relied on it")
		}
		if !armedAfterALook("waited", time.Millisecond, rescanAfter) {
			t.Error("a call that had waited relied on an old look")
		}
	})
}

// A host that has restarted the bridge repeats all of its calls at once.
func TestNoCallOvertakesTheFirstLookAtTheDisk(t *testing.T) {
	dir, pay := state.Dir(t.TempDir()), call(1, "pay")
	killed := open(t, dir)
	killed.Sending(pay)
	killed.Close()
	guards := NewGuards(open(t, dir))
	var repeats sync.WaitGroup
	for range 32 {
		repeats.Go(func() {
			if _, guarded := guards.Find(KeyOf(pay), time.Now()); !guarded {
				t.Error("a repeat is not guarded")
			}
		})
	}
	repeats.Wait()
}

// A look that took the lock of a new segment before its writer did would make that writer pass for killed.
func TestLookForKilledWritesLeavesANewSegmentItsLock(t *testing.T) {
	looker := open(t, state.Dir(t.TempDir()))
	var done atomic.Bool
	var looks sync.WaitGroup
	defer looks.Wait()
	defer done.Store(true)
	looks.Go(func() {
		for !done.Load() {
			looker.killedWrites()
		}
	})
	for range 2000 {
		s, err := createSegment(looker.dir, nil)
		if err != nil {
			t.Fatal(err)
		}
		condition, err := stateOf(s.file.Name())
		s.release(true)
		_ = os.Remove(s.file.Name()) // to keep the looks short
		if condition != live {
			t.Fatalf("a new segment is in state %d (%v)", condition, err)
		}
	}
}

func TestGuardEndsAfterTheClockIsSetBack(t *testing.T) {
	key, guards := KeyOf(call(1, "pay")), NewGuards(nil)
	guards.table.apply(record{Time: time.Now().Add(time.Hour), Event: eventGuarded, Tool: key.Tool, Hash: key.Hash})
	guards.Release(key)
	if _, guarded := guards.Find(key, time.Now()); guarded {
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
		guards, began := NewGuards(open(t, dir)), time.Now()
		for n := range 50 {
			guards.Arm(CallKey{Tool: "pay", Hash: strconv.Itoa(n)})
		}
		if guards.Flush(); time.Since(began) > lockWait {
			t.Errorf("it took %s", time.Since(began))
		}
		if _, guarded := NewGuards(open(t, dir)).Find(CallKey{Tool: "pay", Hash: "49"}, time.Now()); !guarded {
			t.Error("another process finds no guard")
		}
	})
}

func TestGuardOfALongWriteCountsFromTheKill(t *testing.T) {
	for _, timedOut := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			dir, pay := state.Dir(t.TempDir()), call(1, "pay")
			killed := open(t, dir)
			killed.Sending(pay)
			if time.Sleep(time.Minute); timedOut {
				guards := NewGuards(killed)
				guards.Arm(KeyOf(pay))
				guards.Flush()
			}
			time.Sleep(time.Hour)
			killed.Close()
			for _, want := range []bool{true, true, false} { // in its segment; after a sweep; too late
				next := open(t, dir)
				if _, got := NewGuards(next).Find(KeyOf(pay), time.Now()); got != want {
					t.Errorf("timed out %t: guarded is %t", timedOut, got)
				}
				traffic(next, 1)
				next.Close()
				time.Sleep(GuardFor * 2 / 3)
			}
		})
	}
}

func TestBurstOfGuardsPushesOutOnlyThoseThatHaveEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const burst = 2000
		dir := state.Dir(t.TempDir())
		writer, reader := NewGuards(open(t, dir)), NewGuards(open(t, dir))
		for _, tool := range []string{"old", "new"} {
			time.Sleep(GuardFor + time.Second)
			for n := range burst {
				key := CallKey{Tool: tool, Hash: strconv.Itoa(n)}
				if writer.Arm(key); n%50 != 49 {
					continue
				}
				writer.Flush()
				time.Sleep(time.Millisecond)
				if _, guarded := reader.Find(key, time.Now()); !guarded {
					t.Fatalf("a running process misses %v", key)
				}
			}
		}
		fresh := NewGuards(open(t, dir))
		for n := range burst {
			key := CallKey{Tool: "new", Hash: strconv.Itoa(n)}
			for _, guards := range []*Guards{reader, fresh} {
				if _, guarded := guards.Find(key, time.Now()); !guarded {
					t.Fatalf("%v is not guarded", key)
				}
			}
		}
		if content, _ := everything(t, dir); strings.Contains(content, `"old"`) {
			t.Error("guards that have ended are still on disk")
		}
	})
}

func TestOtherCopiesLearnOfAHoldOnlyOnceItIsAnswered(t *testing.T) {
	dir, key := state.Dir(t.TempDir()), KeyOf(call(1, "pay"))
	held := func(guards *Guards) bool {
		guarded, _ := guards.Find(key, time.Now())
		return guarded.Held
	}
	guards := NewGuards(open(t, dir))
	guards.Arm(key)
	answered := guards.HoldHere(key)
	guards.Flush()
	if here, elsewhere := held(guards), held(NewGuards(open(t, dir))); !here || elsewhere {
		t.Errorf("before the answer, held is %t here and %t elsewhere", here, elsewhere)
	}
	if answered(); !held(NewGuards(open(t, dir))) {
		t.Error("after the answer, another copy knows of no hold")
	}
}

func TestOtherIdentityEndsNoGuardOfAKilledWriteEvenAfterACompaction(t *testing.T) {
	dir, pay := state.Dir(t.TempDir()), call(1, "pay")
	as := func(identity string) *Journal {
		j := Open(dir, origin, identity, zerolog.Nop())
		t.Cleanup(j.Close)
		return j
	}
	killed := as("first")
	killed.Sending(pay)
	killed.Close()
	sweeper := as("second")
	sweeper.Unsent(call(2, "other"))
	sweeper.Close()
	second := NewGuards(as("second"))
	second.Release(KeyOf(pay))
	second.Flush()
	if err := compactGuards(killed.guardPath); err != nil {
		t.Fatal(err)
	}
	for identity, want := range map[string]bool{"first": true, "second": false, "third": false} {
		if _, got := NewGuards(as(identity)).Find(KeyOf(pay), time.Now()); got != want {
			t.Errorf("for the %s identity, guarded is %t", identity, got)
		}
	}
}

func TestTenThousandGuardsThatHaveEndedPushOutNoLiveOne(t *testing.T) {
	dir, pay := state.Dir(t.TempDir()), KeyOf(call(1, "pay"))
	j := Open(dir, origin, state.Digest("user"), zerolog.Nop())
	t.Cleanup(j.Close)
	guards := NewGuards(j)
	guards.Arm(pay)
	for n := range 10_000 {
		key := CallKey{Tool: "create_invoice", Hash: state.Digest(strconv.Itoa(n))[:16]}
		guards.Arm(key)
		if guards.Release(key); n%2000 == 1999 {
			guards.Flush()
		}
	}
	if _, guarded := NewGuards(open(t, dir)).Find(pay, time.Now()); !guarded {
		t.Error("another process finds no guard")
	}
}
