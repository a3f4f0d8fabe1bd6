package store

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"iter"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/tooltrail/tooltrail/internal/ledger"
	"github.com/tooltrail/tooltrail/internal/record"
)

// storedColumns returns columns of a record as those of a row of events.
func storedColumns(columns []record.Column) layout[record.Stored] {
	return each(columns, func(c record.Column) columnOf[record.Stored] {
		return columnOf[record.Stored]{c.Name, func(s *record.Stored) any { return c.Field(&s.Record) }}
	})
}

var (
	leafCheck    = columnOf[record.Stored]{"leaf_check", func(s *record.Stored) any { return &s.Check }}
	eventColumns = append(storedColumns(record.Columns()), leafCheck)
)

// Insert stores frames of one log and one month as one batch. The server drops
// a second batch with the same token.
func (db *DB) Insert(ctx context.Context, log string, frames []ledger.Frame, token string) error {
	return insert(ctx, db, "events", eventColumns, token, len(frames), func(r *record.Stored, i int) (int, error) {
		r.Log, r.Seq, r.Check = log, frames[i].Seq, record.LeafCheck(frames[i].Leaf)
		return len(frames[i].Body), r.Decode(frames[i].Body)
	})
}

// A window is sized for about so many bytes in memory, and is read again in halves past twice that.
const (
	usualWindow = 16 << 20
	usersWindow = 4 << 20
	rowOverhead = 700
)

var errTooMuch = errors.New("too much for one window")

// windows passes take the rows of a range of seqs, in order, a bounded number of bytes at a time,
// with the range that they are all the rows of. The server sorts nothing, and so holds only a block.
// No query is open while take runs, and the slice is reused.
func windows[T any](ctx context.Context, db *DB, columns layout[T], seqOf func(*T) uint64, from func(seqs fragment) fragment, all record.Range, take func([]T, record.Range) error) error {
	var read, sorted []T
	var order []int
	for span := db.window >> 10; all.From < all.To; {
		part, size := record.Range{From: all.From, To: all.From + min(span, all.To-all.From)}, 0
		clear(read)
		read, order = slices.Grow(read[:0], int(min(part.To-part.From, db.window/rowOverhead))), order[:0]
		err := unpack(ctx, db, columns, from(compile(record.Within(part))), func(row *T, bytes int) error {
			if size += bytes + rowOverhead; uint64(size) > 2*db.window && part.To-part.From > 1 {
				return errTooMuch
			}
			read, order = append(read, *row), append(order, len(read))
			return nil
		})
		if errors.Is(err, errTooMuch) || OutOfMemory(err) && len(read) > 0 && part.To-part.From > 1 {
			span = max(1, min(part.To-part.From, uint64(len(read)))/2)
			continue
		} else if err != nil {
			return err
		}
		bySeq := func(a, b int) int { return cmp.Compare(seqOf(&read[a]), seqOf(&read[b])) }
		if !slices.IsSortedFunc(order, bySeq) {
			slices.SortStableFunc(order, bySeq)
			sorted = sorted[:0]
			for _, i := range order {
				sorted = append(sorted, read[i])
			}
			read, sorted = sorted, read
			clear(sorted)
		}
		if err := take(read, part); err != nil {
			return err
		}
		all.From, span = part.To, uint64(min(max(1, float64(span)*min(8, float64(db.window)/float64(size+1))), 1<<62))
	}
	return nil
}

func seqOfEvent(r *record.Stored) uint64 { return r.Seq }

func (db *DB) eventWindows(ctx context.Context, columns layout[record.Stored], log string, all record.Range, cond fragment, take func([]record.Stored, record.Range) error) error {
	from := func(seqs fragment) fragment { return sql("events ?", where(sql("log = ?", log), seqs, cond)) }
	return windows(ctx, db, columns, seqOfEvent, from, all, take)
}

// Records passes take the records of a log that meet a condition, in order of seq, in bounded memory.
func (db *DB) Records(ctx context.Context, log string, cond record.Cond, take func(*record.Stored) error) error {
	var all record.Range
	if err := db.row(ctx, sql("SELECT min(seq), max(least(seq, ?) + 1) FROM events ?", uint64(math.MaxUint64-1), where(sql("log = ?", log), compile(cond))), &all.From, &all.To); err != nil {
		return err
	}
	return db.eventWindows(ctx, eventColumns, log, all, compile(cond), func(records []record.Stored, _ record.Range) error {
		for i := range records {
			if err := take(&records[i]); err != nil {
				return err
			}
		}
		return nil
	})
}

// contentHash is the SQL for a row's commitment. RowBinary spells strings and arrays as the leaf format does.
var contentHash = "SHA256(formatRow('RowBinary', " + strings.Join(storedColumns(record.Content).names(), ", ") +
	") || if(more_facts = '' AND more_content = '', '', formatRow('RowBinary', more_content)))"

// Leaves passes take the records that meet a condition, in order of seq if sorted. The server hashes each one's
// content as it reads it, so they come as if erased; erased says whether one really is.
func (db *DB) Leaves(ctx context.Context, cond record.Cond, sorted bool, take func(r *record.Stored, erased bool) error) error {
	var hash digest
	columns := append(storedColumns(slices.Concat(record.Position, record.Facts, record.Remains, record.Extension[:1])),
		leafCheck, columnOf[record.Stored]{contentHash, func(*record.Stored) any { return &hash }})
	blank := [...][sha256.Size]byte{1: sha256.Sum256(make([]byte, len(record.Content))), 2: sha256.Sum256(make([]byte, len(record.Content)+1))}
	from := sql("events ?", where(compile(cond)))
	if sorted {
		from = sql("? ORDER BY log, seq", from)
	}
	return unpack(ctx, db, columns, from, func(row *record.Stored, _ int) error {
		erased := len(row.Commitment) == sha256.Size && string(hash) == string(blank[row.Format()][:])
		if row.Commitment == "" {
			row.Commitment = string(hash)
		} else if !erased {
			row.Commitment += string(hash) // content beside a commitment gives a leaf that matches nothing
		}
		return take(row, erased)
	})
}

