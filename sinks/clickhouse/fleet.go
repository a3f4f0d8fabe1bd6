package clickhouse

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// HostAccountPrefix and a host's name make the name of that host's account.
const HostAccountPrefix = "tooltrail_host_"

// ShardTable holds the rows where events is a Distributed table.
const ShardTable = "events_shard"

// ownRows is true of the rows of the host whose account is in use.
var ownRows = fmt.Sprintf("host = substring(currentUser(), %d)", len(HostAccountPrefix)+1)

// Host returns the host whose account the target uses, or "" for any other account.
func (t Target) Host() string {
	if host, ok := strings.CutPrefix(t.options.Auth.Username, HostAccountPrefix); ok {
		return host
	}
	return ""
}

// A Layout says how a fleet's tables lie on its servers.
type Layout struct {
	Shards     string // the cluster over whose shards the logs are spread
	Replicated bool   // each table is a ReplicatedMergeTree
	OnCluster  string // the cluster that runs each statement, through Keeper
	Roles      bool   // also make the roles and row policies
}

// A Role is a kind of account.
type Role struct {
	Name   string
	Grants []string // each as in "SELECT ON db.table"
	Rows   string   // a row policy on Table, or "" for none
	Table  string
}

// FleetRoles returns the roles of hosts, auditors and those who erase.
func (l Layout) FleetRoles(database string) []Role {
	events, rows := database+".events", database+"."+l.rowTable()
	read := "SELECT ON " + database + ".*"
	write := slices.Compact([]string{"INSERT ON " + events, "INSERT ON " + rows})
	return []Role{
		{Name: "tooltrail_host", Grants: append(write, read), Rows: ownRows, Table: rows},
		{Name: "tooltrail_auditor", Grants: []string{read}},
		{Name: "tooltrail_eraser", Grants: []string{read, "ALTER UPDATE ON " + rows, "ALTER DELETE ON " + rows}},
	}
}

func (l Layout) rowTable() string {
	if l.Shards != "" {
		return ShardTable
	}
	return "events"
}

var (
	plainName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	// The start of a statement of the schema, up to the name of what it makes or changes.
	statementHead = regexp.MustCompile(`(?m)^((?:CREATE|ALTER|DROP)(?: [A-Z]+)+) (\w+)`)
)

func (l Layout) onCluster() string {
	if l.OnCluster == "" {
		return ""
	}
	return " ON CLUSTER " + literal(l.OnCluster)
}

func literal(text string) string {
	return "'" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(text) + "'"
}

// Statements returns the SQL that takes a database from schema version have to the
// present one. The first makes the database, and the others run in it. Each is safe to run again.
func (l Layout) Statements(database string, have int) ([]string, error) {
	if !plainName.MatchString(database) {
		return nil, fmt.Errorf("the database's name may hold only letters, digits and _, unlike %q", database)
	}
	all := []string{"CREATE DATABASE IF NOT EXISTS " + database + l.onCluster()}
	for version := have + 1; version <= SchemaVersion; version++ {
		statements, err := migration(version)
		if err != nil {
			return nil, err
		}
		for _, statement := range statements {
			all = append(all, l.adapt(database, strings.TrimSpace(statement))...)
		}
	}
	// A row policy does not govern INSERT, so this keeps a host from writing under another's name.
	all = append(all, fmt.Sprintf("ALTER TABLE %s%s ADD CONSTRAINT IF NOT EXISTS own_host CHECK NOT startsWith(currentUser(), '%s') OR %s",
		l.rowTable(), l.onCluster(), HostAccountPrefix, ownRows))
	if l.Roles {
		all = append(all, l.roleStatements(database)...)
	}
	return all, nil
}

