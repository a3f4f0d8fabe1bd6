package config

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// Bytes is a size, written as 4MiB, 500 MB or a number of bytes.
type Bytes int64

// UnmarshalText implements encoding.TextUnmarshaler.
func (b *Bytes) UnmarshalText(text []byte) error {
	n, err := humanize.ParseBytes(string(text))
	// A comma is a decimal mark to some and a separator to others.
	if err != nil || n > math.MaxInt64 || strings.Contains(string(text), ",") {
		return fmt.Errorf("%q is not a size such as 64MiB", text)
	}
	*b = Bytes(n)
	return nil
}

func (b Bytes) String() string {
	if b < 0 {
		return strconv.FormatInt(int64(b), 10)
	}
	return humanize.IBytes(uint64(b))
}

// Duration is a length of time, written as 30s, 5m, 12h, 90d, 2w or 7y (of 365 days).
type Duration time.Duration

const day = 24 * time.Hour

var longUnits = []struct {
	names []string
	unit  time.Duration
}{
	{[]string{"days", "day", "d"}, day},
	{[]string{"weeks", "week", "w"}, 7 * day},
	{[]string{"years", "year", "y"}, 365 * day},
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	s := strings.ReplaceAll(string(text), " ", "")
	parsed, err := time.ParseDuration(s)
	for _, long := range longUnits {
		for _, name := range long.names {
			if number, ok := strings.CutSuffix(s, name); ok && err != nil {
				var n float64
				if n, err = strconv.ParseFloat(number, 64); !(n*float64(long.unit) < math.MaxInt64) {
					err = errors.New("too long")
				}
				parsed = time.Duration(n * float64(long.unit))
			}
		}
	}
	if err != nil || parsed < 0 {
		return fmt.Errorf("%q is not a length of time such as 30s, 5m, 12h or 90d", text)
	}
	*d = Duration(parsed)
	return nil
}

func (d Duration) String() string {
	if d > 0 && time.Duration(d)%day == 0 {
		return fmt.Sprintf("%dd", time.Duration(d)/day)
	}
	return time.Duration(d).String()
}
