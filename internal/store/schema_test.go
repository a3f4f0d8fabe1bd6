package store

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/tooltrail/tooltrail/internal/store/engine"
	"github.com/tooltrail/tooltrail/internal/testenv/enginetest"

	"github.com/ClickHouse/clickhouse-go/v2"
)

func TestMain(m *testing.M) {
	engine.RunChild()
	os.Exit(m.Run())
}

func TestMigrate(t *testing.T) {
	ctx, server := t.Context(), enginetest.Start(t)
	target := Embedded(server.Addr, server.AdminUser, server.AdminPassword)
	conn := enginetest.Open(t, server.Admin())
	// The second run finds it done; the third finds it cut short before its last step.
	err := errors.Join(target.Migrate(ctx), target.Migrate(ctx), conn.Exec(ctx, "ALTER TABLE tooltrail.events MODIFY COMMENT ''"), target.Migrate(ctx))
	if err != nil {
		t.Fatal(err)
	}
	var stored []string
	err = conn.QueryRow(ctx, "SELECT groupArray(name) FROM system.columns WHERE database = 'tooltrail' AND table = 'events'").Scan(&stored)
	if err != nil || !slices.Equal(slices.Sorted(slices.Values(stored)), slices.Sorted(slices.Values(eventColumns.names()))) {
		t.Errorf("the table has %v, and records have %v: %v", stored, eventColumns.names(), err)
	}
	if err := conn.Exec(ctx, "ALTER TABLE tooltrail.events MODIFY COMMENT 'tooltrail schema 999'"); err != nil {
		t.Fatal(err)
	}
	if err := target.Migrate(ctx); !errors.Is(err, ErrNewerSchema) {
		t.Errorf("a newer schema gave %v", err)
	}
}

// An aged server is a real one that gives another version.
type aged struct {
	driver.Conn
	version string
}

func (a aged) Query(ctx context.Context, _ string, _ ...any) (driver.Rows, error) {
	return a.Conn.Query(context.WithoutCancel(ctx), "SELECT ?", a.version)
}

func TestOldServerIsToldTheVersionNeeded(t *testing.T) {
	conn := enginetest.Open(t, enginetest.Start(t).Admin())
	for version, tooOld := range map[string]bool{"24.8.4.13": true, "26.1.9.1": true, "27.1.1.1": false} {
		err := (&DB{Conn: aged{conn, version}}).checkVersion(t.Context())
		if errors.Is(err, ErrTooOld) != tooOld || tooOld && !strings.Contains(err.Error(), "or later, and the server is "+version) {
			t.Errorf("%s: got %v", version, err)
		}
	}
}

func TestTheOldestServerHasEverySettingThatIsAlwaysSent(t *testing.T) {
	conn := enginetest.Open(t, enginetest.Start(t).Admin())
	const addedSince = `SELECT count() FROM system.settings_changes ARRAY JOIN changes AS c WHERE c.name = ? AND type = 'Session'
		AND arrayMap(toUInt32, splitByChar('.', version)) > [?, ?] AND c.reason ILIKE '%new setting%'`
	isNew := func(name string) bool {
		var known, changes uint64
		err := errors.Join(conn.QueryRow(t.Context(), "SELECT count() FROM system.settings WHERE name = ?", name).Scan(&known),
			conn.QueryRow(t.Context(), addedSince, name, minMajor, minMinor).Scan(&changes))
		if err != nil || known != 1 {
			t.Errorf("%s is no setting: %v", name, err)
		}
		return changes > 0
	}
	for _, settings := range []clickhouse.Settings{insertSettings, mutationSettings, schemaSettings, checkSettings, confinedSettings} {
		for name := range settings {
			if isNew(name) {
				t.Errorf("%s came after %d.%d", name, minMajor, minMinor)
			}
		}
	}
	var late []string
	for name := range preferences { // these are sent only to a server that lists them
		if isNew(name) {
			late = append(late, name)
		}
	}
	if len(late) == 0 {
		t.Error("the query finds none of the settings that are known to be new")
	}
}

func TestAPreferenceThatTheServerLacksIsNotSent(t *testing.T) {
	preferences["of_a_later_release"] = 1
	defer delete(preferences, "of_a_later_release")
	db := &DB{Conn: enginetest.Open(t, enginetest.Start(t).Admin())}
	var compiles bool
	if err := db.rows(t.Context(), sql("SELECT getSetting('compile_expressions')"), []any{&compiles}, func() error { return nil }); err != nil || compiles {
		t.Errorf("got %v, %v", compiles, err)
	}
}

// One server stands for two replicas: the second's tables are in another database, under the same paths in Keeper.
func TestASecondReplicaJoins(t *testing.T) {
	ctx := t.Context()
	server := enginetest.Replica(t)
	db := &DB{Conn: enginetest.Open(t, server.Admin())}
	statements, err := Layout{Replicated: true}.Statements(Database)
	if err != nil {
		t.Fatal(err)
	}
	made := 0
	for _, replica := range []string{"one", "two"} {
		if err := db.Exec(ctx, "CREATE DATABASE "+replica); err != nil {
			t.Fatal(err)
		}
		for _, text := range statements {
			if strings.Contains(text, "ADD CONSTRAINT") && !slices.ContainsFunc(statements, func(s string) bool {
				return strings.HasPrefix(s, "CREATE TABLE IF NOT EXISTS "+strings.Fields(text)[2]) && strings.Contains(s, "CONSTRAINT own_host")
			}) {
				t.Errorf("a later replica would be made without what this adds: %s", text)
			}
			if rest, ok := strings.CutPrefix(text, "CREATE TABLE IF NOT EXISTS "); ok && strings.Contains(rest, "{replica}") {
				if err := db.Exec(ctx, "CREATE TABLE "+replica+"."+strings.NewReplacer("{replica}", replica, "{database}", Database).Replace(rest)); err != nil {
					t.Errorf("replica %s: %v", replica, err)
				}
				made++
			}
		}
	}
	if made != 6 {
		t.Errorf("made %d replicated tables", made)
	}
	// With no port for the other replicas, it stays read-only, so what it lacks is no evidence.
	options := server.Admin()
	options.Auth.Database = "two"
	if err := (&DB{Conn: enginetest.Open(t, options)}).Lagging(ctx); !errors.Is(err, ErrReplicaLags) {
		t.Errorf("got %v", err)
	}
}