// adapt turns a statement for one server into those for the layout.
func (l Layout) adapt(database, statement string) []string {
	at := statementHead.FindStringSubmatchIndex(statement)
	if at == nil {
		return []string{statement}
	}
	verb, name, rest := statement[at[2]:at[3]], statement[at[4]:at[5]], statement[at[5]:]
	on := func(name, rest string) string { return statement[:at[3]] + " " + name + l.onCluster() + rest }
	if l.Replicated {
		rest = strings.NewReplacer(
			"ENGINE = MergeTree", "ENGINE = ReplicatedMergeTree('/clickhouse/tables/{shard}/{database}/{table}', '{replica}')",
			"non_replicated_deduplication_window", "replicated_deduplication_window").Replace(rest)
	}
	// The last thousand batches of one host are only a second of a fleet's.
	rest = strings.Replace(rest, "deduplication_window = 1000,", "deduplication_window = 100000,", 1)
	switch {
	case name != "events" || l.Shards == "":
		return []string{on(name, rest)}
	case strings.HasPrefix(verb, "CREATE"):
		// Sharding by log puts each batch in one shard, where it is stored whole and once.
		return []string{on(ShardTable, rest), on(name, fmt.Sprintf(" AS %s\nENGINE = Distributed(%s, %s, %[1]s, cityHash64(log))", ShardTable, literal(l.Shards), database))}
	default:
		return []string{on(ShardTable, rest), on(name, rest)}
	}
}

func (l Layout) roleStatements(database string) (all []string) {
	for _, role := range l.FleetRoles(database) {
		all = append(all, "CREATE ROLE IF NOT EXISTS "+role.Name+l.onCluster())
		if role.Rows != "" { // before the grants, so that there is no moment without it
			policy := "CREATE ROW POLICY OR REPLACE %s" + strings.ReplaceAll(l.onCluster(), "%", "%%") + " ON %s FOR SELECT USING %s TO %s"
			all = append(all,
				fmt.Sprintf(policy, role.Name+"_rows", role.Table, role.Rows, role.Name),
				fmt.Sprintf(policy, role.Name+"_others", role.Table, "1", "ALL EXCEPT "+role.Name))
		}
		for _, grant := range role.Grants {
			all = append(all, "GRANT"+l.onCluster()+" "+grant+" TO "+role.Name)
		}
	}
	return all
}

// DatabaseName returns the database that the target uses.
func (t Target) DatabaseName() string { return t.options.Auth.Database }

// Lay makes or upgrades a layout, on each of the target's addresses in turn, or
// through the first that answers if a cluster runs the statements.
func (t Target) Lay(ctx context.Context, l Layout) error {
	if l.OnCluster != "" {
		return t.layOne(ctx, l)
	}
	for _, addr := range t.options.Addr {
		one := t
		one.options.Addr = []string{addr}
		if err := one.layOne(ctx, l); err != nil {
			return fmt.Errorf("%s: %w", addr, err)
		}
	}
	return nil
}

func (t Target) layOne(ctx context.Context, l Layout) error {
	statements, err := l.Statements(t.DatabaseName(), SchemaVersion)
	if err != nil {
		return err
	}
	server := t
	server.options.Auth.Database = ""
	outer, err := server.Open()
	if err != nil {
		return err
	}
	defer outer.Close()
	if err := checkVersion(ctx, outer); err != nil {
		return err
	}
	if err := outer.Exec(ctx, statements[0]); err != nil {
		return fmt.Errorf("making the database (this needs an admin's account): %w", err)
	}
	conn, err := t.Open()
	if err != nil {
		return err
	}
	defer conn.Close()
	var engines []string
	err = conn.QueryRow(ctx, "SELECT groupArray(engine) FROM system.tables WHERE database = currentDatabase() AND name IN ('events', ?)", ShardTable).Scan(&engines)
	if err != nil {
		return err
	}
	have, err := storedVersion(ctx, conn)
	replicated := slices.Contains(engines, "ReplicatedMergeTree") || slices.Contains(engines, "SharedMergeTree")
	switch {
	case err != nil:
		return err
	case have > SchemaVersion:
		return ErrNewerSchema
	case have > 0 && (slices.Contains(engines, "Distributed") != (l.Shards != "") || l.Replicated && !replicated):
		return fmt.Errorf("the tables exist with another layout (%s): pass the flags that made them, or name a new database", strings.Join(engines, " and "))
	}
	if statements, err = l.Statements(t.DatabaseName(), have); err != nil {
		return err
	}
	for _, statement := range statements[1:] {
		if err := conn.Exec(ctx, statement); err != nil {
			line, _, _ := strings.Cut(statement, "\n")
			return fmt.Errorf("%.70s: %w", line, err)
		}
	}
	return nil
}
