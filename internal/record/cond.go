package record

import (
	"slices"
	"time"
)

// A Cond is a condition on a record's columns, written once for the records in
// files and, as SQL, for those in the store. Its zero value holds for all.
type Cond struct {
	Op     Op
	Column string
	Values []any // of the column's type
	Parts  []Cond

	field func(*Record) any
}

// An Op is a kind of condition.
type Op uint8

// The kinds.
const (
	OpAll Op = iota
	OpAny
	OpNot
	OpIn
	OpBelow
)

// A Value is of a type that conditions compare.
type Value interface {
	string | uint32 | uint64 | ID | time.Time
}

func compare[T Value](op Op, column string, values []T) Cond {
	columns := Columns()
	c := Cond{Op: op, Column: column, field: columns[slices.IndexFunc(columns, func(c Column) bool { return c.Name == column })].Field}
	_ = c.field(new(Record)).(*T) // or it could never hold
	for _, v := range values {
		c.Values = append(c.Values, v)
	}
	return c
}

// Is holds if the column has one of the values.
func Is[T string | uint32 | uint64 | ID](column string, values ...T) Cond {
	return compare(OpIn, column, values)
}

// Below holds if the column is less than the limit. Times count to the millisecond.
func Below[T uint64 | time.Time](column string, limit T) Cond {
	return compare(OpBelow, column, []T{limit})
}

// Within holds for the seqs of a range.
func Within(r Range) Cond { return All(Not(Below("seq", r.From)), Below("seq", r.To)) }

// All holds if each part does.
func All(parts ...Cond) Cond { return Cond{Op: OpAll, Parts: parts} }

// Any holds if some part does.
func Any(parts ...Cond) Cond { return Cond{Op: OpAny, Parts: parts} }

// Not holds if c does not.
func Not(c Cond) Cond { return Cond{Op: OpNot, Parts: []Cond{c}} }

// Holds reports whether the record meets the condition.
func (c Cond) Holds(r *Record) bool {
	switch c.Op {
	case OpAll:
		return !slices.ContainsFunc(c.Parts, func(part Cond) bool { return !part.Holds(r) })
	case OpAny:
		return slices.ContainsFunc(c.Parts, func(part Cond) bool { return part.Holds(r) })
	case OpNot:
		return !c.Parts[0].Holds(r)
	}
	switch f := c.field(r).(type) {
	case *time.Time:
		return f.UnixMilli() < c.Values[0].(time.Time).UnixMilli()
	case *uint64:
		return c.Op == OpBelow && *f < c.Values[0].(uint64) || c.Op == OpIn && among(f, c.Values)
	case *uint32:
		return among(f, c.Values)
	case *ID:
		return among(f, c.Values)
	default:
		return among(f.(*string), c.Values)
	}
}

func among[T comparable](field *T, values []any) bool {
	return slices.ContainsFunc(values, func(v any) bool { return v.(T) == *field })
}
