package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/refusal"
)

// The questions that events alone answer.

func (p *plan) fingerprint(_ context.Context, out *answer) error {
	if p.Fingerprint == nil {
		return refusal.Invalid.Errorf("only a collector has the key that fingerprints are made with")
	}
	return out.row(p.Fingerprint(out.Text))
}

// clients has a row with no version for each user whose transcripts 0.1.0 imported.
func (p *plan) clients(ctx context.Context, out *answer) error {
	var row history.ClientUse
	return p.DB.rows(ctx, sql(`SELECT max(user), JSONExtractString(more_facts, 'client_version') AS version, min(time), max(time) AS last FROM events ?
		GROUP BY uid, version ORDER BY last DESC LIMIT 8 BY uid`, where(p.events(), during(p.since, p.until), sql("kind = 'TranscriptPrompt'"))),
		fieldsOf(&row), func() error { return out.row(&row) })
}

func (p *plan) records(ctx context.Context, out *answer) (err error) {
	var row history.Record
	var note, detail string
	columns, into := jsonNames[history.Record](), fieldsOf(&row)
	into[slices.Index(columns, "note")], into[slices.Index(columns, "detail")] = &note, &detail
	kinds := orElse(oneOf("kind", out.Kinds), sql("kind NOT IN ?", []string{record.Heartbeat, record.Checkpoint, record.Read}))
	take := out.rows(func() any {
		row.Note, row.Detail, row.User = object([]byte(note)), object([]byte(detail)), cmp.Or(row.User, fmt.Sprint(row.UID))
		return &row
	})
	for w := p.walk(false); w.from < w.to && err == nil; {
		a, b := w.look()
		w.pass(a, b, 24)
		err = p.DB.rows(ctx, sql("SELECT ? FROM events ? ORDER BY time DESC, seq DESC ?", names(columns),
			where(sql("route = 'collector'"), kinds, p.events(), during(a, b)), out.limit()), into, take)
	}
	return err
}
