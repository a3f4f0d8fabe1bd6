package table

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/rivo/uniseg"
)

// hidden reports whether a terminal would act on r, or not show it.
func hidden(r rune) bool {
	return r < ' ' || r >= 0x7f && (r < 0xa0 || unicode.In(r, unicode.Cf, unicode.Zl, unicode.Zp))
}

// Safe returns text as one line that a terminal only shows: control characters,
// and those that hide or reorder text, are spelled out.
func Safe(text string) string {
	if !strings.ContainsFunc(text, hidden) && utf8.ValidString(text) {
		return text
	}
	var b strings.Builder
	for _, r := range text {
		if hidden(r) {
			b.WriteString(strings.Trim(fmt.Sprintf("%+q", r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// AppendSafeJSON appends one line of JSON with the same characters escaped.
func AppendSafeJSON(b, value []byte) []byte {
	start := 0
	for i := 0; i < len(value); i++ {
		if value[i] < 0x7f {
			continue
		}
		r, size := utf8.DecodeRune(value[i:])
		if hidden(r) {
			b = append(b, value[start:i]...)
			for _, unit := range utf16.AppendRune(nil, r) {
				b = fmt.Appendf(b, `\u%04x`, unit)
			}
			start = i + size
		}
		i += size - 1
	}
	return append(b, value[start:]...)
}

// Fit cuts safe text to a width in terminal cells, and marks the cut.
func Fit(text string, width int) string {
	used, keep := 0, 0
	for rest, state := text, -1; rest != ""; {
		var cells int
		if _, rest, cells, state = uniseg.FirstGraphemeClusterInString(rest, state); used+cells > width {
			return text[:keep] + "…"
		}
		if used += cells; used < width {
			keep = len(text) - len(rest)
		}
	}
	return text
}

// cell returns text for a CSV file. What a spreadsheet would take for a formula
// gets a quote in front.
func cell(text string) string {
	if strings.ContainsFunc(text, hidden) {
		lines := strings.Split(text, "\n")
		for i := range lines {
			lines[i] = Safe(lines[i])
		}
		text = strings.Join(lines, "\n")
	}
	if first, _ := utf8.DecodeRuneInString(strings.TrimSpace(text)); strings.ContainsRune("=+-@＝＋－＠", first) {
		return "'" + text
	}
	return text
}

// A Colour is the code of one.
type Colour string

// The colours.
const (
	Bold   Colour = "1"
	Dim    Colour = "2"
	Red    Colour = "31"
	Green  Colour = "32"
	Yellow Colour = "33"
)

// A Screen says what the output is shown on. Its zero value is a file or a pipe.
type Screen struct {
	Width  int // 0 cuts nothing
	Colour bool
}

// Paint colours safe text, if the screen has colour.
func (s Screen) Paint(c Colour, text string) string {
	if !s.Colour || c == "" || text == "" {
		return text
	}
	return "\x1b[" + string(c) + "m" + text + "\x1b[0m"
}
