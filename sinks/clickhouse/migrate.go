package clickhouse

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
)

// SchemaVersion is the version of the tables. It is kept in the comment of
// events, which any account that may use the table can read.
const SchemaVersion = 1

const schemaComment = "tooltrail schema %d"

// schema/N.sql takes the tables from version N-1 to N. Each statement ends a
// line with a semicolon, and is safe to run again after a crash.
//
//go:embed schema/*.sql
var schema embed.FS

// ErrNewerSchema means that a later tooltrail has migrated the store.
var ErrNewerSchema = errors.New("the store's tables are newer than this tooltrail; upgrade it")

// migration returns the statements that lead to a version from the one before.
func migration(version int) ([]string, error) {
	b, err := schema.ReadFile(fmt.Sprintf("schema/%d.sql", version))
	if err != nil {
		return nil, err
	}
	statements := strings.Split(strings.TrimSuffix(strings.TrimSpace(string(b)), ";"), ";\n")
	if version == SchemaVersion {
		for _, view := range Views() {
			statements = append(statements, view.Create())
		}
	}
	return append(statements, fmt.Sprintf("ALTER TABLE events MODIFY COMMENT '"+schemaComment+"'", version)), nil
}

// Migrate checks the server's version and brings the tables up to date. If
// they are, it needs no right but to see them.
func (t Target) Migrate(ctx context.Context) error {
	conn, err := t.Open()
	if err != nil {
		return err
	}
	defer conn.Close()
	const unknownDatabase = 81
	if err = checkVersion(ctx, conn); code(err) == unknownDatabase {
		err = t.createDatabase(ctx)
	}
	if err != nil {
		return err
	}
	have, err := storedVersion(ctx, conn)
	if err != nil {
		return err
	}
	if have > SchemaVersion {
		return fmt.Errorf("%w (schema %d; this one knows %d)", ErrNewerSchema, have, SchemaVersion)
	}
	for version := have + 1; version <= SchemaVersion; version++ {
		statements, err := migration(version)
		for i := 0; i < len(statements) && err == nil; i++ {
			err = conn.Exec(ctx, statements[i])
		}
		if err != nil {
			return fmt.Errorf("making schema %d (if this account may not, run `tooltrail migrate` with an admin's): %w", version, err)
		}
	}
	return nil
}

func (t Target) createDatabase(ctx context.Context) error {
	name := t.options.Auth.Database
	t.options.Auth.Database = ""
	conn, err := t.Open()
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := checkVersion(ctx, conn); err != nil {
		return err
	}
	return conn.Exec(ctx, "CREATE DATABASE IF NOT EXISTS {name:Identifier}", clickhouse.Named("name", name))
}

func storedVersion(ctx context.Context, conn driver.Conn) (version int, err error) {
	var comment string
	err = conn.QueryRow(ctx, "SELECT comment FROM system.tables WHERE database = currentDatabase() AND name = 'events'").Scan(&comment)
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return 0, err
	}
	_, _ = fmt.Sscanf(comment, schemaComment, &version) // no comment is version 0
	return version, nil
}

// code returns the code of a server's exception, or 0 if the server gave none.
func code(err error) int32 {
	if e, ok := errors.AsType[*clickhouse.Exception](err); ok {
		return e.Code
	}
	return 0
}

// OutOfMemory reports whether the server gave up for want of memory.
func OutOfMemory(err error) bool {
	const memoryLimitExceeded = 241
	return code(err) == memoryLimitExceeded
}
