package store

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/tooltrail/tooltrail/internal/record"
)

// The codes by which a server says that one of its files is damaged or gone.
var damageCodes = []int32{
	32,   // ATTEMPT_TO_READ_AFTER_EOF
	33,   // CANNOT_READ_ALL_DATA
	39,   // TOO_LARGE_SIZE_COMPRESSED
	40,   // CHECKSUM_DOESNT_MATCH
	69,   // ARGUMENT_OUT_OF_BOUND, of a seek
	74,   // CANNOT_READ_FROM_FILE_DESCRIPTOR
	76,   // CANNOT_OPEN_FILE
	107,  // FILE_DOESNT_EXIST
	226,  // NO_FILE_IN_DATA_PART
	246,  // CORRUPTED_DATA
	271,  // CANNOT_DECOMPRESS
	432,  // UNKNOWN_CODEC
	1001, // STD_EXCEPTION, of the file system
}

// Damaged reports whether an error tells of damage to the server's files.
func Damaged(err error) bool { return slices.Contains(damageCodes, Code(err)) }

// A Watcher looks after the embedded engine's files.
type Watcher interface {
	MetDamage() // a statement has; it must not block
	Slow()      // a statement is, which damage could explain; it must not block
	Redefined() // tables have been made, changed or dropped
}

// timed tells the watcher if stop is not called soon.
func (db *DB) timed() (stop func() bool) {
	if db.watcher == nil {
		return func() bool { return false }
	}
	return time.AfterFunc(2*time.Second, db.watcher.Slow).Stop
}

// notice passes an error on, once the watcher has been told of any damage.
func (db *DB) notice(err error) error {
	if db.watcher != nil && Damaged(err) {
		db.watcher.MetDamage()
	}
	return err
}

// Holes returns the seqs in a range of a log that have no row.
func (db *DB) Holes(ctx context.Context, log string, all record.Range) (holes []record.Range, err error) {
	const block = 1 << 16
	rows := and(sql("log = ?", log), compile(record.Within(all)))
	var whole []record.Range
	var short []uint64
	var n, count uint64
	err = db.rows(ctx, sql("SELECT intDiv(seq, ?) AS n, count() FROM events WHERE ? GROUP BY n", uint64(block), rows), []any{&n, &count}, func() error {
		if r := (record.Range{From: max(n*block, all.From), To: min((n+1)*block, all.To)}); count == r.To-r.From {
			whole = append(whole, r)
		} else {
			short = append(short, n)
		}
		return nil
	})
	if err == nil && short != nil {
		err = db.rows(ctx, sql("SELECT seq FROM events WHERE ? AND intDiv(seq, ?) IN ? ORDER BY log, seq", rows, uint64(block), set[uint64](short)), []any{&n}, func() error {
			whole = record.Extend(whole, n)
			return nil
		})
	}
	return record.Without([]record.Range{all}, whole), err
}

// ReadBack has the server read every column of a range of records, which fails if its files are damaged.
func (db *DB) ReadBack(ctx context.Context, log string, seqs record.Range) error {
	var count uint64
	return db.read(ctx, true, sql("SELECT sum(ignore(*)) FROM events ?", where(sql("log = ?", log), compile(record.Within(seqs)))), []any{&count}, func() error { return nil })
}

// BrokenParts checks every file of the embedded engine's tables, the smallest parts first, and calls pause after
// each. It returns the parts of events that are damaged, and whether any of the derived tables' are.
func (db *DB) BrokenParts(ctx context.Context, pause func(took time.Duration)) (ofEvents []string, derived bool, err error) {
	var parts [][]string
	err = db.row(ctx, sql(`SELECT groupArray([table, name]) FROM
		(SELECT table, name FROM system.parts WHERE database = currentDatabase() AND active AND table IN ? ORDER BY bytes_on_disk)`, tables), &parts)
	for i := 0; i < len(parts) && err == nil; i++ {
		table, part, began, passed := parts[i][0], parts[i][1], time.Now(), uint8(1)
		err = db.scan(ctx, checkSettings, sql("CHECK TABLE "+table+" PART "+literal(part)), []any{&passed}, func() error { return nil })
		const noSuchPart = 232 // it has been merged, which has read it
		switch {
		case Code(err) == noSuchPart:
			err = nil
		case passed == 0 && table == "events":
			ofEvents = append(ofEvents, part)
		case passed == 0:
			derived = true
		}
		pause(time.Since(began))
	}
	return ofEvents, derived, err
}

// DroppedDerived reports whether the embedded engine has set parts of the derived tables aside.
func (db *DB) DroppedDerived(ctx context.Context) (bool, error) {
	var parts uint64
	err := db.row(ctx, sql("SELECT count() FROM system.detached_parts WHERE database = currentDatabase() AND table IN ? AND startsWith(reason, 'broken')", tables[1:]), &parts)
	return parts > 0, err
}

