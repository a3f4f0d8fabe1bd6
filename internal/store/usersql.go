package store

import (
	"context"
	"fmt"
	"maps"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tooltrail/tooltrail/internal/call"
	"github.com/tooltrail/tooltrail/internal/refusal"
)

// ownSQL runs an auditor's query.
func (p *plan) ownSQL(ctx context.Context, out *answer) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ctx, err := p.confine(ctx, out.Text)
	if err != nil {
		return err
	}
	defer p.Auditors.timed()()
	rows, err := p.Auditors.Query(ctx, out.Text)
	if err != nil {
		return err
	}
	defer rows.Close()
	defer cancel() // first, or Close would read the rest
	columns, types := rows.Columns(), rows.ColumnTypes()
	if err := out.row(columns); err != nil {
		return err
	}
	places, values := make([]any, len(types)), make([]any, len(types))
	take := out.rows(func() any { return values })
	for rows.Next() {
		for i, t := range types {
			switch {
			case isPlain(places[i]): // the driver overwrites all of it
			case t.ScanType() != nil:
				places[i] = reflect.New(t.ScanType()).Interface()
			default:
				places[i] = new(any)
			}
		}
		if err := rows.Scan(places...); err != nil {
			return err
		}
		for i, place := range places {
			if text, ok := place.(*string); ok && columns[i] == "input" && strings.HasPrefix(*text, "{") && jsontext.Value(*text).IsValid(call.Lenient) {
				values[i] = jsontext.Value(*text)
			} else if values[i] = place; !isPlain(place) {
				values[i] = plain(reflect.ValueOf(place))
			}
		}
		if err := take(); err != nil {
			return err
		}
	}
	return rows.Err()
}

// isPlain reports whether a place holds one of the common types, which JSON takes as they are.
func isPlain(place any) bool {
	switch place.(type) {
	case *string, *bool, *int32, *uint32, *int64, *uint64, *time.Time, *[]string, *[]uint64:
		return true
	}
	return false
}

// plain returns a value of any ClickHouse type as one that JSON can hold.
func plain(v reflect.Value) any {
	if !v.IsValid() || (v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface) && v.IsNil() {
		return nil
	}
	switch value := v.Interface().(type) {
	case *time.Time, time.Time, json.Marshaler:
		return value
	case fmt.Stringer:
		return value.String()
	}
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		return plain(v.Elem())
	case reflect.Slice:
		list := make([]any, v.Len())
		for i := range list {
			list[i] = plain(v.Index(i))
		}
		return list
	case reflect.Map:
		members := make(map[string]any, v.Len())
		for key, value := range v.Seq2() {
			members[fmt.Sprint(key.Interface())] = plain(value)
		}
		return members
	case reflect.Float32, reflect.Float64:
		if math.IsNaN(v.Float()) || math.IsInf(v.Float(), 0) {
			return nil
		}
	}
	return v.Interface()
}

// confine refuses a statement that is no query: even a SET would stay on the pooled
// connection, and bend the next auditor's answers.
//
// On a server that other hosts share, the query runs with the account that also
// inserts, so it is made read-only and kept to this host's events. Its own settings,
// table functions and other databases could get round that, so it may use none.
func (p *plan) confine(ctx context.Context, query string) (context.Context, error) {
	var functions []string
	if p.Host != "" {
		err := p.DB.row(ctx, sql(`SELECT groupArray(lower(name)) FROM system.table_functions
			WHERE name NOT IN ('numbers', 'zeros', 'values', 'generate_series', 'generateSeries', 'format')`), &functions)
		if err != nil {
			return nil, err
		}
		var filters []string
		for _, table := range slices.Concat(tables, each(tables, shardOf)) {
			filters = append(filters, literal(table)+": "+literal("host = "+literal(p.Host)))
		}
		settings := maps.Clone(confinedSettings)
		settings["additional_table_filters"] = "{" + strings.Join(filters, ", ") + "}"
		ctx = clickhouse.Context(ctx, clickhouse.WithSettings(settings))
	}
	tree, err := p.Auditors.Query(ctx, "EXPLAIN AST "+query)
	if err != nil {
		return nil, err
	}
	defer tree.Close()
	for root, line := true, ""; tree.Next(); root = false {
		if err := tree.Scan(&line); err != nil {
			return nil, err
		}
		node := append(strings.Fields(line), "", "")
		switch kind, name := node[0], node[1]; {
		case root && !regexp.MustCompile(`^(Select|Describe|Explain|Show)`).MatchString(kind):
			return nil, refusal.Forbidden.Errorf("SQL here can only read: use SELECT, DESCRIBE, SHOW or EXPLAIN")
		case p.Host == "":
		case kind == "Set", kind == "TableIdentifier" && strings.Contains(name, "."), kind == "Function" && slices.Contains(functions, strings.ToLower(name)):
			return nil, refusal.Forbidden.Errorf("on a shared server this collector runs no SQL with settings, table functions or a database's name; use --dsn with your own account")
		}
	}
	return ctx, tree.Err()
}
