package store

import (
	"fmt"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/ext"
	"github.com/ClickHouse/clickhouse-go/v2/lib/column"
	"github.com/google/uuid"

	"github.com/tooltrail/tooltrail/internal/record"
)

// A fragment is SQL with a ? for each of its values. A value that is itself a
// fragment takes the place of its ?. Any other reaches the server as a parameter
// or an external table, and never as text.
type fragment struct {
	text string
	args []any
}

func sql(text string, args ...any) fragment { return fragment{text, args} }

func (f fragment) empty() bool { return f.text == "" }

// and joins conditions. Throughout, an empty condition is no condition.
func and(conditions ...fragment) fragment { return enclosed(" AND ", conditions) }
func or(conditions ...fragment) fragment  { return enclosed(" OR ", conditions) }

func enclosed(operator string, conditions []fragment) fragment {
	if all := join(operator, conditions...); !all.empty() {
		return sql("(?)", all)
	}
	return fragment{}
}

func join(separator string, parts ...fragment) (all fragment) {
	for _, part := range parts {
		if !part.empty() {
			all.text, all.args = all.text+separator+"?", append(all.args, part)
		}
	}
	all.text = strings.TrimPrefix(all.text, separator)
	return all
}

// clause returns a keyword and its conditions, or nothing if there are none.
func clause(keyword string, conditions ...fragment) fragment {
	if all := and(conditions...); !all.empty() {
		return sql(keyword+" ?", all)
	}
	return fragment{}
}

func where(conditions ...fragment) fragment { return clause("WHERE", conditions...) }

func names(columns []string) fragment { return sql(strings.Join(columns, ", ")) }

// A set is a list that travels beside a query, since it may be too long for a parameter.
type set[T string | uint64] []T

func (s set[T]) table(name string) (*ext.Table, error) {
	t, err := ext.NewTable(name, ext.Column("value", column.Type(typeOf(new(T)))))
	if err == nil {
		_, err = t.Block().Columns[0].Append([]T(s))
	}
	return t, err
}

// A statement is what the driver is given.
type statement struct {
	text       strings.Builder
	parameters clickhouse.Parameters
	tables     []*ext.Table
}

func (s *statement) add(f fragment) error {
	for i, part := range strings.Split(f.text, "?") {
		if i > 0 {
			if err := s.bind(f.args[i-1]); err != nil {
				return err
			}
		}
		s.text.WriteString(part)
	}
	return nil
}

func (s *statement) bind(value any) error {
	var kind, text string
	switch v := value.(type) {
	case fragment:
		return s.add(v)
	case interface {
		table(string) (*ext.Table, error)
	}:
		name := fmt.Sprint("wanted_", len(s.tables))
		table, err := v.table(name)
		s.tables = append(s.tables, table)
		s.text.WriteString(name)
		return err
	case time.Time:
		return s.add(instant(v.UnixMilli()))
	case record.ID:
		kind, text = "UUID", uuid.UUID(v).String()
	case identifier:
		kind, text = "Identifier", string(v)
	case string:
		kind, text = "String", escaped(v)
	case []string:
		kind, text = "Array(String)", "["+strings.Join(each(v, literal), ",")+"]"
	case []uint64:
		kind, text = "Array(UInt64)", strings.ReplaceAll(fmt.Sprint(v), " ", ",")
	case uint32, uint64:
		kind, text = "UInt64", fmt.Sprint(v)
	case int, int64:
		kind, text = "Int64", fmt.Sprint(v)
	default:
		return fmt.Errorf("no parameter can hold a %T", value)
	}
	if s.parameters == nil {
		s.parameters = clickhouse.Parameters{}
	}
	name := fmt.Sprint("p", len(s.parameters))
	s.parameters[name] = text
	s.text.WriteString("{" + name + ":" + kind + "}")
	return nil
}

// An identifier names a database or a table.
type identifier string

// escaped writes every byte but the plainest in hexadecimal, as the server reads a parameter.
func escaped(s string) string {
	b := make([]byte, 0, len(s))
	for _, c := range []byte(s) {
		if isWord(c) || strings.IndexByte("-_ ./", c) >= 0 {
			b = append(b, c)
		} else {
			b = fmt.Appendf(b, `\x%02X`, c)
		}
	}
	return string(b)
}

// literal is for where no parameter can stand: in a list, a setting, or SQL that is printed.
func literal(s string) string { return "'" + escaped(s) + "'" }

func isWord(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' }

func each[T, U any](values []T, f func(T) U) []U {
	out := make([]U, len(values))
	for i, v := range values {
		out[i] = f(v)
	}
	return out
}

// The range of DateTime64, in Unix milliseconds, stands for no bound.
const (
	earliest = -2208988800000
	latest   = 9000000000000
)

func millis(t time.Time, unset int64) int64 {
	if t.IsZero() {
		return unset
	}
	return min(max(t.Add(time.Millisecond-1).UnixMilli(), earliest), latest)
}

func instant(ms int64) fragment {
	return sql("fromUnixTimestamp64Milli(?, 'UTC')", min(max(ms, earliest), latest))
}

// during holds for times from a up to b.
func during(a, b int64) fragment {
	var from, to fragment
	if a > earliest {
		from = sql("time >= ?", instant(a))
	}
	if b < latest {
		to = sql("time < ?", instant(b))
	}
	return and(from, to)
}

// compile returns a condition on records as SQL.
func compile(c record.Cond) fragment {
	switch c.Op {
	case record.OpAll:
		return orElse(and(each(c.Parts, compile)...), sql("1"))
	case record.OpAny:
		return orElse(or(each(c.Parts, compile)...), sql("0"))
	case record.OpNot:
		return sql("NOT (?)", compile(c.Parts[0]))
	case record.OpBelow:
		return sql(c.Column+" < ?", c.Values[0])
	}
	if len(c.Values) == 0 {
		return sql("0")
	}
	return sql(c.Column+" IN (?)", join(", ", each(c.Values, func(v any) fragment { return sql("?", v) })...))
}

func orElse(f, otherwise fragment) fragment {
	if f.empty() {
		return otherwise
	}
	return f
}
