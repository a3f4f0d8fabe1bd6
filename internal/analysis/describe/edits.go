package describe

import (
	"github.com/go-json-experiment/json/jsontext"
)

// An edit is one change of a file tool, not yet decoded: most files are never run.
type edit struct {
	old, new jsontext.Value
	all      bool
}

func (r *reading) edit(is role, value jsontext.Value) {
	if is == editList {
		items(value, func(_ []byte, item jsontext.Value) {
			r.edits = append(r.edits, edit{})
			items(item, func(name []byte, value jsontext.Value) {
				if is := toolOf()["Edit"].members[string(name)]; is != editList {
					r.edit(is, value)
				}
			})
		})
		return
	}
	if r.edits == nil {
		r.edits = []edit{{}}
	}
	switch last := &r.edits[len(r.edits)-1]; {
	case is == everyMatch:
		last.all = isTrue(value)
	case value.Kind() != '"':
	case is == oldText:
		last.old = value
	case is == newText:
		last.new = value
	}
}

// drafts notes what a file tool's edits do to its file.
func (r *reading) drafts(whole bool) {
	if len(r.Written) != 1 || !isFollowed(r.Written[0]) {
		return
	}
	for _, e := range r.edits {
		d := Draft{Path: r.Written[0], Kind: Edit}
		switch {
		case e.new == nil:
			continue
		case whole || len(e.new) > MaxDraft:
			d.Kind = Whole
		case e.all:
			d.Kind = EditAll
		}
		if d.New = TooLong; len(e.new) <= MaxDraft {
			d.New = unquote(e.new)
		}
		if e.old != nil && len(e.old) <= MaxDraft {
			d.Old = unquote(e.old)
		}
		r.draft(d)
	}
}
