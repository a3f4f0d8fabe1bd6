// Package export writes calls for other programs.
package export

import (
	"cmp"
	"context"
	"io"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tooltrail/tooltrail/internal/call"
	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/refusal"
	"github.com/tooltrail/tooltrail/internal/ui/table"
)

// OCSF is the format of events in the Open Cybersecurity Schema Framework, as JSON lines.
const OCSF = "ocsf"

// Formats are the formats that Write writes.
var Formats = []string{table.JSONL, table.CSV, OCSF}

// Write writes up to limit calls (0 for all) to w, the oldest first, in constant memory.
func Write(ctx context.Context, c history.Client, w io.Writer, f history.Filter, format string, limit int) (history.End, error) {
	if !slices.Contains(Formats, format) {
		return history.End{}, refusal.Invalid.Errorf("an export's format is jsonl, csv or ocsf")
	}
	blank, _ := json.Marshal(call.Call{Input: jsontext.Value("{}")}) // a plain struct
	out, err := table.NewData(w, format, blank)
	if err != nil {
		return history.End{}, err
	}
	end, err := c.Ask(ctx, history.Question{Topic: history.OfExport, Filter: f, Page: history.Page{Limit: limit, OldestFirst: true}}, func(row []byte) (err error) {
		if format == OCSF {
			var parsed call.Call
			if err = json.Unmarshal(row, &parsed, call.Lenient); err == nil {
				row, err = json.Marshal(activityOf(parsed), call.Lenient)
			}
		}
		return cmp.Or(err, out.Row(row))
	})
	if err != nil {
		return end, err
	}
	return end, out.Flush()
}
