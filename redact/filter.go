package redact

import (
	"bufio"
	"errors"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Filter redacts a stream, a line for a line. Line ends stay as they are, and a
// byte order mark is dropped.
type Filter struct {
	*Redactor
	// Text reads the input as one text. Otherwise each JSON line is an event,
	// and neighbouring lines that are not JSON are one text.
	Text bool
	// Explain, if set, is called for each secret with its line and column, counted from 1 in bytes.
	Explain func(line, column int, f Finding)
}

var errUTF16 = errors.New("the input is UTF-16, in which no secret would be seen; convert it with: iconv -f UTF-16 -t UTF-8")

// Copy filters src into dst. A JSON line is written before more input is waited for.
func (f Filter) Copy(dst io.Writer, src io.Reader) error {
	in, out := bufio.NewReaderSize(src, 64<<10), bufio.NewWriterSize(dst, 64<<10)
	var text strings.Builder
	number := 1
	write := func(part Part) {
		if part.Data != "" {
			result := f.Together([]Part{part})
			_, _ = out.WriteString(result.Parts[0]) // Flush reports the error
			number = f.explain(number, part.Data, result.Findings)
		}
	}
	for first := true; ; first = false {
		line, err := in.ReadString('\n')
		if first {
			if hasAnyPrefix(line, "\xff\xfe", "\xfe\xff") || len(line) > 3 && (line[0]|line[2] == 0 || line[1]|line[3] == 0) {
				return errUTF16
			}
			line = strings.TrimPrefix(line, "\ufeff")
		}
		if f.Text || !jsonLine(line, text.Len() > 0) {
			text.WriteString(line)
		} else {
			write(Part{Data: text.String()})
			text.Reset()
			write(Part{Data: line, JSON: true})
		}
		if err != nil {
			write(Part{Data: text.String()})
			if errors.Is(err, io.EOF) {
				err = nil
			}
			return errors.Join(err, out.Flush())
		}
		if in.Buffered() == 0 {
			if err := out.Flush(); err != nil {
				return err
			}
		}
	}
}

// jsonLine reports whether line stands alone. Amid text, only an object or a
// list of them does, even one that was cut.
func jsonLine(line string, amidText bool) bool {
	return hasAnyPrefix(line, `{"`, `[{"`) && !hasAnySuffix(strings.TrimSpace(line), ":", "[", "{") ||
		!amidText && jsontext.Value(line).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// explain reports findings in text, which starts on the given line, and returns the line after it.
func (f Filter) explain(line int, text string, findings []Finding) int {
	if f.Explain == nil {
		return 0
	}
	done, lineStart := 0, 0
	for _, finding := range findings {
		passed := text[done:finding.Start]
		if line += strings.Count(passed, "\n"); strings.Contains(passed, "\n") {
			lineStart = done + strings.LastIndexByte(passed, '\n') + 1
		}
		done = finding.Start
		f.Explain(line, done-lineStart+1, finding)
	}
	return line + strings.Count(text[done:], "\n")
}
