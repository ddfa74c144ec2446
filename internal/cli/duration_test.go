package cli

import (
	"testing"
	"time"
)

func TestDuration(t *testing.T) {
	for written, want := range map[string]time.Duration{"45s": 45 * time.Second, "2m": 2 * time.Minute, "30": 30 * time.Second, "0.5": time.Second / 2, "0": 0} {
		var got duration
		if err := got.UnmarshalText([]byte(written)); err != nil || time.Duration(got) != want {
			t.Errorf("%s: got %v, %v", written, time.Duration(got), err)
		}
	}
	for _, written := range []string{"", "-1", "-1s", "NaN", "Inf", "soon", "99999999999999"} {
		if new(duration).UnmarshalText([]byte(written)) == nil {
			t.Errorf("%q was accepted", written)
		}
	}
}
