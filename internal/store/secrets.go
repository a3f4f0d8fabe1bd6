package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/tooltrail/tooltrail/internal/history"
)

// occasion names the call or the prompt that an event tells of, whichever witness it comes from.
var occasion = sql("multiIf(tool_use_id != '', tool_use_id, tool = '' AND prompt_id != '', prompt_id, toString(seq))")

// sightings has a row for each secret of each event. A marker that the event does not
// list as seen was written in its call, or in a prompt that was captured.
func (p *plan) sightings() fragment {
	return sql(`WITH JSONExtract(more_content, 'seen', 'Array(Tuple(kind String, fingerprint String, source String))') AS seen
		SELECT time, host, uid, if(user = '', toString(uid), user) AS who, toString(session) AS id, ? AS occasion,
			? AND kind != 'UserPromptSubmit' AS in_call, if(in_call, tool_use_id, '') AS call_id,
			arrayJoin(secrets) AS marker, splitByChar(':', marker)[1] AS sort, splitByChar(':', marker)[2] AS print,
			arrayMap(s -> s.3, arrayFilter(s -> s.1 = sort AND s.2 = print, seen)) AS listed,
			if(empty(listed), [if(tool = '', 'prompt', 'call')], listed) AS sources,
			multiIf(NOT hasAny(sources, ['file', 'output']), [], kind = 'TranscriptContext', [JSONExtractString(detail, 'file_path')], files_read) AS files,
			has(secrets, concat(sort, ':')) AS keyless
		FROM events PREWHERE notEmpty(secrets) ?`, occasion, ofCall, where(p.events(), during(p.since, p.until)))
}

// secrets has a row for each fingerprint. Secrets that have none cannot be compared, so each
// has a row of its own, until another witness of its call or prompt brings the fingerprint.
func (p *plan) secrets(ctx context.Context, out *answer) error {
	var row history.Secret
	wanted := holdsSecret("[marker]", out.Filter.Secret)
	// It selects the fields of history.Secret, of the rows of a group for which a condition holds.
	fields := func(of string) fragment {
		return sql(strings.ReplaceAll(`argMinIf(sort, time, $) AS kind, arraySort(groupUniqArrayIf(who, $)), arraySort(groupUniqArrayIf(host, $)),
			uniqExactIf((uid, id), $), uniqExactIf((uid, id, occasion), in_call AND $), minIf(time, $), maxIf(time, $) AS last,
			arraySort(groupUniqArrayArrayIf(sources, $)), arraySort(arrayFilter(f -> f != '', groupUniqArrayArrayIf(10)(files, $))),
			arrayDistinct(arrayPushFront(groupUniqArrayIf(20)(id, $), argMaxIf(id, time, $))), argMaxIf(call_id, time, $) AS last_call`, "$", of))
	}
	err := p.DB.rows(ctx, sql(`SELECT * FROM (
			SELECT print AS fingerprint, ? FROM (?) ? GROUP BY print
			UNION ALL SELECT * EXCEPT missing FROM (
				SELECT '' AS fingerprint, ?, maxIf(length(sources), print = '') - uniqExactIf(print, NOT keyless) AS missing
				FROM (?) GROUP BY uid, id, occasion, sort HAVING missing > 0 AND countIf(?) > 0) ARRAY JOIN range(toUInt32(greatest(missing, 0))) AS nth
		) ORDER BY last DESC, fingerprint, kind, last_call ?`,
		fields("print != ''"), p.sightings(), where(sql("print != ''"), wanted),
		fields("print = ''"), p.sightings(), and(sql("print = ''"), wanted), out.limit()),
		fieldsOf(&row), out.rows(func() any { return &row }))
	if err == nil || errors.Is(err, errEnough) {
		err = errors.Join(p.unscanned(ctx, out), p.neverSearched(ctx, out))
	}
	return err
}

// unscanned adds to the answer's notice where the search for secrets was cut.
func (p *plan) unscanned(ctx context.Context, out *answer) error {
	var texts, size uint64
	var latest []string
	err := p.DB.row(ctx, sql(`SELECT count(), sum(size), arrayMap(x -> x.2, arraySlice(arrayReverseSort(groupArray((last, place))), 1, 3)) FROM (
			SELECT max(JSONExtractUInt(more_facts, 'unscanned_bytes')) AS size, max(time) AS last,
				concat(if(max(tool_use_id) = '', 'a prompt', max(tool_use_id)), ' of session ', toString(session)) AS place
			FROM events PREWHERE position(more_facts, '"unscanned_bytes"') > 0 ? GROUP BY uid, session, ?)`,
		where(p.events(), during(p.since, p.until)), occasion), &texts, &size, &latest)
	if texts > 0 {
		out.Notice = history.Notices(out.Notice, fmt.Sprintf("the end of %s, %s in all, lay past limits.scan and was not searched for secrets (the latest: %s)",
			english.Plural(int(texts), "output or prompt", "outputs or prompts"), humanize.IBytes(size), strings.Join(latest, "; ")))
	}
	return err
}

// neverSearched adds to the answer's notice if it covers calls of 0.1.0. Every later record of a call has more_facts.
func (p *plan) neverSearched(ctx context.Context, out *answer) error {
	var records uint64
	var last time.Time
	err := p.DB.row(ctx, sql(`SELECT count(), max(time) FROM events PREWHERE empty(more_facts) AND tool != '' ?`,
		where(p.events(), during(p.since, p.until), ofCall)), &records, &last)
	if records > 0 {
		out.Notice = history.Notices(out.Notice, fmt.Sprintf("0.1.0 recorded calls up to %s UTC, and did not search files, output or prompts for secrets",
			last.UTC().Format(time.DateTime)))
	}
	return err
}
