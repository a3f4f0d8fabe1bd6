package main

import (
	"cmp"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/ui/table"
)

func screen() (s table.Screen) {
	if fd := int(os.Stdout.Fd()); term.IsTerminal(fd) {
		s.Width, _, _ = term.GetSize(fd)
		s.Colour = os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	}
	if width, err := strconv.Atoi(os.Getenv("COLUMNS")); err == nil && width > 0 {
		s.Width = width
	}
	return s
}

// list writes the rows that ask passes on, and says what it left out.
func list[T any](r *reading, what string, blank T, columns []table.Column[T], ask func(take func(T) error) (history.End, error)) error {
	out, err := table.New(os.Stdout, r.format, screen(), blank, columns)
	if err != nil {
		return err
	}
	rows := 0
	end, err := ask(func(row T) error { rows++; return out.Row(row) })
	if err == nil || rows > 0 {
		err = cmp.Or(err, out.Flush())
	}
	if err == nil {
		r.finish(what, rows, end)
	}
	return err
}

// given is the ask of rows that are already here.
func given[T any](rows []T, end history.End, err error) func(func(T) error) (history.End, error) {
	return func(take func(T) error) (history.End, error) {
		for i := 0; i < len(rows) && err == nil; i++ {
			err = take(rows[i])
		}
		return end, err
	}
}

// reversed is given for rows that come latest first. Lists end with the latest, next to the prompt.
func reversed[T any](rows []T, end history.End, err error) func(func(T) error) (history.End, error) {
	slices.Reverse(rows)
	return given(rows, end, err)
}

func text[T any](name string, get func(T) string) table.Column[T] {
	return table.Column[T]{Name: name, Text: get}
}

func spare[T any](name string, get func(T) string) table.Column[T] {
	return table.Column[T]{Name: name, Text: get, Spare: true}
}

func number[T any](name string, get func(T) uint64) table.Column[T] {
	return table.Column[T]{Name: name, Text: func(row T) string { return strconv.FormatUint(get(row), 10) }, Right: true}
}

// moment is a column of local times. The header names the zone, and so does a row in another.
func moment[T any](name string, get func(T) time.Time) table.Column[T] {
	zone := time.Now().Format("MST")
	return text(name+" ("+zone+")", func(row T) string {
		if t := get(row); !t.IsZero() {
			return strings.TrimSuffix(t.Local().Format(time.DateTime+" MST"), " "+zone)
		}
		return ""
	})
}

// hostColumn is shown for a fleet alone.
func hostColumn[T any](r *reading, get func(T) string) table.Column[T] {
	if r.server.DSN == "" {
		return spare("HOST", func(T) string { return "" })
	}
	return text("HOST", get)
}

func colourOf(word string) table.Colour {
	switch word {
	case record.OK:
		return table.Green
	case record.Failed, record.Denied, "high":
		return table.Red
	case "low":
		return ""
	}
	return table.Yellow
}
