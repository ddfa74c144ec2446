package status

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/journal"
)

var start = time.Date(2027, 1, 4, 9, 0, 0, 0, time.UTC)

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

// A story lays incidents one after another.
type story struct {
	incidents []journal.Incident
	elapsed   time.Duration
}

func (s *story) add(after float64, i journal.Incident) *story {
	s.elapsed += seconds(after)
	i.Time = start.Add(s.elapsed)
	s.incidents = append(s.incidents, i)
	return s
}

func (s *story) cutAfter(after, age, silence float64) *story {
	return s.add(after, journal.Incident{Kind: journal.KindBreak, Stream: "listen", Age: seconds(age), Silence: seconds(silence)})
}

func (s *story) cut(age, silence float64) *story { return s.cutAfter(age, age, silence) }

func (s *story) then(kind journal.IncidentKind) *story {
	return s.add(0.05, journal.Incident{Kind: kind})
}

func repeat(n int, step func(s *story, i float64)) *story {
	s := new(story)
	for i := range n {
		step(s, float64(i))
	}
	return s
}

func TestPatterns(t *testing.T) {
	for name, test := range map[string]struct {
		story      *story
		codes      string // with the level
		says, omit string
	}{
		"nothing": {new(story), "ok:", "None", "?"},
		"idle limit": {
			repeat(7, func(s *story, i float64) { s.cut(61+17*i, 60+i/50) }), "warn:idle-cut",
			"7 streams were cut 60 s after their last byte: an idle time-out on the path.", "ruled out",
		},
		"streams that never spoke": {
			repeat(4, func(s *story, _ float64) { s.cut(60, 60) }), "warn:idle-cut", "a limit on lifetime is not ruled out", "session",
		},
		"lifetime limit": {
			repeat(5, func(s *story, i float64) { s.cut(300+i/10, 2+3*i) }), "warn:lifetime-cut", "5 streams were cut 300 s after they opened", "ruled out",
		},
		"lifetime limit in spite of heartbeats": {
			repeat(5, func(s *story, _ float64) { s.cut(100, 10) }), "warn:lifetime-cut", "Heartbeats will not help", "?",
		},
		"a busy stream tells the limits apart": {
			repeat(3, func(s *story, _ float64) { s.cut(60, 60) }).cut(60, 4), "warn:lifetime-cut", "4 streams", "ruled out",
		},
		"two limits": {
			repeat(4, func(s *story, i float64) { s.cut(100+30*i, 60).cut(900, 1+5*i) }), "warn:idle-cut warn:lifetime-cut", "15 min", "?",
		},
		"two cuts are too thin": {
			repeat(2, func(s *story, _ float64) { s.cut(60, 60) }), "note:unexplained", "too thin", "idle time-out",
		},
		"one fault that cuts five copies is too thin": {
			repeat(5, func(s *story, _ float64) { s.cutAfter(0.01, 60, 60) }), "note:unexplained", "too thin", "idle time-out",
		},
		"a longer silence in between refutes an idle limit": {
			new(story).cut(70, 60).cut(900, 800).cut(90, 60).cut(120, 60), "note:unexplained", "no time-out explains", "?",
		},
		"restarts": {
			repeat(4, func(s *story, i float64) { s.cut(500+700*i, 20+90*i).then(journal.KindSessionLost) }), "warn:restarts", "4 times", "time-out on",
		},
		"regular restarts with an outage": {
			repeat(4, func(s *story, _ float64) { s.cut(60, 60).then(journal.KindUnreachable).then(journal.KindSessionLost) }),
			"warn:restarts warn:outages", "a restart", "time-out on",
		},
		"one restart": {
			new(story).cut(500, 20).then(journal.KindSessionLost).then(journal.KindSessionLost), "note:restarts", "once", "?",
		},
		"a session that dies with its stream": {
			repeat(4, func(s *story, i float64) { s.cut(70+20*i, 60).then(journal.KindSessionLost) }), "warn:idle-cut", "The session ended with them", "?",
		},
		"sleep": {
			repeat(4, func(s *story, _ float64) { s.cut(3600, 3600).then(journal.KindSlept).then(journal.KindUnreachable) }),
			"note:sleep", "slept 4 times", "?",
		},
		"closed at once": {
			repeat(6, func(s *story, _ float64) { s.cutAfter(2, 0.003, 0.003) }), "warn:stream-closes", "405", "?",
		},
	} {
		t.Run(name, func(t *testing.T) {
			var codes, lines []string
			for _, f := range patterns(test.story.incidents) {
				codes = append(codes, string(f.Level)+":"+f.Code)
				lines = append(lines, f.Summary+" "+f.Remedy)
			}
			said := strings.Join(lines, "\n")
			if strings.Join(codes, " ") != test.codes || !strings.Contains(said, test.says) || strings.Contains(said, test.omit) {
				t.Errorf("got %v, want %s that says %q and not %q:\n%s", codes, test.codes, test.says, test.omit, said)
			}
		})
	}
}

// With a heartbeat every 15 s, silences are short, and some agree by chance.
func TestRandomBreaksSeldomMakeAPattern(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	wrong := 0
	for range 500 {
		s := repeat(3+random.IntN(30), func(s *story, _ float64) { s.cut(15+3000*random.Float64(), 15*random.Float64()) })
		var codes []string
		for _, f := range patterns(s.incidents) {
			codes = append(codes, f.Code)
		}
		if !slices.Equal(codes, []string{"unexplained"}) {
			wrong++
		}
	}
	if wrong > 5 {
		t.Errorf("%d of 500 random histories were given a cause", wrong)
	}
}
