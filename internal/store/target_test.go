package store

import (
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tooltrail/tooltrail/internal/config"
)

func TestABadDSNNamesItsFlawAndNotItsPassword(t *testing.T) {
	for dsn, want := range map[string]string{
		"ch1:9000":                              "clickhouse://",
		"postgres://u:hunter2@ch1":              "does not start",
		"clickhouse://u:hunter2@/db":            "no host",
		"clickhouse://u:hunter2@ch1:nine":       "port",
		"clickhouse://u:hunter2@ch1?secure=yep": `"secure"`,
		"clickhouse://u:hunter2%@ch1:9000":      "percent-encoded",
		"clickhouse://u:hunter2/x@ch1:9000":     "percent-encoded",
	} {
		if _, err := Outside(config.ClickHouse{DSN: dsn}); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", dsn, err)
		}
	}
}

func TestACAFileKeepsTheServersName(t *testing.T) {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	file := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	target, err := Outside(config.ClickHouse{DSN: "clickhouse://u@127.0.0.1?secure=true&tls_server_name=ch.example", CAFile: file})
	if o := target.options; err != nil || o.TLS.ServerName != "ch.example" || o.TLS.RootCAs == nil || o.Addr[0] != "127.0.0.1:9440" {
		t.Errorf("got %+v, %v", o, err)
	}
}
