package table

import (
	"strings"
	"testing"

	"github.com/rivo/uniseg"
)

type pair struct {
	Name string `json:"name"`
	Text string `json:"text"`
}

func render(t *testing.T, format string, screen Screen, rows ...pair) string {
	var b strings.Builder
	name, text := func(p pair) string { return p.Name }, func(p pair) string { return p.Text }
	w, err := New(&b, format, screen, pair{}, []Column[pair]{{Name: "A", Text: name}, {Name: "SPARE", Text: name, Spare: true}, {Name: "B", Text: name}, {Name: "TEXT", Text: text}})
	for i := 0; i < len(rows) && err == nil; i++ {
		err = w.Row(rows[i])
	}
	if err != nil || w.Flush() != nil {
		t.Fatal(err)
	}
	return b.String()
}

func TestTextStaysText(t *testing.T) {
	row := pair{" =cmd|x", "\x1b]0;t\a\u009b\u202e\r\n\"é"}
	for format, want := range map[string]string{
		Text:  "A        SPARE    B        TEXT\n =cmd|x   =cmd|x   =cmd|x  " + `\x1b]0;t\a\u009b\u202e\r\n"é` + "\n",
		CSV:   "name,text\n' =cmd|x," + `"\x1b]0;t\a\u009b\u202e\r` + "\n" + `""é"` + "\n",
		JSONL: `{"name":" =cmd|x","text":"\u001b]0;t\u0007\u009b\u202e\r\n\"é"}` + "\n",
	} {
		if got := render(t, format, Screen{}, row); got != want {
			t.Errorf("%s:\ngot  %q\nwant %q", format, got, want)
		}
	}
	if got := render(t, CSV, Screen{}); got != "name,text\n" {
		t.Errorf("an empty file is %q", got)
	}
}

func TestATableFitsItsScreen(t *testing.T) {
	rows := []pair{{"中文中文中文中文中文", strings.Repeat("字", 200)}, {"x", "short"}}
	for width := 1; width < 140; width++ {
		for line := range strings.Lines(render(t, Text, Screen{Width: width}, rows...)) {
			if uniseg.StringWidth(line) > width {
				t.Fatalf("at %d: %q", width, line)
			}
		}
	}
	if got := render(t, Text, Screen{Width: 70}, rows...); strings.Contains(got, "SPARE") || !strings.Contains(got, "short") {
		t.Errorf("got\n%s", got)
	}
}
