package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/tooltrail/tooltrail/internal/api"
	"github.com/tooltrail/tooltrail/internal/config"
	"github.com/tooltrail/tooltrail/internal/erasure"
	"github.com/tooltrail/tooltrail/internal/ui/when"
)

func init() { commands = append(commands, eraseCommand) }

// subjectFlags adds the flags that name records, and returns what reads them.
func subjectFlags(cmd *cobra.Command) func() (erasure.Subject, error) {
	var s erasure.Subject
	var since, until string
	flags := cmd.Flags()
	flags.Var(once{&s.User}, "user", "the records of this `USER`, by name or uid")
	flags.Var(once{&s.Session}, "session", "the records of the session with this `ID`")
	flags.Var(once{&s.Event}, "event", "the event or call with this `ID`, and the call's other witnesses")
	flags.Var(once{&since}, "since", "the records from `TIME` on")
	flags.Var(once{&until}, "until", "the records up to `TIME`")
	return func() (_ erasure.Subject, err error) {
		if since != "" {
			if s.Since, _, err = when.Parse(since, time.Now()); err != nil {
				return s, usagef("--since: %v", err)
			}
		}
		if until != "" {
			if _, s.Until, err = when.Parse(until, time.Now()); err != nil {
				return s, usagef("--until: %v", err)
			}
		}
		return s, nil
	}
}

// removerFlags adds the flags that say through which account records are removed, and whose, and returns what reads them.
func removerFlags(cmd *cobra.Command, request *api.RemovalRequest) func() error {
	var account config.ClickHouse
	cmd.Flags().StringVar(&account.DSN, "dsn", "", "alter the collector's server through the account at `DSN`")
	cmd.Flags().StringVar(&account.PasswordFile, "password-file", "", "read that account's password from `FILE`")
	cmd.Flags().Var(once{&request.Host}, "host", "act on the records of the fleet's host `NAME`, which no longer exists")
	return func() (err error) {
		if request.DSN = account.DSN; account.DSN != "" {
			request.Password, err = account.Password()
		}
		return err
	}
}

// once is a flag that refuses what would quietly widen a selection or drop part
// of it: an empty value, as from an unset variable, or a second one.
type once struct{ value *string }

func (o once) String() string { return *o.value }
func (once) Type() string     { return "string" }

func (o once) Set(value string) error {
	if value = strings.TrimSpace(value); value == "" || *o.value != "" {
		return errors.New("it takes one value, which cannot be empty")
	}
	*o.value = value
	return nil
}

func eraseCommand(a *app) *cobra.Command {
	var request api.RemovalRequest
	var yes bool
	cmd := &cobra.Command{
		Use:   "erase (--user USER | --session ID | --event ID) --reason TEXT",
		Short: "Remove the content of records for good, and keep the proofs",
		Long: `Remove inputs, errors, paths and user names from the store, the ledger and the
spool. The facts stay: times, uids, session ids, tools and outcomes. A signed record
says who erased what and why, and 'tooltrail verify' still passes. It cannot be undone.
The reason is kept for ever, so leave personal details out of it.`,
		Example: "  sudo tooltrail erase --user alice --reason 'request 2291'\n  sudo tooltrail erase --event toolu_01A2 --reason 'pasted a customer list' --yes",
		GroupID: groupProve,
		Args:    cobra.NoArgs,
	}
	subject, remover := subjectFlags(cmd), removerFlags(cmd, &request)
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if request.Subject, err = subject(); err != nil {
			return err
		}
		if request.User+request.Session+request.Event == "" || strings.TrimSpace(request.Reason) == "" {
			return usagef("erase needs --reason, and --user, --session or --event")
		}
		if err := remover(); err != nil {
			return err
		}
		p, err := a.places()
		if err != nil {
			return err
		}
		client, out := api.NewClient(p), cmd.OutOrStdout()
		var result erasure.Result
		if request.Preview = true; !yes {
			if err := client.Post(cmd.Context(), "/v1/erase", request, &result); err != nil {
				return err
			}
			printErasure(out, "Would erase", result)
			if err := confirmErasure(cmd); err != nil {
				return err
			}
		}
		request.Preview = false
		if err := client.Post(cmd.Context(), "/v1/erase", request, &result); errors.Is(err, api.ErrBrokeOff) {
			return errors.New("the collector stopped before it answered; it finishes an erasure that had begun at its next start, so start it, and run this again to be sure")
		} else if err != nil {
			return err
		}
		printErasure(out, "Erased", result)
		fmt.Fprintf(out, "Copies that tooltrail cannot reach:\n  - %s\n", strings.Join(result.Copies, "\n  - "))
		if result.Held > 0 {
			return errors.New("a hold keeps some of the records; `tooltrail hold` lists the holds")
		}
		return nil
	}
	cmd.Flags().StringVar(&request.Reason, "reason", "", "why, for the record of the erasure")
	cmd.Flags().BoolVar(&yes, "yes", false, "do not ask first")
	return cmd
}

func printErasure(w io.Writer, verb string, r erasure.Result) {
	fmt.Fprintf(w, "%s the content of %s of %s.\n", verb, english.Plural(int(r.Records), "record", ""), r.Of)
	fmt.Fprintf(w, "  from %s to %s, in %s", r.First.Local().Format(time.DateTime), r.Last.Local().Format(time.DateTime), english.Plural(int(r.Sessions), "session", ""))
	if len(r.Users) > 0 {
		fmt.Fprintf(w, ", by %s", strings.Trim(fmt.Sprintf("%q", r.Users), "[]"))
	}
	fmt.Fprintln(w)
	if r.Already > 0 {
		fmt.Fprintf(w, "  %d had no content left\n", r.Already)
	}
	if r.Held > 0 {
		fmt.Fprintf(w, "  %d under a hold, and kept\n", r.Held)
	}
}

func confirmErasure(cmd *cobra.Command) error {
	fmt.Fprint(cmd.ErrOrStderr(), "This cannot be undone. Erase? [y/N] ")
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case line := <-answer:
		if line == "y" || line == "yes" {
			return nil
		}
	case <-cmd.Context().Done():
	}
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		fmt.Fprintln(cmd.ErrOrStderr())
	}
	return errors.New("nothing was erased; answer yes, or pass --yes")
}
