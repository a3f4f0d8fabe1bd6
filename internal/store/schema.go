package store

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/tooltrail/tooltrail/internal/call"
)

// The versions of the tables. They are kept in the tables' comments, which any account that may use them can read.
const (
	// Schema changes only if a collector of the one before could no longer insert.
	Schema = 1
	// Revision counts the changes to events that such a collector need not know of.
	Revision = 2

	eventsComment  = "tooltrail schema %d, revision %d"
	derivedComment = "tooltrail derivation %d"
)

// events.sql makes that table as it is now, and revision-N.sql takes it from N-1 to N.
// derived.sql makes the derived tables anew. Each statement ends a line with a
// semicolon, and each file is safe to run again after a crash.
//
//go:embed schema/*.sql
var schemaFiles embed.FS

var (
	// ErrNewerSchema means that a later tooltrail has changed the store so that this one cannot write to it.
	ErrNewerSchema = errors.New("the store's tables are newer than this tooltrail; upgrade it")
	// ErrOlderSchema means that the tables wait for an admin.
	ErrOlderSchema = errors.New("the store's tables are those of an earlier tooltrail; run `tooltrail migrate` with an admin's account")
)

// installed is what a database has. Its zero value is nothing.
type installed struct {
	schema, revision, derivation int
	engines                      []string // of events and its shard
	fleet                        bool     // `tooltrail migrate` made it, so it may have roles and several servers
}

func (db *DB) installed(ctx context.Context) (have installed, err error) {
	var name, engine, comment string
	var guarded uint8
	derived := 0
	err = db.rows(ctx, sql("SELECT name, engine, comment, position(create_table_query, 'own_host') > 0 FROM system.tables WHERE database = currentDatabase()"),
		[]any{&name, &engine, &comment, &guarded}, func() error {
			switch name {
			case "events":
				have.revision = 1
				_, _ = fmt.Sscanf(comment, eventsComment, &have.schema, &have.revision) // no comment is no schema
				fallthrough
			case shardOf("events"):
				have.engines, have.fleet = append(have.engines, engine), have.fleet || guarded > 0 || engine != "MergeTree"
			case "session_rows":
				_, _ = fmt.Sscanf(comment, derivedComment, &have.derivation)
				fallthrough
			case "call_rows":
				derived++
			}
			return nil
		})
	if derived < 2 {
		have.derivation = 0
	}
	return have, err
}

func (have installed) current() bool {
	return have.schema == Schema && have.revision == Revision && (have.derivation == call.Derivation || have.derivation == 0)
}

func (have installed) mismatch() error {
	if have.schema > Schema || have.revision > Revision || have.derivation > call.Derivation {
		return ErrNewerSchema
	}
	return ErrOlderSchema
}

// CheckCurrent returns an error unless the tables are the ones that this tooltrail reads and derives.
func (db *DB) CheckCurrent(ctx context.Context) error {
	have, err := db.installed(ctx)
	if err == nil && (!have.current() || have.derivation == 0) {
		return have.mismatch()
	}
	return err
}

func statementsOf(file string) []string {
	b, err := schemaFiles.ReadFile("schema/" + file + ".sql")
	if err != nil {
		panic(err) // they are compiled in
	}
	text := strings.NewReplacer("{paths}", indexedPaths, "{words}", indexedWords, "{totals}", projections(), "{partition}", fmt.Sprint(partitionSeqs)).Replace(string(b))
	return strings.Split(strings.TrimSuffix(strings.TrimSpace(text), ";"), ";\n")
}

// upgrade returns the statements that bring one server's tables up to date.
func (have installed) upgrade() (all []string) {
	if have.schema == 0 {
		all = statementsOf("events")
	}
	// Without a comment, the table may still be what an earlier release began to make.
	for revision := max(have.revision, 1) + 1; revision <= Revision && len(have.engines) > 0; revision++ {
		all = append(all, statementsOf(fmt.Sprint("revision-", revision))...)
	}
	if have.derivation < call.Derivation {
		all = append(all, statementsOf("derived")...)
		for _, view := range views { // they run with their reader's rights, so row policies hold for them too
			all = append(all, "CREATE OR REPLACE VIEW "+view.name+" SQL SECURITY INVOKER AS\n"+plainText(view.query))
		}
		all = append(all, fmt.Sprintf("ALTER TABLE session_rows MODIFY COMMENT '"+derivedComment+"'", call.Derivation))
	}
	if have.schema == 0 || have.revision < Revision {
		all = append(all, fmt.Sprintf("ALTER TABLE events MODIFY COMMENT '"+eventsComment+"'", Schema, Revision))
	}
	return all
}

// Migrate checks the server's version and brings the tables up to date. If they
// are, it needs no right but to see them. A fleet's tables it leaves to Lay.
func (t Target) Migrate(ctx context.Context) error {
	db, err := t.Open()
	if err != nil {
		return err
	}
	defer db.Close()
	const unknownDatabase = 81
	if err = db.checkVersion(ctx); Code(err) == unknownDatabase {
		err = t.onServer(ctx, sql("CREATE DATABASE IF NOT EXISTS ?", identifier(t.DatabaseName())))
	}
	if err != nil {
		return err
	}
	have, err := db.installed(ctx)
	statements := have.upgrade()
	switch {
	case err != nil:
		return err
	case have.schema > Schema:
		return fmt.Errorf("%w (schema %d; this one knows %d)", ErrNewerSchema, have.schema, Schema)
	case have.fleet && len(statements) > 0:
		return ErrOlderSchema
	}
	if err := db.run(ctx, statements); err != nil {
		return fmt.Errorf("making the tables (if this account may not, run `tooltrail migrate` with an admin's): %w", err)
	}
	return nil
}

// Recreate makes the embedded engine's derived tables and views anew, and empty.
func (db *DB) Recreate(ctx context.Context) error {
	return db.run(ctx, installed{schema: Schema, revision: Revision}.upgrade())
}

func (db *DB) run(ctx context.Context, statements []string) error {
	for _, text := range statements {
		if err := db.Exec(clickhouse.Context(ctx, clickhouse.WithSettings(maps.Clone(schemaSettings))), text); err != nil {
			line, _, _ := strings.Cut(text, "\n")
			return fmt.Errorf("%.70s: %w", line, err)
		}
	}
	if db.watcher != nil {
		db.watcher.Redefined()
	}
	return nil
}

// onServer runs a statement outside the database, which may not exist yet.
func (t Target) onServer(ctx context.Context, f fragment) error {
	t.options.Auth.Database = ""
	db, err := t.Open()
	if err != nil {
		return err
	}
	defer db.Close()
	if err := db.checkVersion(ctx); err != nil {
		return err
	}
	return db.exec(ctx, nil, f)
}
