//go:build linux && endurance

package bench

import (
	"testing"
	"time"
)

func TestIdleCostsAlmostNothing(t *testing.T) {
	const span = 3 * time.Minute
	t.Parallel()
	for name, over := range map[string]link{
		"HTTP1": {oauth: true}, "HTTP2 with an open stream": {dialect: oldSSE, tls: true, http2: true}, "translated": {dialect: modern},
	} {
		s := prepare(t, over)
		s.listen()
		s.connect(tether)
		s.roundTrip("write", 1)
		before := usageOf(t, s.Process)
		defer func() {
			after := usageOf(t, s.Process)
			perHour := time.Duration(float64(after.cpu-before.cpu) / span.Hours())
			t.Logf("%s: %v of CPU an hour; %s", name, perHour, after)
			if perHour > time.Hour/1000 {
				t.Errorf("%s: idling takes over 0.1%% of a core", name)
			}
			s.roundTrip("write", 2)
		}()
	}
	time.Sleep(span)
}
