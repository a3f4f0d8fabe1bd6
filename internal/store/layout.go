package store

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// HostAccountPrefix and a host's name make the name of that host's account.
const HostAccountPrefix = "tooltrail_host_"

// tables hold the rows: the records, and what is derived from them.
var tables = []string{"events", "call_rows", "session_rows"}

// shardOf names the table that holds the rows where another is Distributed.
func shardOf(table string) string { return table + "_shard" }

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
	Rows   string   // a row policy on Tables, or "" for none
	Tables []string
}

// FleetRoles returns the roles of hosts, auditors and those who erase.
func (l Layout) FleetRoles(database string) []Role {
	read := []string{"SELECT ON " + database + ".*"}
	if l.Replicated {
		read = append(read, "SELECT ON system.replicas") // to tell a replica that lags from records that are gone
	}
	host := Role{Name: "tooltrail_host", Grants: slices.Clone(read), Rows: ownRows}
	eraser := Role{Name: "tooltrail_eraser", Grants: slices.Clone(read)}
	for _, table := range tables {
		rows := database + "." + l.rowTable(table)
		insert := slices.Compact([]string{"INSERT ON " + database + "." + table, "INSERT ON " + rows})
		host.Grants, host.Tables = append(host.Grants, insert...), append(host.Tables, rows)
		eraser.Grants = append(eraser.Grants, "ALTER DELETE ON "+rows)
		if table == "events" {
			insert = []string{"ALTER UPDATE ON " + rows}
		}
		eraser.Grants = append(eraser.Grants, insert...)
	}
	return []Role{host, {Name: "tooltrail_auditor", Grants: read}, eraser}
}

