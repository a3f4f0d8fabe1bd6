package record

import (
	"math"

	"github.com/tooltrail/tooltrail/internal/jsonscan"
)

// Bounds on what an event keeps.
const (
	MaxName   = 256      // an id, a tool's name and the like
	MaxPath   = 4096     // cwd
	MaxError  = 2 << 10  // the end of an error
	MaxField  = 2 << 10  // an unknown field; of a larger one, the name and size
	MaxDetail = 16 << 10 // all unknown fields
	MaxRaw    = 16 << 10 // the unreadable part of a malformed payload
	MaxPatch  = 32 << 10 // the lines of a patch, before redaction

	// MaxStoredPatch leaves room for escapes and markers.
	MaxStoredPatch = 4 * MaxPatch

	// Margin is how far past a bound text is read, so that redaction sees the
	// whole of a secret that the bound would cut.
	Margin = 32 << 10
)

// Size returns n as the type that sizes are stored in.
func Size(n int) uint32 { return uint32(min(uint64(n), math.MaxUint32)) }

// Names returns the event's short texts, cwd last.
func (e *Event) Names() [17]*string {
	return [...]*string{
		&e.Kind, &e.Session, &e.PromptID, &e.AgentID, &e.AgentType, &e.ToolUseID, &e.Tool, &e.PermissionMode, &e.Approval,
		&e.AddedFacts.ClientVersion, &e.AddedFacts.ParentCall, &e.AddedContent.GitBranch,
		&e.AddedContent.Git.Branch, &e.AddedContent.Git.Pushed, &e.AddedContent.Git.Merged, &e.AddedContent.Git.PullRequest, &e.Cwd,
	}
}

// Trim cuts the input, text and detail to limit bytes each, and returns how
// much that removed. Redact first: a cut secret is hard to recognise.
func (e *Event) Trim(limit int) (cut int) {
	const anyDepth = 1 << 10
	for _, v := range [...]*[]byte{(*[]byte)(&e.Input), (*[]byte)(&e.Detail)} {
		if len(*v) > limit {
			short, n := jsonscan.Shorten(*v, limit, anyDepth)
			*v, cut = short, cut+n
		}
	}
	if len(e.AddedContent.Patch) > min(limit, MaxStoredPatch) { // its counts stay, and show says that the old text is not known
		e.AddedContent.Patch, cut = nil, cut+len(e.AddedContent.Patch)
	}
	text := Head(e.Text, limit)
	e.Text, cut = text, cut+len(e.Text)-len(text)
	e.CutBytes = Size(int(e.CutBytes) + cut)
	return cut
}
