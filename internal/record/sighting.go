package record

// Where an agent met a secret.
const (
	InCall   = "call"   // it wrote it
	InFile   = "file"   // a tool that reads files showed it, or a prompt attached it
	InOutput = "output" // any other tool showed it, or an error did
	InPrompt = "prompt"
)

// A Sighting is a secret that an agent met, without its text. Without the key there is
// no fingerprint, and two secrets of one kind are two equal sightings.
type Sighting struct {
	Kind        string `json:"kind"`
	Fingerprint string `json:"fingerprint,omitzero"`
	Source      string `json:"source"`
}

// MaxSecrets bounds the secrets that a record lists.
const MaxSecrets = 1024

// Shown is what the model was given, on its way to be searched for secrets. It is never stored.
type Shown struct {
	Text   string // which may share the payload's memory
	JSON   bool
	Source string
	Lost   int // bytes that a limit has already removed
}
