package cli

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// A size is a flag's value: a number of bytes, or "64MiB".
type size int

func (s *size) UnmarshalText(written []byte) error {
	digits := strings.TrimRight(string(written), "KMGkmgiIBb ")
	unit, known := map[string]float64{
		"": 1, "b": 1, "k": 1 << 10, "kib": 1 << 10, "kb": 1e3, "m": 1 << 20, "mib": 1 << 20, "mb": 1e6, "g": 1 << 30, "gib": 1 << 30, "gb": 1e9,
	}[strings.ToLower(strings.TrimSpace(string(written[len(digits):])))]
	number, err := strconv.ParseFloat(digits, 64)
	if bytes := number * unit; err == nil && known && bytes >= 1 && bytes <= math.MaxInt/16 {
		*s = size(bytes)
		return nil
	}
	return fmt.Errorf("%q is not a size such as 64MiB or a number of bytes", written)
}
