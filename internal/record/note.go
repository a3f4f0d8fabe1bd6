package record

// A GapNote is the note of a Gap record: something is, or may be, missing.
type GapNote struct {
	Cause  string `json:"cause"`
	Detail string `json:"detail"`
	// The records from From up to To, if the gap is in a log: this one, or the earlier one that Log names.
	Log  string `json:"log,omitzero"`
	From uint64 `json:"from,omitzero"`
	To   uint64 `json:"to,omitzero"`
	// How many events, and whose, where that is known.
	Count uint64  `json:"count,omitzero"`
	UID   *uint32 `json:"uid,omitzero"`
}

// Causes of a gap.
const (
	GapTornTail   = "torn_tail"
	GapDamage     = "ledger_damage"
	GapIndexLost  = "index_lost"
	GapLost       = "records_lost"    // sealed, but gone from the ledger before the store had them
	GapRefused    = "records_refused" // sealed, but set aside because the store refuses them
	GapResent     = "store_behind"    // the store lost records, which are sent again
	GapState      = "state_damage"    // a file of the state folder was lost or damaged
	GapVacuumed   = "journal_vacuumed"
	GapSuppressed = "journal_suppressed"
	GapSpoolFull  = "spool_full"
	GapSpoolJunk  = "spool_junk"
	GapClock      = "clock_jump"
)

// An AlertNote is the note of an Alert record: the pipeline needs attention.
type AlertNote struct {
	Name   string `json:"name"`
	Detail string `json:"detail"`
}

// A LinkNote is the note of a Link record. The new log's writer had the same
// first Agreed records as the store has of Parent, and no more.
type LinkNote struct {
	Parent string `json:"parent"`
	Agreed uint64 `json:"agreed"`
	Root   []byte `json:"root,omitzero"` // of the parent's tree at Agreed
	// Held is how many records the store had been seen to hold. A restore never
	// makes it more than Agreed; a change in the store does.
	Held uint64 `json:"held,omitzero"`
	Live bool   `json:"live,omitzero"` // the store had agreed earlier in the same run
}

// A RunNote is the note of a Start, Stop, UncleanStop, Heartbeat or Reconfigured record.
type RunNote struct {
	Version string   `json:"version,omitzero"`
	Changed []string `json:"changed,omitzero"` // keys of settings, never their values
}
