package main

import (
	"cmp"
	"io"
	"os"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/tooltrail/tooltrail/internal/ui/table"
)

func init() { commands = append(commands, sqlCommand) }

func sqlCommand(a *app) *cobra.Command {
	return a.reading(&cobra.Command{
		Use:   "sql QUERY",
		Short: "Run a read-only ClickHouse query (for auditors)",
		Long: `Run a ClickHouse query on events, calls and sessions.
It can only read. With - as QUERY, the query comes from standard input.`,
		Example: `  tooltrail sql "SELECT tool, count() FROM calls GROUP BY tool"
  tooltrail sql "DESCRIBE calls"`,
		Args: cobra.ExactArgs(1),
	}, func(r *reading, args []string) error {
		query := args[0]
		if query == "-" {
			b, err := io.ReadAll(io.LimitReader(os.Stdin, 1<<20))
			if err != nil {
				return err
			}
			query = strings.TrimPrefix(string(b), "\ufeff")
		}
		if query = strings.TrimRight(query, "; \t\r\n"); query == "" {
			return usagef("the query is empty")
		}
		var out *table.Writer[table.Row]
		var names []string
		rows := 0
		end, err := r.SQL(r.cmd.Context(), query, r.limit, func(columns []string) (err error) {
			var shown []table.Column[table.Row]
			for i, name := range columns {
				shown = append(shown, text(name, func(row table.Row) string { return table.String(row.Values[i]) }))
			}
			names = columns
			out, err = table.New(os.Stdout, r.format, screen(), table.Row{Names: names}, shown)
			return err
		}, func(values []jsontext.Value) error {
			rows++
			return out.Row(table.Row{Names: names, Values: values})
		})
		if out != nil {
			err = cmp.Or(err, out.Flush())
		}
		if err == nil {
			r.finish("rows", rows, end)
		}
		return err
	}).withOutput(0)
}
