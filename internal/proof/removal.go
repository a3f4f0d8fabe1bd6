package proof

// A RemovalNote is the note of an Erasure or Expiry record. Once a checkpoint
// covers it, it lets exactly the records it names be blank or absent. A large
// removal has several such records.
type RemovalNote struct {
	Removal string `json:"removal"` // names it, here and in its Removed record
	Log     string `json:"log"`     // of the records, which need not be this record's own
	Records uint64 `json:"records"` // how many this note names

	// Stopped is set if the log is that of another host, which had stopped: it is how many records the log had then.
	Stopped uint64 `json:"stopped,omitzero"`

	Blanked [][2]uint64 `json:"blanked,omitzero"` // ranges [from, to) whose content goes
	Deleted Subtrees    `json:"deleted,omitzero"` // records that go whole, by their hashes

	Order
}

// An Order says who asked for an erasure or a hold, of what and why, or which
// setting caused an expiry. It is for people: a verifier needs none of it.
type Order struct {
	By      *uint32 `json:"by,omitzero"`       // the uid of whoever asked
	ByLogin *int64  `json:"by_login,omitzero"` // and their login uid
	Reason  string  `json:"reason"`
	Of      string  `json:"of"` // such as "uid 1001"
}

// A RemovedNote is the note of a Removed record.
type RemovedNote struct {
	Removal string `json:"removal"`
}
