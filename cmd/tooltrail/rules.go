package main

import (
	"cmp"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/tooltrail/tooltrail/internal/analysis/describe"
	"github.com/tooltrail/tooltrail/internal/analysis/rules"
	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/redact"

	"github.com/tooltrail/tooltrail/internal/call"

	"github.com/tooltrail/tooltrail/internal/api"
)

func init() { commands = append(commands, rulesCommand) }

func rulesCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "rules", Short: "List and test the rules that flag risky calls", GroupID: groupSetUp, Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return usagef("rules needs a subcommand: list, show or test") },
	}
	cmd.AddCommand(rulesListCommand(a), rulesShowCommand(a), rulesTestCommand(a))
	return cmd
}

// rules loads the chosen set-up's rules, and then those of the files.
func (a *app) rules(cmd *cobra.Command, files ...string) (*rules.Set, error) {
	p, err := a.places()
	if err != nil {
		return nil, err
	}
	settings, err := a.config(cmd)
	if err != nil {
		return nil, err
	}
	redactor, err := redact.New(settings.Redact.Options())
	if err != nil {
		return nil, err
	}
	set, err := rules.Load(settings.Rules, p.Config, files...)
	if err != nil {
		return nil, err
	}
	return set.WithPrivate(redactor.Private), nil
}

func rulesListCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the rules, the most severe first", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			set, err := a.rules(cmd)
			if err != nil {
				return err
			}
			w := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
			fmt.Fprintln(w, "ID\tSEVERITY\tGUARD\tSTATE\tREASON\tSOURCE")
			for _, r := range set.Rules() {
				fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\t%s\n", r.ID, r.Severity, r.Guard, ruleState(r), r.Reason, r.Source)
			}
			return w.Flush()
		},
	}
}

func ruleState(r *rules.Rule) string {
	if r.Disabled {
		return "disabled"
	}
	return "enabled"
}

func noSuchRule(id string) error {
	return fmt.Errorf("no rule has the id %q; see tooltrail rules list", id)
}

func rulesShowCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "show ID", Short: "Print a rule as YAML, to read or to adapt", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			set, err := a.rules(cmd)
			if err != nil {
				return err
			}
			r := set.Rule(args[0])
			if r == nil {
				return noSuchRule(args[0])
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "# %s, %s\n- id: %s\n  severity: %s\n  guard: %s\n  reason: %q\n  when: |\n    %s\n",
				r.Source, ruleState(r), r.ID, r.Severity, r.Guard, r.Reason, strings.ReplaceAll(r.When, "\n", "\n    "))
			return err
		},
	}
}

func rulesTestCommand(a *app) *cobra.Command {
	var since string
	cmd := &cobra.Command{
		Use:   "test [FILE|ID]...",
		Short: "Try rules on their examples, or on history",
		Long: `Check that rules match their examples, which are never run. With no argument,
every rule is tested. A FILE need not be installed. With --since, also list the
past calls that the rules would flag; nothing stored is changed.`,
		Example: "  tooltrail rules test\n  tooltrail rules test new.yaml --since 30d",
		RunE: func(cmd *cobra.Command, args []string) error {
			filter, err := history.ParseFilter(url.Values{"since": {since}}, time.Now())
			if err != nil {
				return usagef("--%v", err)
			}
			chosen, err := a.chosenRules(cmd, args)
			if err != nil {
				return err
			}
			if err := testExamples(cmd.OutOrStdout(), chosen); err != nil || since == "" {
				return err
			}
			if len(args) == 0 {
				chosen = slices.DeleteFunc(chosen, func(r *rules.Rule) bool { return r.Disabled })
			}
			return a.testHistory(cmd, rules.Only(chosen...), filter)
		},
	}
	cmd.Flags().StringVar(&since, "since", "", "also try the rules on the calls since `TIME`, such as 30d")
	return cmd
}

// chosenRules returns the rules that the arguments name, by id or by file, or all.
func (a *app) chosenRules(cmd *cobra.Command, args []string) ([]*rules.Rule, error) {
	isFile := func(arg string) bool {
		return strings.Contains(arg, "/") || strings.HasSuffix(arg, ".yaml") || strings.HasSuffix(arg, ".yml")
	}
	set, err := a.rules(cmd, slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return !isFile(arg) })...)
	if err != nil {
		return nil, err
	}
	for _, arg := range args {
		if !isFile(arg) && set.Rule(arg) == nil {
			return nil, noSuchRule(arg)
		}
	}
	return slices.DeleteFunc(set.Rules(), func(r *rules.Rule) bool {
		return len(args) > 0 && !slices.ContainsFunc(args, func(arg string) bool { return arg == r.ID || strings.HasPrefix(r.Source, arg+":") })
	}), nil
}

func testExamples(out io.Writer, chosen []*rules.Rule) error {
	var tried, failures int
	for _, r := range chosen {
		n, failed := r.Test()
		if tried, failures = tried+n, failures+len(failed); n == 0 {
			fmt.Fprintf(out, "%s: %s has no examples\n", r.Source, r.ID)
		}
		for _, x := range failed {
			should := map[bool]string{true: "should", false: "should not"}[x.Match]
			fmt.Fprintf(out, "%s: %s %s match %s %s\n", x.Source, r.ID, should, x.Tool, x.Input)
		}
	}
	fmt.Fprintf(out, "%s, %s, %d failed.\n", english.Plural(len(chosen), "rule", ""), english.Plural(tried, "example", ""), failures)
	if failures > 0 {
		return errReported
	}
	return nil
}

// testHistory prints the latest few calls that each rule matches, and counts them all.
func (a *app) testHistory(cmd *cobra.Command, set *rules.Set, filter history.Filter) error {
	const shown = 10
	p, err := a.places()
	if err != nil {
		return err
	}
	client := api.NewClient(p)
	defer client.Close()
	calls, counts, latest := 0, map[string]int{}, map[string][]string{}
	end, err := client.History().EachCall(cmd.Context(), filter, history.Page{}, func(c call.Call) error {
		calls++
		e := &record.Event{Tool: c.Tool, Input: c.Input, Cwd: c.Cwd, PermissionMode: c.PermissionMode}
		facts := describe.Call(e)
		for _, r := range set.Match(e, facts) {
			if counts[r.ID]++; counts[r.ID] <= shown {
				what := fmt.Sprintf("%s, %s, %s: %s", c.User, c.ToolUseID, c.Tool, cmp.Or(facts.Command, string(c.Input)))
				latest[r.ID] = append(latest[r.ID], fmt.Sprintf("  %s  %.200q\n", c.Time.Local().Format("2006-01-02 15:04:05 MST"), what))
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	out := cmd.OutOrStdout()
	fmt.Fprintf(out, "Tried on %s.\n", english.Plural(calls, "past call", ""))
	for _, r := range set.Rules() {
		fmt.Fprintf(out, "%s (%s) would flag %d\n%s", r.ID, r.Severity, counts[r.ID], strings.Join(latest[r.ID], ""))
		if counts[r.ID] > shown {
			fmt.Fprintf(out, "  and %d earlier\n", counts[r.ID]-shown)
		}
	}
	noteLacking(end)
	return nil
}
