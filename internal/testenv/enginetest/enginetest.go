// Package enginetest runs the real embedded ClickHouse for tests. A test binary that
// uses it must call engine.RunChild first in its TestMain.
package enginetest

import (
	"crypto/rand"
	"fmt"
	"html"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"golang.org/x/sys/unix"

	"github.com/tooltrail/tooltrail/internal/store/engine"
)

// The library is looked for before any test can swap HOME.
var library, errLibrary = engine.Find()

// Library returns the engine's path, and fails the test if there is none.
func Library(t testing.TB) string {
	t.Helper()
	if errLibrary != nil {
		t.Fatalf("%v ('make engine' does it)", errLibrary)
	}
	return library
}

// A Server is an engine on a temporary folder, killed when the test ends. It keeps
// its address, passwords and data through restarts.
type Server struct {
	engine.Endpoint
	Dir string

	t        testing.TB
	listener engine.Listener
	process  *engine.Process
}

// Start runs an engine set up as the collector's own is.
func Start(t testing.TB) *Server {
	t.Helper()
	s := reserve(t)
	s.Restart()
	return s
}

// Outside runs an engine that stands for a ClickHouse server.
func Outside(t testing.TB) *Server {
	t.Helper()
	return Cluster(t, 1)[0]
}

// Replica runs an outside server with a Keeper in its memory. Replicated tables can be made on it, but not written.
func Replica(t testing.TB) *Server {
	t.Helper()
	s := reserve(t)
	s.listener.ExtraConfig = "<zookeeper><implementation>testkeeper</implementation></zookeeper><macros><shard>1</shard><replica>one</replica></macros>"
	s.Restart()
	return s
}

// ClusterName is the cluster that the servers of Cluster form.
const ClusterName = "fleet"

// Cluster runs outside servers that know each other as the shards of ClusterName.
func Cluster(t testing.TB, shards int) []*Server {
	t.Helper()
	servers := make([]*Server, shards)
	cluster := "<secret>" + rand.Text() + "</secret>"
	for i := range servers {
		servers[i] = reserve(t)
		cluster += fmt.Sprintf("<shard><replica><host>127.0.0.1</host><port>%d</port></replica></shard>", servers[i].listener.Port)
	}
	for _, s := range servers {
		s.listener.ExtraConfig = fmt.Sprintf("<remote_servers><%s>%s</%[1]s></remote_servers>", ClusterName, cluster)
		s.Restart()
	}
	return servers
}

func reserve(t testing.TB) *Server {
	t.Helper()
	port, reservation, err := engine.ReservePort()
	if err != nil {
		t.Fatal(err)
	}
	s := &Server{
		Dir:      filepath.Join(t.TempDir(), "engine"),
		t:        t,
		listener: engine.Listener{Port: port, AdminPassword: rand.Text(), ReaderPassword: rand.Text()},
	}
	t.Cleanup(func() {
		s.Kill()
		reservation.Close()
	})
	return s
}

// Restart kills the server if it runs, starts it, and returns when it answers.
func (s *Server) Restart() {
	s.t.Helper()
	s.Kill()
	process, err := engine.Start(s.t.Context(), engine.Options{Library: Library(s.t), Dir: s.Dir}, s.listener)
	if err != nil {
		s.t.Fatal(err)
	}
	if s.process = process; s.Addr == "" {
		s.Endpoint = process.Endpoint
	}
}

// An Account is a user of an outside server.
type Account struct {
	Name, Password string
	Grants         []string          // as in "GRANT SELECT ON db.table"
	ReadOnly       bool              // it has readonly=1, so it may change no setting
	Filters        map[string]string // row policies, by "db.table"
}

// SetAccounts restarts the server with these accounts beside its own. The engine
// has nowhere to keep what CREATE USER or CREATE ROW POLICY would make.
func (s *Server) SetAccounts(accounts ...Account) {
	s.t.Helper()
	var users strings.Builder
	for _, a := range accounts {
		profile := "default"
		if a.ReadOnly {
			profile = "readonly"
		}
		fmt.Fprintf(&users, "<%s><password>%s</password><profile>%s</profile><grants>", a.Name, html.EscapeString(a.Password), profile)
		for _, grant := range a.Grants {
			fmt.Fprintf(&users, "<query>%s</query>", html.EscapeString(grant))
		}
		users.WriteString("</grants><databases>")
		for name, filter := range a.Filters {
			database, table, _ := strings.Cut(name, ".")
			fmt.Fprintf(&users, "<%s><%s><filter>%s</filter></%[2]s></%[1]s>", database, table, html.EscapeString(filter))
		}
		fmt.Fprintf(&users, "</databases></%s>", a.Name)
	}
	s.listener.ExtraUsers = users.String()
	s.listener.ExtraProfiles = "<readonly><readonly>1</readonly></readonly>"
	s.Restart()
}

// Stop ends the server cleanly.
func (s *Server) Stop() {
	if s.process != nil {
		s.process.Stop()
		s.process = nil
	}
}

// Kill ends the server as kill -9 does.
func (s *Server) Kill() {
	if s.process != nil {
		s.process.Kill()
		s.process = nil
	}
}

// DSN returns the admin's DSN, which names no database.
func (s *Server) DSN() string { return s.DSNFor(s.AdminUser, s.AdminPassword) }

// DSNFor returns the DSN of another account.
func (s *Server) DSNFor(user, password string) string {
	return (&url.URL{Scheme: "clickhouse", User: url.UserPassword(user, password), Host: s.Addr}).String()
}

// Open returns a pool that is closed when the test ends: Open(t, s.Admin()).
func Open(t testing.TB, options *clickhouse.Options) clickhouse.Conn {
	t.Helper()
	conn, err := clickhouse.Open(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}

// CPU returns the processor time that the server has used since it last started.
func (s *Server) CPU() time.Duration {
	s.t.Helper()
	var used unix.Timespec
	if err := unix.ClockGettime(int32(^s.process.PID()<<3|2), &used); err != nil { // as clock_getcpuclockid makes it
		s.t.Fatal(err)
	}
	return time.Duration(used.Nano())
}
