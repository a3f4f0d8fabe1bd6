package main

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/ui/table"

	"github.com/tooltrail/tooltrail/internal/call"
)

func init() { commands = append(commands, showCommand) }

func showCommand(a *app) *cobra.Command {
	var full bool
	r := a.reading(&cobra.Command{
		Use:   "show SESSION",
		Short: "Show what happened in a session",
		Long: `Show what a session changed, and then its prompts and calls in order, with subagents
under the call that started them and edits as diffs. The start of the session's id is enough.
The formats jsonl and csv have the calls alone.`,
		Example: "  tooltrail show b2641a12",
		Args:    cobra.ExactArgs(1),
	}, func(r *reading, args []string) error {
		r.filter.Session = args
		t, end, err := r.Timeline(r.cmd.Context(), r.filter, r.limit)
		if err != nil {
			return err
		}
		if r.format != table.Text {
			var calls []call.Call
			for _, step := range t.Steps {
				if step.Call != nil {
					calls = append(calls, *step.Call)
				}
			}
			return list(r, "calls", call.Call{}, nil, given(calls, end, nil))
		}
		s := story{Writer: bufio.NewWriter(os.Stdout), Screen: screen(), full: full}
		s.tell(t)
		err = s.Flush()
		r.finish("calls", len(t.Sessions), end)
		return err
	})
	r.cmd.Flags().BoolVar(&full, "full", false, "show all of long commands, errors and diffs")
	return r.withFilter("user", "host", "prompt", "agent").withOutput(0)
}

// A story writes a timeline for people.
type story struct {
	*bufio.Writer
	table.Screen
	full   bool
	indent string
}

func (s *story) tell(t history.Timeline) {
	for _, v := range t.Sessions {
		fmt.Fprintf(s, "%s  %s\n", s.Paint(table.Bold, "Session "+table.Safe(v.Session)), table.Safe(history.Who(v.User, v.LoginUser)+" on "+v.Host+"  "+v.Cwd))
		fmt.Fprintf(s, "%d calls: %d failed, %d denied, %d unfinished, %d flagged. Permission modes: %s\n",
			v.Calls, v.Failed, v.Denied, v.Unfinished, v.Flagged, table.Safe(cmp.Or(strings.Join(v.Modes, ", "), "not known")))
	}
	s.summary(t.Summary())
	day := ""
	for _, step := range t.Steps {
		var at time.Time
		var user string
		if step.Call != nil {
			at, user = step.Call.Time.Local(), step.Call.User
		} else {
			at, user = step.Mark.Time.Local(), step.Mark.User
		}
		if date := at.Format("Monday 2006-01-02 (MST)"); date != day {
			day = date
			fmt.Fprintf(s, "\n%s\n", s.Paint(table.Bold, day))
		}
		nesting := strings.Repeat("│ ", step.Depth)
		fmt.Fprintf(s, "%s  %s", s.Paint(table.Dim, at.Format(time.TimeOnly)), nesting)
		if s.indent = "          " + nesting + "    "; len(t.Sessions) > 1 {
			fmt.Fprintf(s, "[%s] ", table.Safe(user))
		}
		if step.Call != nil {
			s.call(step)
		} else {
			s.mark(*step.Mark)
		}
	}
}

func (s *story) call(step history.Step) {
	c := step.Call
	first, rest, _ := strings.Cut(c.Summary(), "\n")
	fmt.Fprintf(s, "%s %s  %s", s.Paint(table.Bold, table.Safe(c.Tool)), s.short(first), s.Paint(colourOf(c.Outcome), table.Safe(c.Outcome)))
	for _, note := range c.Notes() {
		fmt.Fprint(s, s.Paint(table.Dim, ", "+table.Safe(note)))
	}
	fmt.Fprintln(s)
	s.block("", rest)
	if diff := c.Diff(step.Patch); diff != nil {
		s.diff(diff)
	}
	s.lines(len(c.Scripts), func(i int) (table.Colour, string) {
		return table.Dim, "runs " + c.Scripts[i] + ", which the call " + c.WrittenBy[i] + " wrote"
	})
	s.block(table.Dim, strings.Join(c.Deeds(), "\n"))
	s.block(table.Dim, c.Why())
	s.lines(len(c.Rules), func(i int) (table.Colour, string) {
		return colourOf(c.Severities[i]), "flagged " + c.Severities[i] + ": " + c.Rules[i]
	})
}

func (s *story) diff(d *call.Diff) {
	heading, colours := d.Note, map[string]table.Colour{"+": table.Green, "-": table.Red}
	if d.Counted {
		heading = strings.TrimSuffix(fmt.Sprintf("+%d -%d, %s", d.Added, d.Removed, d.Note), ", ")
	}
	s.block(table.Dim, heading)
	s.lines(len(d.Lines), func(i int) (table.Colour, string) {
		switch line := d.Lines[i]; {
		case line.Op == "@":
			return table.Dim, "…"
		case !d.Applied:
			return table.Dim, "? " + line.Op + line.Text
		default:
			return colours[line.Op], line.Op + line.Text
		}
	})
}

// summary starts the story with what its calls changed.
func (s *story) summary(sum history.Summary) {
	const most = 10
	for _, section := range sum.Sections() {
		for i, item := range section.Items {
			if i == most && !s.full {
				fmt.Fprintf(s, "%-10s %s\n", "", s.Paint(table.Dim, fmt.Sprintf("… %d more (--full shows them)", len(section.Items)-i)))
				break
			}
			fmt.Fprintf(s, "%-10s %s\n", section.Name, s.short(item))
		}
	}
	if sum.Unjudged > 0 {
		fmt.Fprintf(s, "%s could not be judged, and may have changed more\n", english.Plural(sum.Unjudged, "call", ""))
	}
}

func (s *story) mark(m history.Mark) {
	fmt.Fprintln(s, s.Paint(table.Dim, s.short(m.Summary())))
	s.block("", m.Text)
}

func (s *story) short(line string) string {
	const longest = 400
	if line = table.Safe(strings.ReplaceAll(line, "\t", "    ")); s.full {
		return line
	}
	return table.Fit(line, longest)
}

func (s *story) block(colour table.Colour, text string) {
	if text != "" {
		lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
		s.lines(len(lines), func(i int) (table.Colour, string) { return colour, lines[i] })
	}
}

func (s *story) lines(n int, line func(int) (table.Colour, string)) {
	const most = 20
	for i := range n {
		if i == most && !s.full {
			fmt.Fprintf(s, "%s%s\n", s.indent, s.Paint(table.Dim, fmt.Sprintf("… %d more lines (--full shows them)", n-i)))
			return
		}
		colour, text := line(i)
		fmt.Fprintf(s, "%s%s\n", s.indent, s.Paint(colour, s.short(text)))
	}
}
