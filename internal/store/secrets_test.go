package store_test

import (
	"strings"
	"testing"

	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/record"
)

func TestWhatWasNotSearchedForSecretsIsSaid(t *testing.T) {
	r := newRig(t)
	later := func(session, facts string) record.Record {
		return with(said(session, record.PostToolUse, record.OK, `{}`), func(r *record.Record) { r.MoreFacts, r.MoreContent = []byte(facts), []byte("{}") })
	}
	r.add("h", said("old", record.PostToolUse, record.OK, `{}`), said("whole", record.UserPromptSubmit, "", ""),
		later("whole", `{"described":true}`), later("cut", `{"unscanned_bytes":9,"described":true}`))
	for session, want := range map[string]string{"old": "0.1.0 recorded calls up to 2026-03-10 12:00:00", "cut": "limits.scan", "whole": ""} {
		f := history.Filter{Session: []string{session}}
		_, end, err := r.Secrets(t.Context(), f, 0)
		r.must(err)
		if !strings.Contains(end.Notice, want) || (end.Notice == "") != (want == "") {
			t.Errorf("%s: the notice is %q, want %q", session, end.Notice, want)
		}
		digest, err := r.Digest(t.Context(), f)
		r.must(err)
		if text := strings.Join(digest, " "); strings.Contains(text, "the search is incomplete") != (want != "") {
			t.Errorf("%s: the digest is %q", session, text)
		}
	}
}
