package transcript

import (
	"encoding/hex"
	"slices"

	"github.com/tooltrail/tooltrail/internal/record"
)

// attached reads a file or folder that a prompt named with @. The client reads it with no call, so no hook tells of it.
func (s *session) attached(r *row) {
	name := r.Attachment.File
	switch r.Attachment.Type {
	case "file", "already_read_file", "pdf_reference":
	case "directory":
		name = r.Attachment.Folder
	default:
		return
	}
	if name.Kind() != '"' || len(name) > record.MaxPath || r.Timestamp.IsZero() {
		return
	}
	entry := s.entry(r, record.TranscriptAttachment, "", s.turn)
	e := &entry.Event
	e.Tool, e.ToolUseID, e.Outcome = record.Attachment, "attached_"+hex.EncodeToString(entry.ID[6:]), record.OK
	s.setInput(e, slices.Concat([]byte(`{"file_path":`), name, []byte("}")))
	s.out = append(s.out, entry)
}
