package clickhouse

import (
	"context"
	"crypto/rand"
	"fmt"
	"reflect"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
)

// copySpan is how many places of a log are compared at a time.
const copySpan = 16 << 10

// Copy gives one store the records of another that it lacks, exactly as they are, and says
// how many that was. It is safe to interrupt and to repeat, so long as no collector
// writes the same logs meanwhile. progress, if not nil, is told roughly how many bytes are done.
func Copy(ctx context.Context, source, target Target, progress func(done, total int64)) (copied int64, err error) {
	var stores [2]Store
	for i, t := range []Target{source, target} {
		if err := stores[i].Attach(ctx, t, t); err != nil {
			return 0, err
		}
		defer stores[i].Detach(nil)
	}
	from, to := stores[0].conns.Own, stores[1].conns.Own
	if host := target.Host(); host != "" {
		var others []string
		if err := from.QueryRow(ctx, "SELECT groupUniqArray(host) FROM events WHERE host != ?", host).Scan(&others); err != nil {
			return 0, err
		} else if len(others) > 0 {
			return 0, fmt.Errorf("the account of %q cannot write this history, which has records of the hosts %q; use an account named after the host", host, others)
		}
	}
	var spans []struct {
		Log   string `ch:"log"`
		First uint64 `ch:"first"`
		Bytes int64  `ch:"bytes"`
	}
	err = from.Select(ctx, &spans, "SELECT log, toUInt64(intDiv(seq, $1) * $1) AS first, toInt64(sum(input_bytes + 400)) AS bytes FROM events GROUP BY log, first ORDER BY log, first", copySpan)
	if err != nil {
		return 0, err
	}
	var done, total int64
	for _, span := range spans {
		total += span.Bytes
	}
	for _, span := range spans {
		n, err := copyMissing(ctx, from, to, span.Log, span.First)
		if copied += n; err != nil {
			return copied, err
		}
		if done += span.Bytes; progress != nil {
			progress(done, total)
		}
	}
	return copied, nil
}

func copyMissing(ctx context.Context, from, to driver.Conn, log string, first uint64) (copied int64, err error) {
	const span = " FROM events WHERE log = $1 AND seq >= $2 AND seq < $3"
	var seqs []uint64
	var checks []uint32
	if err := to.QueryRow(ctx, "SELECT groupArray(seq), groupArray(leaf_check)"+span, log, first, first+copySpan).Scan(&seqs, &checks); err != nil {
		return 0, err
	}
	held := make(map[uint64]uint32, len(seqs))
	for i, seq := range seqs {
		held[seq] = checks[i]
	}

	columns := strings.Join(ColumnNames(), ", ")
	rows, err := from.Query(ctx, "SELECT seq, leaf_check, byteSize(*), "+columns+span+" SETTINGS max_block_size = 512, max_threads = 1", log, first, first+copySpan)
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	var seq, size, pending uint64
	var check uint32
	row := []any{&seq, &check, &size}
	for _, column := range rows.ColumnTypes()[len(row):] {
		row = append(row, reflect.New(column.ScanType()).Interface())
	}
	values := make([]any, len(ColumnNames()))

	var batch driver.Batch
	send := func() error {
		if batch == nil {
			return nil
		}
		n, err := batch.Rows(), batch.Send()
		if batch, pending = nil, 0; err == nil {
			copied += int64(n)
		}
		return err
	}
	defer func() {
		if batch != nil {
			_ = batch.Abort()
		}
	}()
	for rows.Next() {
		if err := rows.Scan(row...); err != nil {
			return copied, err
		}
		if theirs, ok := held[seq]; ok && theirs != check {
			return copied, fmt.Errorf("the server has another record %d of log %s, so the two histories differ; use another database", seq, log)
		} else if ok {
			continue
		}
		if batch == nil {
			// What is missing has just been worked out, so the server must not take it for a repeat.
			settings := clickhouse.Settings{"async_insert": 0, "insert_deduplication_token": rand.Text(), "distributed_foreground_insert": 1}
			if batch, err = to.PrepareBatch(clickhouse.Context(ctx, clickhouse.WithSettings(settings)), "INSERT INTO events ("+columns+")"); err != nil {
				return copied, err
			}
		}
		for i, pointer := range row[len(row)-len(values):] {
			values[i] = reflect.ValueOf(pointer).Elem().Interface()
		}
		if err := batch.Append(values...); err != nil {
			return copied, err
		}
		if pending += size; pending >= batchBytes {
			if err := send(); err != nil {
				return copied, err
			}
		}
	}
	if err := rows.Err(); err != nil {
		return copied, err
	}
	err = send()
	return copied, err
}
