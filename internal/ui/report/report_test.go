package report

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/russross/blackfriday/v2"

	"github.com/tooltrail/tooltrail/internal/history"
)

func TestPeriodsCoverTheRangeWhenClocksChange(t *testing.T) {
	for _, test := range []struct {
		zone, since string
		unit        int
		span        time.Duration
		want        int
	}{
		{"Europe/Berlin", "2026-03-28 22:30", 0, 8 * time.Hour, 9},
		{"Europe/Berlin", "2026-10-24 22:30", 0, 8 * time.Hour, 8},
		{"Asia/Kolkata", "2026-03-01 10:10", 0, 3 * time.Hour, 4},
		{"America/Santiago", "2026-09-04 12:00", 1, 96 * time.Hour, 5},
		{"UTC", "2026-01-31 12:00", 2, 60 * 24 * time.Hour, 4},
	} {
		zone, _ := time.LoadLocation(test.zone)
		since, _ := time.ParseInLocation("2006-01-02 15:04", test.since, zone)
		u, at := units[test.unit], since
		periods := u.periods(since, since.Add(test.span), nil)
		for _, p := range periods {
			if !p.Since.Equal(at) || p.Until.Add(-time.Millisecond).Format(u.layout) != p.Name {
				t.Errorf("%+v: %s is from %v to %v", test, p.Name, p.Since, p.Until)
			}
			at = p.Until
		}
		if len(periods) != test.want || !at.Equal(since.Add(test.span)) {
			t.Errorf("%+v: %d periods, up to %v", test, len(periods), at)
		}
	}
}

// shape returns the kinds of a Markdown report's nodes, and its text outside code.
func shape(t *testing.T, text string) (nodes []string) {
	entries := List[Entry]{Rows: []Entry{{Host: text, User: text, Session: text, Tool: text, Summary: text, Outcome: text, Notes: []string{text}, Rule: text}}}
	r := Report{
		Host: text, Auditor: true, Denials: entries, Findings: []Findings{{"high", entries}},
		Filter:   history.Filter{User: []string{text}},
		Activity: Activity{Tools: Ranking{By: "tool", Top: []Group{{Name: text}}}, Flags: Flags{Rules: []RuleFlag{{Group: Group{Name: text}, Reason: text}}}},
		Secrets:  Secrets{List: List[history.Secret]{Rows: []history.Secret{{Kind: text, Users: []string{text}}}}},
		Coverage: Witnessed{Users: []history.Coverage{{User: text, Host: text}}, Missed: List[history.Coverage]{Rows: []history.Coverage{{Session: text}}}},
		Gaps:     List[Incident]{Rows: []Incident{{Host: text, What: text, Detail: text}}},
		Readers:  []Reader{{User: text}},
		Erasures: List[Erasure]{Rows: []Erasure{{Of: text, Reason: text}}},
	}
	var out strings.Builder
	if err := r.WriteMarkdown(&out); err != nil {
		t.Fatal(err)
	}
	if strings.ContainsAny(out.String(), "\x1b\r\u202e") {
		t.Fatal("a hidden character is left")
	}
	blackfriday.New(blackfriday.WithExtensions(blackfriday.CommonExtensions)).Parse([]byte(out.String())).Walk(func(n *blackfriday.Node, _ bool) blackfriday.WalkStatus {
		if nodes = append(nodes, n.Type.String()); n.Type == blackfriday.Text {
			nodes = append(nodes, string(n.Literal))
		}
		return blackfriday.GoToNext
	})
	return nodes
}

func TestMarkdownKeepsTextAsText(t *testing.T) {
	pieces := []string{"`", "```", "~~~", "\n", "\n\n", "\r", "|", `\`, " ", "\t", "# ", "*", "_", "<img src=x>", "[a](http://example.com)", "http://example.com", "&amp;", "\x1b", "\u202e"}
	random, want := rand.New(rand.NewPCG(1, 2)), shape(t, "a")
	for range 300 {
		text := "a"
		for range random.IntN(7) {
			if piece := pieces[random.IntN(len(pieces))]; random.IntN(2) == 0 {
				text += piece
			} else {
				text = piece + text
			}
		}
		if !slices.Equal(shape(t, text), want) {
			t.Fatalf("%q changes the document", text)
		}
	}
}
