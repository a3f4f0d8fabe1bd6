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
