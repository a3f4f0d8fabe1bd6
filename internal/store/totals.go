package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tooltrail/tooltrail/internal/record"
)

// Counts over long periods come from projections of call_rows, which the server keeps with each part, so they
// need no upkeep of ours. They count every version of a row. So they serve only the blocks of seqs in
// which no row has two, and the other blocks are read with FINAL.

const (
	blockSeqs = 1 << 16
	blockKey  = "intDiv(seq, 65536)"
)

// A total is a projection. It keeps some columns beyond those that all have, and maybe a time.
type total struct {
	name    string
	columns []string
	time    string
}

var (
	everyTotal = []string{"host", "uid", "user", "outcome"}

	byTool    = &total{name: "by_tool", columns: []string{"tool", "login_user", "permission_mode", "approval"}}
	byHour    = &total{name: "by_hour", time: "toStartOfHour(time)"}
	byProgram = &total{name: "by_programs", columns: []string{"programs"}}
	byFinding = &total{name: "by_finding", columns: []string{"rules", "severities", "remotes", "mcp_server"}}
	// Of a call that only a transcript tells of, coverage needs the time and the id.
	bySession = &total{name: "by_witness", columns: []string{"session", "seen_by", "stopped", unseenID}, time: "if(seen_by = 'transcript', time, toDateTime64(0, 3, 'UTC'))"}

	totals = []*total{byTool, byHour, byProgram, byFinding, bySession}
)

const unseenID = "if(seen_by = 'transcript', tool_use_id, '')"

// projections returns their part of the table's definition.
func projections() string {
	text := fmt.Sprintf("PROJECTION blocks (SELECT count(), groupBitmap(seq), max(version), min(time), max(time) GROUP BY log, %s, host)", blockKey)
	for _, t := range totals {
		keys := slices.Concat([]string{"log", blockKey, "hidden"}, everyTotal, t.columns)
		if t.time != "" {
			keys = append(keys, t.time)
		}
		text += fmt.Sprintf(",\n    PROJECTION %s (SELECT count(), min(time), max(time) GROUP BY %s)", t.name, strings.Join(keys, ", "))
	}
	return text
}

// settled is the blocks that lie within a plan's period and had no row twice, as of some moment.
type settled struct {
	blocks, seqs fragment // the same rows, by the projections' key and by the table's
	unchanged    fragment // fails a query in which they are not as they were
}

// findSettled returns nil if totals cannot serve the plan, or would gain nothing. It looks once.
func (p *plan) findSettled(ctx context.Context) (_ *settled, err error) {
	if !p.searched {
		p.settled, err = p.searchSettled(ctx)
		p.searched = err == nil
	}
	return p.settled, err
}

func (p *plan) searchSettled(ctx context.Context) (*settled, error) {
	const shortest, mostRanges = 10 * 24 * time.Hour, 400
	if p.few || !p.lasting.empty() || !p.rest.empty() || min(p.until, time.Now().UnixMilli())-p.since < shortest.Milliseconds() {
		return nil, nil
	}
	var usable uint64 // all of a query must see the same parts
	err := p.DB.row(ctx, sql(`SELECT count() FROM system.tables WHERE database = currentDatabase() AND name = 'call_rows' AND engine != 'Distributed'
		AND (SELECT any(value) FROM system.settings WHERE name = 'enable_shared_storage_snapshot_in_query') = '1'`), &usable)
	if err != nil || usable == 0 {
		return nil, err
	}
	var host fragment
	if p.Host != "" {
		host = sql("host = ?", p.Host)
	}
	var log string
	var block, count, version, allRows, newest uint64
	ranges, numbers := map[string][]record.Range{}, map[string][]uint64{}
	err = p.DB.rows(ctx, sql(`SELECT log, `+blockKey+` AS block, count(), max(version) FROM call_rows ? GROUP BY log, block
		HAVING count() = groupBitmap(seq) AND min(time) >= ? AND max(time) < least(?, now64(3) - INTERVAL 1 HOUR) ORDER BY log, block`, where(host), instant(p.since), instant(p.until)),
		[]any{&log, &block, &count, &version}, func() error {
			ranges[log], numbers[log] = record.Extend(ranges[log], block), append(numbers[log], block)
			allRows, newest = allRows+count, max(newest, version)
			return nil
		})
	var blocks, seqs []fragment
	for log, all := range ranges {
		blocks = append(blocks, sql("log = ? AND "+blockKey+" IN ?", log, numbers[log])) // ranges would keep the server from the projection
		for _, r := range all {
			seqs = append(seqs, sql("log = ? AND seq >= ? AND seq < ?", log, r.From*blockSeqs, r.To*blockSeqs))
		}
	}
	if err != nil || len(seqs) == 0 || len(seqs) > mostRanges {
		return nil, err
	}
	s := &settled{blocks: or(blocks...), seqs: or(seqs...)}
	s.unchanged = sql("NOT throwIf((SELECT count() != ? OR max(version) != ? FROM call_rows ?))", allRows, newest, where(host, s.blocks))
	return s, nil
}

