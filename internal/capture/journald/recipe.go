package journald

import (
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	pieceBytes = 1024 // where logger cuts a line
	// Patience is how long the next piece of a line is waited for.
	Patience   = 2 * time.Second
	maxJoining = 16 << 20 // held at once; past it the longest line is given up on
)

// RecipeMatches chooses what `jq | logger -t claude-code` writes, and not
// tooltrail's own lines, which come by the native protocol.
func RecipeMatches() []string {
	return []string{"SYSLOG_IDENTIFIER=claude-code", "_TRANSPORT=syslog", "_TRANSPORT=stdout"}
}

// A Line is a line of the recipe, put back together.
type Line struct {
	First Entry // its first piece
	Text  []byte
	last  time.Time
}

type sender struct{ boot, uid, pid string }

// A Joiner joins the pieces of lines by their sender, however they interleave.
// Its zero value is ready.
type Joiner struct {
	open  map[sender]*Line
	bytes int
}

// Waiting reports whether some line still lacks pieces.
func (j *Joiner) Waiting() bool { return len(j.open) > 0 }

// Add takes the next entry, and returns the lines that are finished or given up on.
func (j *Joiner) Add(e Entry) []Line {
	lines := j.Expire(e.Time())
	piece := e.Message
	// journald trims white space, but then keeps the raw message too.
	if _, raw, ok := strings.Cut(e.Raw, ": "); ok {
		piece = strings.TrimSuffix(raw, "\n")
	}
	from := sender{e.Boot, e.UID, e.PID}
	line := j.open[from]
	if line == nil {
		if j.open == nil {
			j.open = map[sender]*Line{}
		}
		line = &Line{First: e}
		j.open[from] = line
	}
	line.Text, line.last = append(line.Text, piece...), e.Time()
	j.bytes += len(piece)
	if len(piece) < pieceBytes || strings.HasSuffix(piece, "}") && jsontext.Value(line.Text).IsValid() {
		return append(lines, j.take(from))
	}
	if j.bytes > maxJoining {
		for other, l := range j.open {
			if len(l.Text) > len(j.open[from].Text) {
				from = other
			}
		}
		lines = append(lines, j.take(from))
	}
	return lines
}

// Expire returns the lines whose next piece has not come by now.
func (j *Joiner) Expire(now time.Time) (lines []Line) {
	for from, line := range j.open {
		if now.Sub(line.last).Abs() > Patience {
			lines = append(lines, j.take(from))
		}
	}
	slices.SortFunc(lines, func(a, b Line) int { return a.last.Compare(b.last) })
	return lines
}

func (j *Joiner) take(from sender) Line {
	line := j.open[from]
	delete(j.open, from)
	j.bytes -= len(line.Text)
	return *line
}
