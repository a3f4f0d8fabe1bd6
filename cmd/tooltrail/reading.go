package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tooltrail/tooltrail/internal/api"
	"github.com/tooltrail/tooltrail/internal/config"
	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/ui/table"

	"github.com/tooltrail/tooltrail/internal/store"

	"github.com/tooltrail/tooltrail/internal/refusal"
)

// A reading is what the commands that ask share: their flags, and once the command
// runs, its client and filter.
type reading struct {
	*app
	cmd     *cobra.Command
	format  string
	formats []string
	limit   int
	server  config.ClickHouse
	filters []string // the names of the filter's flags

	history.Client
	local  *api.Client // nil with --dsn
	filter history.Filter
}

// reading makes cmd a command that asks, and runs body with the flags read.
func (a *app) reading(cmd *cobra.Command, body func(r *reading, args []string) error) *reading {
	r := &reading{app: a, cmd: cmd}
	cmd.GroupID, cmd.Flags().SortFlags = groupRead, false
	if cmd.Args == nil {
		cmd.Args = cobra.NoArgs
	}
	if cmd.ValidArgsFunction == nil {
		cmd.ValidArgsFunction = cobra.NoFileCompletions
	}
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		err := r.prepare()
		if err == nil {
			err = body(r, args)
		}
		if refusal.KindOf(err) == refusal.Invalid {
			return usageError{err}
		} else if err != nil && !errors.Is(err, errReported) && table.Safe(err.Error()) != err.Error() {
			return errors.New(table.Safe(strings.Join(strings.Fields(err.Error()), " "))) // a server's message can quote stored text
		}
		return err
	}
	return r
}

// withFilter adds the flags of a filter: those named, or all.
func (r *reading) withFilter(only ...string) *reading {
	flags := r.cmd.Flags()
	flags.String("since", "", "from this `TIME`: 2h, 7d, yesterday, 2026-03-01, '2026-03-01 14:30' or RFC 3339")
	flags.String("until", "", "up to this `TIME`, or to the end of this day")
	r.complete("since", "1h", "today", "yesterday", "7d", "30d")
	for _, field := range r.filter.Fields() {
		if len(only) > 0 && !slices.Contains(only, field.Name) {
			continue
		}
		if field.Choices != nil {
			field.Help += ": " + strings.Join(field.Choices, ", ")
		}
		flags.StringArray(field.Name, nil, field.Help)
		if r.filters = append(r.filters, field.Name); !field.Text {
			r.complete(field.Name, field.Choices...)
		}
	}
	if len(only) == 0 {
		flags.Bool("disputed", false, "whose witnesses disagree, as when a hook rewrote the input")
	}
	return r
}

// withOutput adds --limit, --format and the flags that read a fleet, and returns the command.
func (r *reading) withOutput(limit int, formats ...string) *cobra.Command {
	if r.formats = formats; formats == nil {
		r.formats = []string{table.Text, table.JSONL, table.CSV}
	}
	flags := r.cmd.Flags()
	flags.StringVar(&r.format, "format", r.formats[0], "write this `FORMAT`: "+strings.Join(r.formats, ", "))
	flags.IntVarP(&r.limit, "limit", "n", limit, "at most `N` rows; 0 for all")
	r.complete("format", r.formats...)
	return r.withFleet()
}

// withFleet adds the flags that read a fleet, and returns the command.
func (r *reading) withFleet() *cobra.Command {
	flags := r.cmd.Flags()
	flags.StringVar(&r.server.DSN, "dsn", "", "read a fleet's ClickHouse at this `URL` with your own account")
	flags.StringVar(&r.server.PasswordFile, "password-file", "", "take that account's password from `FILE`")
	flags.StringVar(&r.server.CAFile, "ca-file", "", "trust the certificates in `FILE` for that server")
	return r.cmd
}

func (r *reading) complete(flag string, choices ...string) {
	_ = r.cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
}

func (r *reading) prepare() (err error) {
	if r.formats != nil && !slices.Contains(r.formats, r.format) {
		return usagef("--format: %q is none of %s", r.format, strings.Join(r.formats, ", "))
	} else if r.limit < 0 {
		return usagef("--limit: give a number of rows, or 0 for all")
	}
	values, flags := url.Values{}, r.cmd.Flags()
	for _, name := range []string{"since", "until", "disputed"} {
		if flags.Changed(name) {
			values.Set(name, flags.Lookup(name).Value.String())
		}
	}
	for _, name := range r.filters {
		values[name] = flags.Lookup(name).Value.(pflag.SliceValue).GetSlice()
	}
	for name, list := range values {
		for i, value := range list {
			if value == "" { // an unset shell variable must not widen the question
				return usagef("--%s: the value is empty", name)
			}
			relative := value == "." || value == ".." || strings.HasPrefix(value, "./") || strings.HasPrefix(value, "../")
			if relative && slices.Contains([]string{"file", "read", "written", "deleted", "cwd"}, name) {
				if list[i], err = filepath.Abs(value); err != nil {
					return err
				}
			}
		}
	}
	if r.filter, err = history.ParseFilter(values, time.Now()); err != nil {
		return usagef("--%v", err)
	}
	if r.server.DSN == "" {
		p, err := r.places()
		r.local = new(api.NewClient(p))
		r.Client = r.local.History()
		return err
	}
	target, err := store.Outside(r.server)
	if err != nil {
		return usageError{err}
	}
	db, err := target.Open()
	if err != nil {
		return err
	}
	r.Client = db.Client()
	return nil
}

// notef tells the user something beside the output.
func notef(format string, args ...any) { fmt.Fprintf(os.Stderr, "tooltrail: "+format+"\n", args...) }

// finish says what a list of some rows leaves out.
func (r *reading) finish(what string, rows int, end history.End) {
	switch {
	case end.Next != "":
		notef("the list is cut at %d; there are more %s (--limit 0 shows all)", cmp.Or(r.limit, rows), what)
	case rows == 0 && r.format == table.Text && end.Notice == "":
		notef("no %s found", what)
	}
	noteLacking(end)
}

// noteLacking says why an answer may not be whole.
func noteLacking(end history.End) {
	if end.LagSeconds > 0 {
		notef("the store is %v behind, so the latest records are not in this answer", time.Duration(end.LagSeconds)*time.Second)
	}
	if end.Notice != "" {
		notef("this answer is incomplete: %s", table.Safe(end.Notice))
	}
}
