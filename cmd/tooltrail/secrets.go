package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/ui/table"

	"github.com/tooltrail/tooltrail/internal/api"
)

func init() { commands = append(commands, secretsCommand) }

func secretsCommand(a *app) *cobra.Command {
	var find bool
	r := a.reading(&cobra.Command{
		Use:   "secrets",
		Short: "List the secrets that agents have seen, by fingerprint",
		Long: `List the secrets that agents wrote in a call, read from a file or a command's
output, or were given in a prompt. These are the ones to rotate.
'tooltrail calls --secret FINGERPRINT' shows the calls in which one appeared,
and 'tooltrail show SESSION' the session in which it was last seen.

A secret that was used while the collector was down has no fingerprint until
its transcript is imported. Till then it has a row for each call.

With --find an auditor gives a value on standard input, and gets the calls in
which it appeared. The value is not stored.`,
		Example: `  tooltrail secrets --since 30d
  tooltrail secrets --find < leaked-key.txt`,
	}, func(r *reading, _ []string) error {
		if find {
			return r.findSecret()
		}
		type secret = history.Secret
		return list(r, "secrets", secret{}, []table.Column[secret]{
			text("FINGERPRINT", func(s secret) string { return cmp.Or(s.Fingerprint, "(none)") }),
			text("KIND", func(s secret) string { return s.Kind }),
			number("CALLS", func(s secret) uint64 { return s.Calls }),
			moment("FIRST", func(s secret) time.Time { return s.First }),
			moment("LAST", func(s secret) time.Time { return s.Last }),
			text("SESSION", func(s secret) string { return history.ShortID(s.LastSession()) }),
			text("USERS", func(s secret) string { return strings.Join(s.Users, ", ") }),
			text("SEEN IN", func(s secret) string { return strings.Join(slices.Concat(s.Sources, s.Files), ", ") }),
		}, reversed(r.Secrets(r.cmd.Context(), r.filter, r.limit)))
	})
	r.cmd.Flags().BoolVar(&find, "find", false, "read a secret from standard input, and list the calls in which it appeared")
	return r.withFilter("user", "host", "session", "secret").withOutput(50)
}

func (r *reading) findSecret() error {
	value, err := readSecret()
	if err != nil {
		return err
	}
	ctx := r.cmd.Context()
	p, err := r.places() // it has the key, which a fleet shares
	if err != nil {
		return err
	}
	fingerprint, err := api.NewClient(p).History().Fingerprint(ctx, value)
	if err != nil {
		return err
	}
	all, end, err := r.Secrets(ctx, r.filter, 0)
	if err != nil {
		return err
	}
	r.filter.Secret = []string{fingerprint}
	if err := r.listCalls(); err != nil {
		return err
	}
	var blind uint64
	for _, s := range all {
		if s.Fingerprint == "" {
			blind++
		} else if s.Fingerprint == fingerprint && (s.Calls == 0 || slices.Contains(s.Sources, record.InPrompt)) {
			notef("it appeared outside any call, as in a prompt, of %s; see session %s",
				table.Safe(strings.Join(s.Users, ", ")), table.Safe(strings.Join(s.SessionIDs, ", ")))
		}
	}
	if end.Notice != "" {
		notef("this answer is incomplete: %s", table.Safe(end.Notice))
	}
	notef("its fingerprint is %s; %d markers had no fingerprint to compare", fingerprint, blind)
	return nil
}

func readSecret() (string, error) {
	const longest = 64 << 10
	var b []byte
	var err error
	if fd := int(os.Stdin.Fd()); term.IsTerminal(fd) {
		fmt.Fprint(os.Stderr, "Secret (not shown): ")
		b, err = term.ReadPassword(fd)
		fmt.Fprintln(os.Stderr)
	} else {
		b, err = io.ReadAll(io.LimitReader(os.Stdin, longest+1))
	}
	value := strings.ToValidUTF8(strings.Trim(string(b), " \t\r\n\ufeff"), "\uFFFD")
	if err == nil && (value == "" || len(b) > longest) {
		err = usagef("--find reads one secret, of up to %d KiB, from standard input", longest>>10)
	}
	return value, err
}
