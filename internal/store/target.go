package store

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/tooltrail/tooltrail/internal/config"
)

// Database holds the tables, unless a DSN names another.
const Database = "tooltrail"

// The oldest server that has the indexes the schema uses.
const minMajor, minMinor = 26, 2

// A Target is a server and an account on it.
type Target struct {
	options clickhouse.Options
	watcher Watcher
}

// Outside returns the target that the settings name. Its errors never hold the password.
func Outside(c config.ClickHouse) (Target, error) {
	o, err := parseDSN(c.DSN)
	if err != nil {
		return Target{}, err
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
		o.TLS = cmp.Or(o.TLS, &tls.Config{}) // the DSN may name the server
		o.TLS.RootCAs = x509.NewCertPool()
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
	return Target{options: *o}, nil
}

// parseDSN says what is wrong with a DSN, in words that cannot hold its password.
func parseDSN(dsn string) (*clickhouse.Options, error) {
	flaw := func(what string) error {
		return fmt.Errorf("the DSN is not valid: %s; its form is clickhouse://USER@HOST:PORT[,HOST:PORT]/DATABASE?secure=true", what)
	}
	scheme, rest, _ := strings.Cut(dsn, "://")
	if !slices.Contains([]string{"clickhouse", "tcp", "http", "https"}, strings.ToLower(scheme)) {
		return nil, flaw("it does not start with clickhouse://")
	}
	// What follows the last @ of the address holds no password, unless an option gives one.
	address, query, _ := strings.Cut(rest[strings.LastIndexByte(rest, '@')+1:], "?")
	hosts, _, _ := strings.Cut(address, "/")
	o, err := clickhouse.ParseDSN(dsn)
	if err == nil && !strings.Contains(o.Auth.Database, "@") && (!strings.Contains(rest, "@") || o.Auth.Username != "" || strings.Contains(rest, "?")) {
		for i, address := range o.Addr {
			if _, _, err := net.SplitHostPort(address); err != nil && o.Protocol == clickhouse.Native && o.TLS == nil {
				o.Addr[i] += ":9000"
			} else if err != nil && o.Protocol == clickhouse.Native {
				o.Addr[i] += ":9440"
			}
		}
		return o, nil
	}
	if _, err := clickhouse.ParseDSN(scheme + "://" + address); hosts == "" {
		return nil, flaw("it names no host")
	} else if err != nil {
		return nil, flaw("a host, its port or the database is misspelled")
	}
	for option := range strings.SplitSeq(query, "&") {
		if _, err := clickhouse.ParseDSN(scheme + "://" + address + "?" + option); err != nil && query != "" {
			name, _, _ := strings.Cut(option, "=")
			return nil, flaw(fmt.Sprintf("its option %.32q has a value that it cannot take here", name))
		}
	}
	return nil, flaw("its user or password holds a character that must be percent-encoded, or use a password file")
}

// Embedded returns the target for an account of the embedded engine.
func Embedded(addr, user, password string) Target {
	return Target{options: clickhouse.Options{
		Addr: []string{addr},
		Auth: clickhouse.Auth{Database: Database, Username: user, Password: password},
	}}
}

// Open returns a pool whose queries need no database prefix. It connects on first use.
func (t Target) Open() (*DB, error) {
	o := t.options
	if o.DialTimeout == 0 {
		o.DialTimeout = 10 * time.Second
	}
	if o.ReadTimeout == 0 {
		o.ReadTimeout = time.Hour // the driver gives a whole answer this long, however fast it flows
	}
	if o.MaxOpenConns == 0 {
		o.MaxOpenConns, o.MaxIdleConns = 32, 2
	}
	conn, err := clickhouse.Open(&o)
	return &DB{Conn: conn, watcher: t.watcher, window: usualWindow}, err
}

// Pinned returns the target with one lasting connection, so that all its queries reach
// one replica, whatever stands before them. They must come one at a time.
func (t Target) Pinned() Target {
	t.options.MaxOpenConns, t.options.MaxIdleConns, t.options.ConnMaxLifetime = 1, 1, 24*time.Hour
	return t
}

// ErrTooOld means that the server lacks features that the schema needs.
var ErrTooOld = fmt.Errorf("tooltrail needs ClickHouse %d.%d or later", minMajor, minMinor)

func (db *DB) checkVersion(ctx context.Context) error {
	var version string
	if err := db.scan(ctx, nil, sql("SELECT version()"), []any{&version}, func() error { return nil }); errors.Is(err, clickhouse.ErrUnsupportedServerRevision) {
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

// As returns the target for another account, in a DSN. What that leaves out stays as it is.
func (t Target) As(dsn, password string) (Target, error) {
	other, err := parseDSN(dsn)
	if err != nil {
		return t, err
	}
	t.options.Addr, t.options.Auth.Username, t.options.Auth.Password = other.Addr, other.Auth.Username, cmp.Or(password, other.Auth.Password)
	if t.options.TLS == nil {
		t.options.TLS = other.TLS
	}
	return t, nil
}

// HostName returns the name to put on records. A host's account may write under its own
// name alone, so that name comes before the kernel's, which can change.
func HostName(settings config.Config) (string, error) {
	var account string
	if target, err := Outside(settings.ClickHouse); err == nil {
		account = target.Host()
	}
	switch {
	case settings.Host == "" && account == "":
		return os.Hostname()
	case settings.Host == "":
		return account, nil
	case account != "" && account != settings.Host:
		return "", fmt.Errorf("host is %q, but the account in clickhouse.dsn is that of %q; correct one, or leave host unset", settings.Host, account)
	}
	return settings.Host, nil
}
