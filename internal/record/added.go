package record

import (
	"reflect"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// AddedFacts are the facts of format 2. A further member needs no new format,
// since the leaf covers their JSON as it was written.
type AddedFacts struct {
	ClientVersion string `json:"client_version,omitzero"`
	ParentCall    string `json:"parent_call,omitzero"` // the call that started the event's subagent
	// Unscanned is how much of what the model was shown was not searched for secrets.
	Unscanned uint32 `json:"unscanned_bytes,omitzero"`

	// Described says that the call's Activity was worked out, so that an empty one means none.
	Described  bool `json:"described,omitzero"`
	FileChange `json:",inline"`
}

// AddedContent is the same for what can be erased.
type AddedContent struct {
	GitBranch string `json:"git_branch,omitzero"`
	// Seen lists the secrets that the model was shown, and those of its call that have no fingerprint.
	Seen []Sighting `json:"seen,omitempty"`

	Activity `json:",inline"`
	Patch    jsontext.Value `json:"patch,omitzero"` // a Patch
	Git      Git            `json:"git,omitzero"`
}

// Extension holds the columns that format 2 adds: a fact, and then content. Both
// are empty in a record of format 1, which is what a record with nothing to add is.
var Extension = []Column{
	{"more_facts", func(r *Record) any { return &r.MoreFacts }},
	{"more_content", func(r *Record) any { return &r.MoreContent }},
}

// Format returns the record's format, which is the version of its leaf.
func (r *Record) Format() byte {
	if len(r.MoreFacts)+len(r.MoreContent) > 0 {
		return 2
	}
	return 1
}

// onlyDescribed is the facts of most records, which are spared the JSON library.
const onlyDescribed = `{"described":true}`

// Pack stores what the event adds. Added content comes with added facts, even if
// they are {}, so that the record keeps its format once it is erased.
func (r *Record) Pack() {
	if !reflect.ValueOf(&r.AddedContent).Elem().IsZero() {
		r.MoreContent, _ = json.Marshal(&r.AddedContent, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)) // Clean left the patch valid
	}
	if r.AddedFacts == (AddedFacts{Described: true}) {
		r.MoreFacts = jsontext.Value(onlyDescribed)
	} else if r.AddedFacts != (AddedFacts{}) || len(r.MoreContent) > 0 {
		r.MoreFacts, _ = json.Marshal(r.AddedFacts, jsontext.AllowInvalidUTF8(true))
	}
}

// Added returns the stored facts of format 2, without any that a later release has added.
func (r *Record) Added() (facts AddedFacts) {
	if string(r.MoreFacts) == onlyDescribed {
		return AddedFacts{Described: true}
	}
	if len(r.MoreFacts) > 0 {
		_ = json.Unmarshal(r.MoreFacts, &facts, jsontext.AllowInvalidUTF8(true)) // verify finds one that was altered
	}
	return facts
}

// AddedText returns the stored content of format 2, in the same way.
func (r *Record) AddedText() (content AddedContent) {
	if len(r.MoreContent) > 0 {
		_ = json.Unmarshal(r.MoreContent, &content, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	}
	return content
}