// Seqs passes take the seq of each record that meets a condition, in order.
func (db *DB) Seqs(ctx context.Context, cond record.Cond, take func(uint64) error) error {
	var seq uint64
	return db.rows(ctx, sql("SELECT seq FROM events ? ORDER BY log, seq", where(compile(cond))), []any{&seq}, func() error { return take(seq) })
}

// Span returns how many records meet a condition, and the range of their seqs.
func (db *DB) Span(ctx context.Context, cond record.Cond) (count uint64, seqs record.Range, err error) {
	err = db.row(ctx, sql("SELECT count(), min(seq), max(seq + 1) FROM events ?", where(compile(cond))), &count, &seqs.From, &seqs.To)
	return count, seqs, err
}

// Last returns the seq and leaf_check of a log's last record before end.
func (db *DB) Last(ctx context.Context, log string, end uint64) (seq uint64, check uint32, found bool, err error) {
	err = db.rows(ctx, sql("SELECT seq, leaf_check FROM events WHERE log = ? AND seq < ? ORDER BY log DESC, seq DESC LIMIT 1", log, end),
		[]any{&seq, &check}, func() error { found = true; return nil })
	return seq, check, found, err
}

// LogNames returns the logs that have a record which meets a condition, in order.
func (db *DB) LogNames(ctx context.Context, cond record.Cond) (logs []string, err error) {
	err = db.row(ctx, sql("SELECT arraySort(groupUniqArray(log)) FROM events ?", where(compile(cond))), &logs)
	return logs, err
}

// Logs sums up each log that the account sees.
func (db *DB) Logs(ctx context.Context) (logs []record.LogSummary, err error) {
	var l record.LogSummary
	index := map[string]int{}
	err = db.rows(ctx, sql("SELECT log, argMax(host, seq), count(), max(seq), max(received), groupUniqArray(host) FROM events GROUP BY log ORDER BY log"),
		[]any{&l.Log, &l.Host, &l.Rows, &l.Last, &l.LastReceived, &l.Hosts}, func() error { index[l.Log], logs = len(logs), append(logs, l); return nil })
	if err != nil {
		return nil, err
	}
	err = db.rows(ctx, sql("SELECT log, max(seq), JSONExtractString(argMax(note, seq), 'key') FROM events WHERE kind = ? AND route = 'collector' GROUP BY log", record.Checkpoint),
		[]any{&l.Log, &l.Checkpoint, &l.Key}, func() error {
			if i, ok := index[l.Log]; ok {
				logs[i].Checkpoint, logs[i].Key, logs[i].Last = l.Checkpoint, l.Key, max(logs[i].Last, l.Checkpoint)
			}
			return nil
		})
	return logs, err
}

// Notes passes take the log, seq, kind and note of the collectors' own records of some kinds, in order.
func (db *DB) Notes(ctx context.Context, kinds []string, take func(*record.Record) error) error {
	return unpack(ctx, db, eventColumns.only("log", "seq", "kind", "note"), sql("events WHERE route = 'collector' AND kind IN ? ORDER BY log, seq", kinds),
		func(r *record.Stored, _ int) error { return take(&r.Record) })
}

// Keys yields the uid and id of each record that meets a condition.
func (db *DB) Keys(ctx context.Context, cond record.Cond) iter.Seq2[ledger.Key, error] {
	return func(yield func(ledger.Key, error) bool) {
		var key ledger.Key
		err := db.rows(ctx, sql("SELECT uid, id FROM events ?", where(compile(cond))), []any{&key.UID, (*uuid.UUID)(&key.ID)}, func() error {
			if !yield(key, nil) {
				return errEnough
			}
			return nil
		})
		if err != nil && !errors.Is(err, errEnough) {
			yield(ledger.Key{}, err)
		}
	}
}

// FirstReceived returns when the earliest record that meets a condition was received.
func (db *DB) FirstReceived(ctx context.Context, cond record.Cond) (first time.Time, err error) {
	err = db.row(ctx, sql("SELECT min(received) FROM events ?", where(compile(cond))), &first)
	return first, err
}

// HookRoute returns the route by which a hook's event of a session came, or "" if none has.
func (db *DB) HookRoute(ctx context.Context, host string, uid uint32, session string) (route string, err error) {
	err = db.row(ctx, sql("SELECT route FROM events WHERE session = ? AND route IN ('socket', 'spool', 'journal') AND host = ? AND uid = ? LIMIT 1", session, host, uid), &route)
	return route, err
}

// LastHeard returns when each host that has written since some time last did.
func (db *DB) LastHeard(ctx context.Context, since time.Time) (map[string]time.Time, error) {
	var host string
	var last time.Time
	hosts := map[string]time.Time{}
	return hosts, db.rows(ctx, sql("SELECT host, max(received) FROM events WHERE route = 'collector' AND received > ? GROUP BY host", since),
		[]any{&host, &last}, func() error { hosts[host] = last; return nil })
}
