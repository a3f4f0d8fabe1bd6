package clickhouse_test

import (
	"os"
	"testing"

	"github.com/tooltrail/tooltrail/internal/store/engine"
)

func TestMain(m *testing.M) {
	engine.RunChild()
	os.Exit(m.Run())
}
