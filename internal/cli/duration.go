package cli

import (
	"fmt"
	"strconv"
	"time"
)

// A duration is a flag's value: "45s", or a bare number of seconds as mcp-remote takes it.
type duration time.Duration

func (d *duration) UnmarshalText(value []byte) error {
	written := string(value)
	if _, err := strconv.ParseFloat(written, 64); err == nil {
		written += "s"
	}
	parsed, err := time.ParseDuration(written)
	if err != nil || parsed < 0 {
		return fmt.Errorf("%q is not a duration such as 45s, 2m or a number of seconds", value)
	}
	*d = duration(parsed)
	return nil
}