// A source is what follows FROM in a query that counts calls. Each of its rows stands for n calls, from first to last.
type source struct{ from, n, first, last fragment }

// summed runs a query on the plan's calls before some time, through a total if one is given and findSettled has found blocks. The query may use the columns named.
func (p *plan) summed(ctx context.Context, t *total, columns []string, until int64, query func(source) fragment, into []any, took func() error) error {
	if t != nil && p.settled != nil {
		const thrown = 395
		if err := p.DB.rows(ctx, query(p.totalled(t, columns, until)), into, took); Code(err) != thrown {
			return err
		}
		p.settled = nil
	}
	return p.DB.rows(ctx, query(source{sql("(SELECT *, ? AS unseen_id FROM ?)", sql(unseenID), p.from(p.since, until)), sql("1"), sql("time"), sql("time")}), into, took)
}

func (p *plan) totalled(t *total, columns []string, until int64) source {
	columns = slices.Compact(slices.Sorted(slices.Values(columns)))
	keys := slices.Clone(columns)
	if i := slices.Index(keys, "unseen_id"); i >= 0 {
		keys[i] = unseenID + " AS unseen_id"
	}
	return source{sql(`(SELECT ?, toDateTime64(at, 3, 'UTC') AS time, n, first, last FROM
			(SELECT ?, ? AS at, count() AS n, min(time) AS first, max(time) AS last FROM call_rows ? GROUP BY ALL) WHERE ?
		UNION ALL SELECT ?, time, toUInt64(1), time, time FROM ?)`,
		names(columns), names(keys), sql(cmp.Or(t.time, "toDateTime(0)")), where(isCall, p.whose, p.settled.blocks), p.settled.unchanged,
		names(keys), p.from(p.since, until, sql("NOT ?", p.settled.seqs))), sql("n"), sql("first"), sql("last")}
}

// wholeHours reports whether a zone's hours have always begun with UTC's, since the earliest time that a record can have.
func wholeHours(zone string) bool {
	location, err := time.LoadLocation(zone)
	if err != nil {
		return false
	}
	for t := time.Date(2020, 1, 1, 0, 0, 0, 0, location); !t.IsZero() && time.Until(t) < 0; _, t = t.ZoneBounds() {
		if _, offset := t.Zone(); offset%3600 != 0 || t.Unix()%3600 != 0 {
			return false
		}
	}
	return true
}

// partitionSeqs is how many records' calls a partition of call_rows holds.
const partitionSeqs = 4194304

// Unmerged returns the partitions of call_rows that are at rest and in several parts, but for the one that a seq goes into.
func (db *DB) Unmerged(ctx context.Context, head uint64) (partitions []string, err error) {
	err = db.row(ctx, sql(`SELECT groupArray(partition_id) FROM (SELECT partition_id FROM system.parts WHERE database = currentDatabase() AND table = 'call_rows' AND active
		GROUP BY partition_id HAVING partition_id != toString(?) AND count() > 1 AND max(modification_time) < now() - 30)`, head/partitionSeqs), &partitions)
	return partitions, err
}

// Merge makes one part of a partition. The server would leave several, each with indexes
// to search, and with the older versions of the rows at their edges.
func (db *DB) Merge(ctx context.Context, partition string) error {
	return db.exec(ctx, nil, sql("OPTIMIZE TABLE call_rows PARTITION ID "+literal(partition)+" FINAL"))
}
