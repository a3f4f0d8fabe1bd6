package journald

import (
	"bufio"
	"errors"
	"io"
	"strconv"
	"strings"
	"testing"
)

const export = "__CURSOR=s=1;i=2;b=3\n_UID=1000\nOTHER=0123456789012345678901234567890123456789\n" +
	"MESSAGE\n\x0c\x00\x00\x00\x00\x00\x00\x00a\n\n_UID=0\n\nb\n" +
	"TOOLTRAIL_EVENT=a value that is longer than the reader's buffer\n\n"

func TestReadEntry(t *testing.T) {
	r := bufio.NewReaderSize(strings.NewReader(export), 32)
	want := Entry{Cursor: "s=1;i=2;b=3", UID: "1000", Message: "a\n\n_UID=0\n\nb", Event: "a value that is longer than the reader's buffer"}
	if got, err := ReadEntry(r); got != want || err != nil {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := ReadEntry(r); !errors.Is(err, io.EOF) {
		t.Errorf("at the end: %v", err)
	}
	for n := 1; n < len(export); n++ {
		if e, err := ReadEntry(bufio.NewReader(strings.NewReader(export[:n]))); err == nil || err == io.EOF { //nolint:errorlint // only a bare EOF ends a stream
			t.Errorf("cut at %d gave %+v, %v", n, e, err)
		}
	}
}

func FuzzReadEntry(f *testing.F) {
	f.Add(export)
	f.Fuzz(func(t *testing.T, stream string) {
		small, smallErr := ReadEntry(bufio.NewReaderSize(strings.NewReader(stream), 64))
		large, largeErr := ReadEntry(bufio.NewReaderSize(strings.NewReader(stream), len(stream)+16))
		if smallErr == nil && (largeErr != nil || small != large) {
			t.Fatalf("the buffer's size matters: %+v, %+v, %v", small, large, largeErr)
		}
	})
}

func TestJoiner(t *testing.T) {
	piece := func(pid string, second int, text string) Entry {
		e := Entry{UID: "1", PID: pid, Realtime: strconv.Itoa(second * 1e6), Message: strings.TrimRight(text, " ")}
		if e.Message != text {
			e.Raw = "<134>Jan  2 10:00:00 claude-code: " + text
		}
		return e
	}
	spaced := `{"a":"` + strings.Repeat(" ", 1500) + `"}`
	exact := `{"b":"` + strings.Repeat("}", 2040) + `"}`
	var j Joiner
	var got []string
	for _, e := range []Entry{
		piece("1", 0, spaced[:1024]), piece("2", 0, exact[:1024]), piece("3", 0, exact[:1024]),
		piece("1", 0, spaced[1024:]), piece("2", 1, exact[1024:]), piece("4", 9, `{}`),
	} {
		for _, line := range j.Add(e) {
			got = append(got, string(line.Text))
		}
	}
	if want := []string{spaced, exact, exact[:1024], `{}`}; strings.Join(got, "\n") != strings.Join(want, "\n") || j.Waiting() {
		t.Errorf("got %q", got)
	}
}