func (l Layout) rowTable(table string) string {
	if l.Shards != "" {
		return shardOf(table)
	}
	return table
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

// Statements returns the SQL that makes a layout, or upgrades that of 0.1.0. The first
// statement makes the database, and the others run in it. They are safe to run again,
// but the derived tables are then made anew.
func (l Layout) Statements(database string) ([]string, error) {
	return l.statements(database, installed{engines: []string{"any"}})
}

func (l Layout) statements(database string, have installed) ([]string, error) {
	if !plainName.MatchString(database) {
		return nil, fmt.Errorf("the database's name may hold only letters, digits and _, unlike %q", database)
	}
	all := []string{"CREATE DATABASE IF NOT EXISTS " + database + l.onCluster()}
	if l.Roles { // before the tables, so that there is no moment without the policies
		all = append(all, l.roleStatements(database)...)
	}
	for _, statement := range have.upgrade() {
		all = append(all, l.adapt(database, statement)...)
	}
	for _, table := range tables {
		if len(have.engines) > 0 { // a collector may have made it
			all = append(all, fmt.Sprintf("ALTER TABLE %s%s ADD CONSTRAINT IF NOT EXISTS %s", l.rowTable(table), l.onCluster(), ownHost))
		}
	}
	return all, nil
}

// A row policy does not govern INSERT, so this keeps a host from writing under another's name.
// It stands in each CREATE, since replicas must be made alike.
var ownHost = fmt.Sprintf("own_host CHECK NOT startsWith(currentUser(), '%s') OR %s", HostAccountPrefix, ownRows)

// adapt turns a statement for one server into those for the layout.
func (l Layout) adapt(database, statement string) []string {
	at := statementHead.FindStringSubmatchIndex(statement)
	verb, name, rest := statement[at[2]:at[3]], statement[at[4]:at[5]], statement[at[5]:]
	on := func(name, rest string) string { return verb + " " + name + l.onCluster() + rest }
	if l.Replicated {
		const path = "'/clickhouse/tables/{shard}/{database}/{table}', '{replica}'"
		rest = strings.NewReplacer(
			"ENGINE = MergeTree", "ENGINE = ReplicatedMergeTree("+path+")", "ENGINE = ReplacingMergeTree(", "ENGINE = ReplicatedReplacingMergeTree("+path+", ",
			"non_replicated_deduplication_window", "replicated_deduplication_window").Replace(rest)
	}
	// The last thousand batches of one host are only a second of a fleet's.
	rest = strings.Replace(rest, "deduplication_window = 1000,", "deduplication_window = 100000,", 1)
	rest = strings.Replace(rest, "\n)\nENGINE", ",\n    CONSTRAINT "+ownHost+"\n)\nENGINE", 1)
	switch {
	case l.Shards == "" || !slices.Contains(tables, name):
		return []string{on(name, rest)}
	case strings.HasPrefix(verb, "CREATE"):
		// Sharding by log puts each batch in one shard, where it is stored whole and once, beside what is derived from it.
		return []string{on(shardOf(name), rest), on(name, fmt.Sprintf(" AS %s\nENGINE = Distributed(%s, %s, %[1]s, cityHash64(log))", shardOf(name), literal(l.Shards), database))}
	case strings.Contains(rest, "DROP INDEX"):
		return []string{on(shardOf(name), rest)}
	}
	return []string{on(shardOf(name), rest), on(name, rest)}
}

func (l Layout) roleStatements(database string) (all []string) {
	for _, role := range l.FleetRoles(database) {
		all = append(all, "CREATE ROLE IF NOT EXISTS "+role.Name+l.onCluster())
		for _, table := range role.Tables { // before the grants, so that there is no moment without it
			policy := "CREATE ROW POLICY OR REPLACE %s" + strings.ReplaceAll(l.onCluster(), "%", "%%") + " ON %s FOR SELECT USING %s TO %s"
			all = append(all,
				fmt.Sprintf(policy, role.Name+"_rows", table, role.Rows, role.Name),
				fmt.Sprintf(policy, role.Name+"_others", table, "1", "ALL EXCEPT "+role.Name))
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
	statements, err := l.statements(t.DatabaseName(), installed{})
	if err != nil {
		return err
	}
	if err := t.onServer(ctx, sql(statements[0])); errors.Is(err, ErrTooOld) {
		return err
	} else if err != nil {
		return fmt.Errorf("making the database (this needs an admin's account): %w", err)
	}
	db, err := t.Open()
	if err != nil {
		return err
	}
	defer db.Close()
	have, err := db.installed(ctx)
	replicated := slices.Contains(have.engines, "ReplicatedMergeTree") || slices.Contains(have.engines, "SharedMergeTree")
	switch {
	case err != nil:
		return err
	case errors.Is(have.mismatch(), ErrNewerSchema):
		return ErrNewerSchema
	case have.schema > 0 && (slices.Contains(have.engines, "Distributed") != (l.Shards != "") || l.Replicated && !replicated):
		return fmt.Errorf("the tables exist with another layout (%s): pass the flags that made them, or name a new database", strings.Join(have.engines, " and "))
	}
	// New tables must be replicated, and closed to other hosts, if the old ones are.
	l.Replicated = l.Replicated || slices.Contains(have.engines, "ReplicatedMergeTree")
	var policies uint64
	if db.row(ctx, sql("SELECT count() FROM system.row_policies WHERE database = currentDatabase() AND short_name = 'tooltrail_host_rows'"), &policies) == nil {
		l.Roles = l.Roles || policies > 0
	}
	if statements, err = l.statements(t.DatabaseName(), have); err != nil {
		return err
	}
	return db.run(ctx, statements[1:])
}

// Lagging returns an error if the replica that answers may lack what another has taken.
// What it shows is then no evidence that anything is missing.
func (db *DB) Lagging(ctx context.Context) error {
	var behind uint64
	err := db.row(ctx, sql(`SELECT count() FROM system.replicas WHERE database = currentDatabase()
		AND (is_readonly OR is_session_expired OR inserts_in_queue > 0 OR log_max_index > 0 AND log_pointer <= log_max_index)`), &behind)
	const accessDenied, unknownTable = 497, 60
	if err == nil && behind > 0 {
		return ErrReplicaLags
	} else if code := Code(err); code == accessDenied || code == unknownTable {
		return nil // the roles of a replicated layout may look
	}
	return err
}

// ErrReplicaLags means that the replica that answered is behind the others.
var ErrReplicaLags = errors.New("the replica that answers has not caught up with the others")
