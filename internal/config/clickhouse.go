package config

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// ClickHouse says where records are stored: on a server if DSN is set,
// otherwise in the embedded engine.
type ClickHouse struct {
	DSN          string `mapstructure:"dsn"`
	PasswordFile string `mapstructure:"password_file"`
	CAFile       string `mapstructure:"ca_file"` // trusted for TLS instead of the system's roots
	Memory       Bytes  `mapstructure:"memory"`  // the embedded engine's
}

func defaultClickHouse() ClickHouse { return ClickHouse{Memory: 600 << 20} }

// The parser's own error would quote the password.
const notDSN = "not a URL such as clickhouse://USER@HOST:9440/tooltrail?secure=true; percent-encode a password, or put it in a password file"

func isDSN(text string) bool {
	u, err := url.Parse(text)
	return err == nil && u.Host != "" && slices.Contains([]string{"clickhouse", "tcp", "http", "https"}, u.Scheme)
}

func (c ClickHouse) check() error {
	if c.DSN != "" && !isDSN(c.DSN) {
		return errors.New("clickhouse.dsn: " + notDSN)
	}
	return atLeast("clickhouse.memory", c.Memory, 256<<20)
}

// Password returns the password from password_file, else from the systemd
// credential clickhouse-password, else "", which leaves the DSN's own.
func (c ClickHouse) Password() (string, error) {
	file, credentials := c.PasswordFile, os.Getenv("CREDENTIALS_DIRECTORY")
	if file == "" && credentials != "" {
		file = filepath.Join(credentials, "clickhouse-password")
	}
	if file == "" {
		return "", nil
	}
	b, err := os.ReadFile(file)
	if err != nil && (c.PasswordFile != "" || !errors.Is(err, fs.ErrNotExist)) {
		return "", fmt.Errorf("clickhouse.password_file: %w", err)
	}
	return strings.Trim(string(b), "\r\n\ufeff"), nil
}
