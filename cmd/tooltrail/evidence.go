package main

import (
	"cmp"
	"slices"

	"github.com/spf13/pflag"

	"github.com/tooltrail/tooltrail/internal/erasure"
)

// exportEvidence is `export --evidence`. Evidence is made of records, so the filters of calls have no meaning for it.
func (r *reading) exportEvidence() (err error) {
	r.cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		fits := slices.Contains([]string{"evidence", "user", "session", "since", "until"}, f.Name) ||
			f.Name == "format" && r.format == "jsonl" || f.Name == "limit" && r.limit == 0
		if f.Changed && !fits {
			err = usagef("--evidence is made on the records' own host, for --session, --user, --since and --until; it cannot take --%s", f.Name)
		}
	})
	if len(r.filter.User) > 1 || len(r.filter.Session) > 1 {
		err = usagef("--evidence takes one user and one session at most")
	}
	if err != nil {
		return err
	}
	subject := erasure.Subject{User: cmp.Or(r.filter.User...), Session: cmp.Or(r.filter.Session...), Since: r.filter.Since, Until: r.filter.Until}
	return r.local.Download(r.cmd.Context(), "/v1/evidence", subject, r.cmd.OutOrStdout())
}
