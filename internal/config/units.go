package config

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tooltrail/tooltrail/internal/period"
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

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	terms, total := period.Parse(strings.TrimPrefix(string(text), "+")), 0.0
	for _, term := range terms {
		total += term.N * float64(term.Unit)
	}
	if terms == nil && strings.TrimSpace(string(text)) != "0" || total >= math.MaxInt64 {
		return fmt.Errorf("%q is not a length of time such as 30s, 5m, 12h or 90d", text)
	}
	*d = Duration(math.Round(total))
	return nil
}

func (d Duration) String() string {
	if d > 0 && time.Duration(d)%period.Day == 0 {
		return fmt.Sprintf("%dd", time.Duration(d)/period.Day)
	}
	return time.Duration(d).String()
}