// Salvage replaces a broken part of events with those of its rows that can still be read.
// The part itself stays in the table's folder "detached". Nothing else may change the table meanwhile.
func (db *DB) Salvage(ctx context.Context, part string) error {
	if err := db.run(ctx, []string{dropSalvage, "CREATE TABLE salvage AS events"}); err != nil {
		return err
	}
	var log, partition string
	var seqs record.Range
	var chunks []fragment
	// The granules' bounds are in memory, unlike the columns.
	err := db.rows(ctx, sql("SELECT log, seq FROM mergeTreeIndex(currentDatabase(), 'events') WHERE part_name = ? ORDER BY mark_number", part), []any{&log, &seqs.From}, func() error {
		chunks = append(chunks, sql("(?, ?)", log, seqs.From))
		return nil
	})
	if err != nil && !Damaged(err) {
		return err
	}
	if err := db.copyReadable(ctx, part, chunks); err != nil {
		return err
	}
	partition, _, _ = strings.Cut(part, "_")
	return db.run(ctx, []string{"ALTER TABLE events DETACH PART " + literal(part), "ALTER TABLE events ATTACH PARTITION ID " + literal(partition) + " FROM salvage", dropSalvage})
}

const dropSalvage = "DROP TABLE IF EXISTS salvage SYNC"

// DropSalvage removes what a Salvage that was cut short has left.
func (db *DB) DropSalvage(ctx context.Context) error { return db.exec(ctx, nil, sql(dropSalvage)) }

// copyReadable copies the rows from the first of some keys up to the last: several granules at a time, and singly where that fails.
func (db *DB) copyReadable(ctx context.Context, part string, keys []fragment) error {
	const most = 8 // which one block holds, so that they are copied whole or not at all
	insert := func(from, to int) error {
		below := "<"
		if to == len(keys)-1 {
			below = "<="
		}
		return db.exec(ctx, insertSettings, sql("INSERT INTO salvage SELECT * FROM events WHERE _part = ? AND (log, seq) >= ? AND (log, seq) "+below+
			" ? SETTINGS use_skip_indexes = 0", part, keys[from], keys[to]))
	}
	for from := 0; from < len(keys)-1; from += most {
		to := min(from+most, len(keys)-1)
		if err := insert(from, to); err == nil {
			continue
		} else if Code(err) == 0 {
			return err
		}
		for i := from; i < to; i++ {
			if err := insert(i, i+1); err != nil && (Code(err) == 0 || OutOfMemory(err)) {
				return err
			}
		}
	}
	return nil
}

// Lacking reports whether the derived tables have lost rows: whether they account for fewer records than they have taken in.
func (d Derived) Lacking(ctx context.Context) (bool, error) {
	end, err := d.End(ctx)
	if err != nil {
		return false, err
	}
	var lacking uint8
	taken := d.where(sql("seq < ?", end), ofSenders)
	err = d.DB.row(ctx, sql(`SELECT assumeNotNull((SELECT countIf(?) FROM events ?) > (SELECT sum(length(seqs)) FROM call_rows FINAL ?) OR
		(SELECT sum(until) FROM (SELECT max(seq) + 1 AS until FROM events ? GROUP BY session)) >
		(SELECT sum(until) FROM (SELECT max(until_seq) AS until FROM session_rows ? GROUP BY session)))`, ofCall, taken, d.where(), taken, d.where()), &lacking)
	return lacking != 0, err
}

// LogEnds returns how many records each log of one host, or of any, is known to have had, but for one log. Rows that are
// lost cannot say, so it also goes by the derived tables and, for the embedded store, by the links of later logs.
func (db *DB) LogEnds(ctx context.Context, host, but string) (map[string]uint64, error) {
	var scope, links fragment
	if host != "" {
		scope = sql("host = ?", host) // a link may name another host's log, which this account cannot see
	} else {
		links = sql("UNION ALL SELECT JSONExtractString(note, 'parent'), JSONExtractUInt(note, 'agreed') FROM events WHERE seq = 0 AND kind = ? AND route = 'collector'", record.Link)
	}
	var log string
	var end uint64
	ends, others := map[string]uint64{}, where(scope, sql("log != ?", but))
	return ends, db.rows(ctx, sql(`SELECT toString(log) AS name, max(seq) + 1 FROM events ? GROUP BY log
		UNION ALL SELECT toString(log), bitShiftRight(max(version), ?) FROM session_rows ? GROUP BY log ?`, others, uint64(remadeBits), others, links), []any{&log, &end}, func() error {
		if log != but && end > 0 {
			ends[log] = max(ends[log], end)
		}
		return nil
	})
}
