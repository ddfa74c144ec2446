package report

import (
	"fmt"
	"time"
)

// The diagnoses here are made by both status and doctor. Each returns its code and its remedy.

// AtOnce is the age below which a stream counts as closed at once. No time-out is set that low.
const AtOnce = 750 * time.Millisecond

// IdleCut is for streams that are cut after a silence.
func IdleCut(silence time.Duration) (code, remedy string) {
	return "idle-cut", fmt.Sprintf("Have the server send an SSE comment every %s, or raise the proxy's idle time-out "+
		"(nginx: proxy_read_timeout). Until then the bridge reopens streams, but a write that is silent for %s can end as outcome unknown.",
		Duration(min(silence/2, 30*time.Second)), Duration(silence))
}

// LifetimeCut is for streams that are cut at an age, however busy.
func LifetimeCut(age time.Duration) (code, remedy string) {
	return "lifetime-cut", fmt.Sprintf("Heartbeats will not help. Raise the request time-out of the gateway or platform, "+
		"or have the server give its events ids, so that a call longer than %s can be resumed.", Duration(age))
}

// ClosesAtOnce is for streams that end as soon as they open.
func ClosesAtOnce() (code, remedy string) {
	return "stream-closes", "Have the server keep the response open, or answer GET with 405 if it has nothing to push. " +
		"A gateway or serverless platform in front of it must allow streamed responses."
}
