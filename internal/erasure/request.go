package erasure

// A Request is the body of POST /v1/erase, which answers with a Result, and of
// POST /v1/holds, which answers with a Hold.
type Request struct {
	Subject
	Reason  string `json:"reason"`
	Preview bool   `json:"preview,omitzero"`
	Hold    string `json:"hold,omitzero"` // to release
	// An account of the collector's own server that may alter rows, for this erasure only.
	DSN      string `json:"dsn,omitzero"`
	Password string `json:"password,omitzero"`
}
