// Package clickhouse keeps the ledger's records in ClickHouse, exactly once.
// The embedded engine and an outside server are reached by the same code.
package clickhouse

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/tooltrail/tooltrail/internal/config"
)

// Database holds the tables, unless a DSN names another.
const Database = "tooltrail"

// The oldest server that has the indexes the schema uses.
const minMajor, minMinor = 26, 2

// A Target is a server and an account on it.
type Target struct{ options clickhouse.Options }

// Outside returns the target that the settings name. Its errors never hold the password.
func Outside(c config.ClickHouse) (Target, error) {
	o, err := clickhouse.ParseDSN(c.DSN)
	if err != nil {
		return Target{}, errors.New("the DSN is not valid; its form is clickhouse://USER@HOST:PORT[,HOST:PORT]/DATABASE?secure=true")
	}
	password, err := c.Password()
	if err != nil {
		return Target{}, err
	}
	if password != "" {
		o.Auth.Password = password
	}
	if c.CAFile != "" {
		pem, err := os.ReadFile(c.CAFile)
		if err != nil {
			return Target{}, fmt.Errorf("clickhouse.ca_file: %w", err)
		}
		o.TLS = &tls.Config{RootCAs: x509.NewCertPool()}
		if !o.TLS.RootCAs.AppendCertsFromPEM(pem) {
			return Target{}, fmt.Errorf("clickhouse.ca_file: %s holds no PEM certificate", c.CAFile)
		}
	}
	if o.Auth.Database == "" {
		o.Auth.Database = Database
	}
	if o.Compression == nil {
		o.Compression = &clickhouse.Compression{Method: clickhouse.CompressionLZ4}
	}
	return Target{*o}, nil
}

// Embedded returns the target for an account of the embedded engine.
func Embedded(addr, user, password string) Target {
	return Target{clickhouse.Options{
		Addr: []string{addr},
		Auth: clickhouse.Auth{Database: Database, Username: user, Password: password},
	}}
}

// Open returns a pool whose queries need no database prefix. It connects on first use.
func (t Target) Open() (driver.Conn, error) {
	o := t.options
	if o.DialTimeout == 0 {
		o.DialTimeout = 10 * time.Second
	}
	if o.MaxOpenConns == 0 {
		o.MaxOpenConns, o.MaxIdleConns = 32, 2
	}
	return clickhouse.Open(&o)
}

// ErrTooOld means that the server lacks features that the schema needs.
var ErrTooOld = fmt.Errorf("tooltrail needs ClickHouse %d.%d or later", minMajor, minMinor)

func checkVersion(ctx context.Context, conn driver.Conn) error {
	var version string
	if err := conn.QueryRow(ctx, "SELECT version()").Scan(&version); errors.Is(err, clickhouse.ErrUnsupportedServerRevision) {
		return fmt.Errorf("%w, and the server is far older", ErrTooOld)
	} else if err != nil {
		return err
	}
	var major, minor int
	if _, err := fmt.Sscanf(version, "%d.%d", &major, &minor); err != nil || major < minMajor || major == minMajor && minor < minMinor {
		return fmt.Errorf("%w, and the server is %s", ErrTooOld, version)
	}
	return nil
}
