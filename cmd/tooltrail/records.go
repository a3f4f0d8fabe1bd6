package main

import (
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/ui/table"
)

func init() { commands = append(commands, readsCommand, recordsCommand) }

const ownKind = "tooltrail."

func readsCommand(a *app) *cobra.Command {
	return a.reading(&cobra.Command{
		Use:   "reads",
		Short: "List who has read the audit log (for auditors)",
		Long: `List who asked the collector what. Text that was searched for is not on record:
a fingerprint that starts with # stands for it.`,
		Example: "  tooltrail reads --since 30d",
	}, func(r *reading, _ []string) error {
		return r.listRecords("reads", record.Read)
	}).withFilter("user", "host").withOutput(50)
}

func recordsCommand(a *app) *cobra.Command {
	return a.reading(&cobra.Command{
		Use:   "records [KIND...]",
		Short: "List gaps, alerts, starts and the collector's other records (for auditors)",
		Long: `List what the collector has recorded about itself. Without a KIND, heartbeats,
checkpoints and reads are left out.`,
		Example:           "  tooltrail records gap unclean_stop --since 30d",
		Args:              cobra.ArbitraryArgs,
		ValidArgsFunction: cobra.FixedCompletions(ownKinds(), cobra.ShellCompDirectiveNoFileComp),
	}, func(r *reading, kinds []string) error {
		for i, kind := range kinds {
			if kind = strings.TrimPrefix(kind, ownKind); !slices.Contains(ownKinds(), kind) {
				return usagef("%q is none of %s", kind, strings.Join(ownKinds(), ", "))
			}
			kinds[i] = ownKind + kind
		}
		return r.listRecords("records", kinds...)
	}).withFilter("host").withOutput(50)
}

func ownKinds() []string {
	return strings.Fields("gap alert start stop unclean_stop config link heartbeat checkpoint read erasure expiry removed hold release")
}

func (r *reading) listRecords(what string, kinds ...string) error {
	type record = history.Record
	return list(r, what, record{}, []table.Column[record]{
		moment("TIME", func(c record) time.Time { return c.Time }),
		hostColumn(r, func(c record) string { return c.Host }),
		text("USER", func(c record) string { return history.Who(c.User, c.LoginUser) }),
		text("KIND", func(c record) string { return strings.TrimPrefix(c.Kind, ownKind) }),
		text("WHAT", func(c record) string { return strings.TrimSpace(pairs(c.Note) + pairs(c.Detail)) }),
	}, reversed(r.Records(r.cmd.Context(), r.filter, r.limit, kinds...)))
}

// pairs returns an object's members as name=value.
func pairs(object jsontext.Value) string {
	var b strings.Builder
	_ = table.Members(object, func(name, value jsontext.Value) { // it came as JSON
		b.WriteString(table.String(name) + "=" + table.String(value) + " ")
	})
	return b.String()
}
