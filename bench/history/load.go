package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"time"

	ch "github.com/ClickHouse/clickhouse-go/v2"

	"github.com/tooltrail/tooltrail/bench/workload"
	"github.com/tooltrail/tooltrail/internal/host/places"
	"github.com/tooltrail/tooltrail/internal/store/engine"
)

const (
	sampleCalls = 50_000
	year        = 365 * 24 * time.Hour
)

// load fills the folder with a year of history. A sample goes through the real
// pipeline, and is then copied in SQL with new ids, sessions, users, times and
// words. The collector then derives calls and sessions from the copies, as it does after
// an upgrade. They are not sealed, so the folder does not verify.
func load(ctx context.Context) error {
	g, err := workload.New(1, *recorded)
	if err != nil {
		return err
	}
	if _, err := g.Write(samplePath(), sampleCalls); err != nil {
		return err
	}
	err = serving(func() error {
		if err := command("import", samplePath()).Run(); err != nil {
			return err
		}
		for want := fmt.Sprintf("{\"n\":%d}\n", 3*sampleCalls); ; {
			got, err := command("sql", "SELECT count() AS n FROM events WHERE tool != ''", "--format", "jsonl").Output()
			if err != nil || string(got) == want {
				return err
			}
		}
	})
	if err != nil {
		return err
	}
	state := places.Under(*dir).State
	entries, _ := os.ReadDir(state)
	for _, e := range entries { // the ledger would send the sample again
		if e.Name() != "clickhouse" && e.Name() != "keys" {
			if err := os.RemoveAll(filepath.Join(state, e.Name())); err != nil {
				return err
			}
		}
	}
	if err := multiply(ctx, filepath.Join(state, "clickhouse")); err != nil {
		return err
	}
	began := time.Now()
	return serving(func() error {
		log.Printf("calls and sessions were derived in %v; %s", time.Since(began).Round(time.Second), serverUse())
		const unmerged = "SELECT uniqExact(_part) - uniqExact(_partition_id) FROM call_rows WHERE _partition_id != '0'" // the collector's own log is in 0
		for value(unmerged) != "0" {
			time.Sleep(10 * time.Second)
		}
		log.Printf("and merged after %v; %s", time.Since(began).Round(time.Second), serverUse())
		return nil
	})
}

func multiply(ctx context.Context, folder string) error {
	library, err := engine.Find()
	if err != nil {
		return err
	}
	port, reservation, err := engine.ReservePort()
	if err != nil {
		return err
	}
	defer reservation.Close()
	process, err := engine.Start(ctx, engine.Options{Library: library, Dir: folder, MemoryBytes: 4 << 30},
		engine.Listener{Port: port, AdminPassword: rand.Text(), ReaderPassword: rand.Text()})
	if err != nil {
		return err
	}
	defer process.Stop()
	options := process.Endpoint.Admin()
	options.Auth.Database, options.ReadTimeout = "tooltrail", time.Hour
	conn, err := ch.Open(options)
	if err != nil {
		return err
	}
	defer conn.Close()

	copies := max(1, *calls/sampleCalls)
	step := (year / time.Duration(3*sampleCalls*copies)).Milliseconds()
	// Each copy has a word of its own in a quarter of its inputs, and a folder of its own.
	vary := func(column string) string {
		return "replaceAll(" + column + ", '/home/deploy/', '/home/' || who || '/p' || toString(copy % 97) || '/')"
	}
	replacements := strings.Join([]string{
		"'bench' AS log", "n AS seq", "generateUUIDv7() AS id", "at AS time", "at + toIntervalMillisecond(rand() % 4) AS received",
		"toUInt32(1000 + person) AS uid", "who AS user", "randomString(16) AS salt", "rand(1) AS leaf_check",
		"toString(reinterpretAsUUID(sipHash128(s.session, copy))) AS session", "toString(reinterpretAsUUID(sipHash128(s.prompt_id, copy))) AS prompt_id",
		"'toolu_01' || left(base58Encode(sipHash128(s.tool_use_id, copy)), 22) AS tool_use_id",
		vary("s.cwd") + " AS cwd", "arrayMap(p -> " + vary("p") + ", s.files_read) AS files_read", "arrayMap(p -> " + vary("p") + ", s.files_written) AS files_written",
		"if(own % 4 = 0, replaceOne(" + vary("s.input") + `, '"}', ' ' || lower(hex(toUInt32(intDiv(own, 4)))) || '"}'), ` + vary("s.input") + ") AS input",
	}, ", ")
	statements := []string{
		"CREATE TABLE sample ENGINE = Memory AS SELECT *, row_number() OVER (ORDER BY seq) - 1 AS place FROM events WHERE tool != '' ORDER BY seq",
		"TRUNCATE TABLE events", "TRUNCATE TABLE call_rows", "TRUNCATE TABLE session_rows",
	}
	start := time.Now().Add(-year).UnixMilli()
	for n := 0; n < copies; n += 4 {
		statements = append(statements, fmt.Sprintf(`INSERT INTO events
			WITH c.number AS copy, copy * %d + s.place AS n, cityHash64(s.tool_use_id, copy) AS own,
				fromUnixTimestamp64Milli(toInt64(%d + n * %d + rand(2) %% %[3]d), 'UTC') AS at,
				intDiv(pow(cityHash64(s.session, copy) %% 1000, 3), 50000000) AS person, 'user' || toString(person) AS who
			SELECT s.* EXCEPT (place) REPLACE (%[4]s) FROM numbers(%d, %d) AS c, sample AS s
			SETTINGS min_insert_block_size_rows = 2000000, min_insert_block_size_bytes = 1000000000`,
			3*sampleCalls, start, step, replacements, n, min(4, copies-n)))
	}
	for i, statement := range append(statements, "DROP TABLE sample") {
		if err := conn.Exec(ctx, statement); err != nil {
			return err
		}
		log.Printf("loading: step %d of %d", i+1, len(statements)+1)
	}
	return nil
}
