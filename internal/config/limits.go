package config

import (
	"errors"

	"github.com/tooltrail/tooltrail/internal/capture/wire"
)

// Limits bound what one event, one user and the collector may take.
type Limits struct {
	Payload     Bytes `mapstructure:"payload"`     // of a larger payload, the start and end are read
	Input       Bytes `mapstructure:"input"`       // stored tool_input, and captured text
	Scan        Bytes `mapstructure:"scan"`        // of each output or prompt, searched for secrets to rotate
	Nesting     int   `mapstructure:"nesting"`     // levels of stored JSON
	Connections int   `mapstructure:"connections"` // open at once, for each uid
	InFlight    Bytes `mapstructure:"in_flight"`   // large payloads held at once, for all users
	UserBudget  Bytes `mapstructure:"user_budget"` // stored in an hour, for each uid
	Spool       Bytes `mapstructure:"spool"`       // waiting in the spool, for each uid
	Ledger      Bytes `mapstructure:"ledger"`      // waiting for ClickHouse
}

func defaultLimits() Limits {
	return Limits{
		Payload: wire.MaxBody, Input: 4 << 20, Scan: 256 << 10, Nesting: 256, Connections: 1024,
		InFlight: wire.MaxBody, UserBudget: 2 << 30, Spool: 1 << 30, Ledger: 4 << 30,
	}
}

func (l Limits) check() error {
	return errors.Join(
		between("limits.payload", l.Payload, 64<<10, wire.MaxBody),
		between("limits.input", l.Input, 1<<10, 8<<20),
		between("limits.scan", l.Scan, 0, 8<<20),
		between("limits.nesting", l.Nesting, 4, 1000),
		atLeast("limits.connections", l.Connections, 1),
		atLeast("limits.in_flight", l.InFlight, l.Payload),
		atLeast("limits.user_budget", l.UserBudget, 64<<10),
		atLeast("limits.spool", l.Spool, 64<<10),
		atLeast("limits.ledger", l.Ledger, 1<<20),
	)
}
