package transcript

import (
	"cmp"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tooltrail/tooltrail/internal/record"
)

// attached reads a file or folder that a prompt named with @. The client reads it with no call, so no hook tells of it.
func (s *session) attached(r *row, ln line) {
	name := r.Attachment.File
	switch r.Attachment.Type {
	case "file", "already_read_file", "pdf_reference":
	case "directory":
		name = r.Attachment.Folder
	case "edited_text_file", "queued_command":
		s.context(r, attachedText(ln))
		return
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
	s.setText(e, attachedText(ln))
	s.out = append(s.out, entry)
}

// context makes an entry of other text that the model is given with no hook, so that it is searched for secrets.
func (s *session) context(r *row, text string) {
	if text == "" || r.Timestamp.IsZero() || strings.HasPrefix(text, "<task-notification>") {
		return
	}
	entry := s.entry(r, record.TranscriptContext, "", s.turn)
	if name := r.Attachment.File; name.Kind() == '"' && len(name) <= record.MaxPath {
		entry.Event.Detail = slices.Concat([]byte(`{"file_path":`), name, []byte("}"))
	}
	s.setText(&entry.Event, text)
	s.out = append(s.out, entry)
}

// attachedText returns what an attachment shows the model.
func attachedText(ln line) string {
	var row struct {
		Attachment struct {
			Snippet string         `json:"snippet"`
			Prompt  content        `json:"prompt"`
			Content jsontext.Value `json:"content"`
		} `json:"attachment"`
	}
	var read struct {
		File struct {
			Content string `json:"content"`
		} `json:"file"`
	}
	_ = decode(ln.text, &row) // what could be read is used
	_ = decode(row.Attachment.Content, &read)
	return cmp.Or(read.File.Content, row.Attachment.Snippet, row.Attachment.Prompt.text())
}
