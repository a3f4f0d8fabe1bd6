package history

import (
	"cmp"
	"context"
	"errors"
	"io"
	"path"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tooltrail/tooltrail/internal/table"
)

// OCSF is the format of events in the Open Cybersecurity Schema Framework, as JSON lines.
const OCSF = "ocsf"

// ExportFormats are the formats that Export writes.
var ExportFormats = []string{table.JSONL, table.CSV, OCSF}

// Export writes up to limit calls (0 for all) to w, the oldest first, in constant memory.
func (c Client) Export(ctx context.Context, w io.Writer, f Filter, format string, limit int) (End, error) {
	if !slices.Contains(ExportFormats, format) {
		return End{}, badRequest(errors.New("an export's format is jsonl, csv or ocsf"))
	}
	blank, _ := json.Marshal(Call{Input: jsontext.Value("{}")}) // a plain struct
	out, err := table.NewData(w, format, blank)
	if err != nil {
		return End{}, err
	}
	end, err := c.ask(ctx, Question{Topic: topicExport, Filter: f, Page: Page{Limit: limit, OldestFirst: true}}, func(row []byte) (err error) {
		if format == OCSF {
			var call Call
			if err = json.Unmarshal(row, &call, Lenient); err == nil {
				row, err = json.Marshal(activityOf(call), Lenient)
			}
		}
		return cmp.Or(err, out.Row(row))
	})
	if err != nil {
		return end, err
	}
	return end, out.Flush()
}

// A Finding is a call and one rule that flagged it.
type Finding struct {
	Rule     string `json:"rule"`
	Severity string `json:"severity"`
	Call
}

// EachFinding passes take the findings of a page of calls; those of one call, the
// most severe first. The filter's Rule and Severity pick among them too.
func (c Client) EachFinding(ctx context.Context, f Filter, page Page, take func(Finding) error) (End, error) {
	if len(f.Rule)+len(f.Severity) == 0 {
		f.Severity = Severities
	}
	return stream(ctx, c, Question{Topic: topicFindings, Filter: f, Page: page}, func(call Call) error {
		for i, rule := range call.Rules {
			if matches(f.Rule, rule) && matches(f.Severity, call.Severities[i]) {
				if err := take(Finding{rule, call.Severities[i], call}); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// Findings returns the findings of a page of calls, by default the newest first.
func (c Client) Findings(ctx context.Context, f Filter, page Page) (findings []Finding, end End, err error) {
	end, err = c.EachFinding(ctx, f, page, func(finding Finding) error { findings = append(findings, finding); return nil })
	return findings, end, err
}

func matches(patterns []string, name string) bool {
	return len(patterns) == 0 || slices.ContainsFunc(patterns, func(pattern string) bool {
		ok, _ := path.Match(pattern, name)
		return ok || pattern == name
	})
}
