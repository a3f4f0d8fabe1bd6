package report

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/proof"
	"github.com/tooltrail/tooltrail/internal/record"

	"github.com/tooltrail/tooltrail/internal/call"
)

// records returns the collector's own records. They concern every user, so the filter's users are left out.
func (s Source) records(ctx context.Context, f history.Filter, limit int, kinds ...string) ([]history.Record, history.End, error) {
	return s.Records(ctx, history.Filter{Since: f.Since, Until: f.Until, Host: f.Host}, limit, kinds...)
}

// An Incident is a reason why the record may not be complete.
type Incident struct {
	Time   time.Time `json:"time"`
	Host   string    `json:"host"`
	What   string    `json:"what"`
	Detail string    `json:"detail"`
}

// Gaps returns what the collector knows it may have lost, and its alerts. It is for auditors.
func (s Source) Gaps(ctx context.Context, f history.Filter, limit int) (List[Incident], error) {
	records, end, err := s.records(ctx, f, limit, record.Gap, record.UncleanStop, record.Alert, record.Link)
	gaps := List[Incident]{Cut: end.Next != ""}
	for _, r := range records {
		var note struct {
			record.GapNote
			Name string `json:"name"` // of an alert
		}
		_ = json.Unmarshal(r.Note, &note, call.Lenient) // the record is listed whatever its note
		switch r.Kind {
		case record.UncleanStop:
			note.Cause, note.Detail = "unclean stop", "the collector had ended without stopping cleanly"
		case record.Link:
			note.Cause, note.Detail = "new log", "this log continues another, as after a restore"
		case record.Alert:
			note.Cause = "alert: " + note.Name
		}
		if note.Count > 0 {
			note.Detail += fmt.Sprintf(" (events: %d)", note.Count)
		}
		gaps.Rows = append(gaps.Rows, Incident{r.Time, r.Host, strings.ReplaceAll(note.Cause, "_", " "), note.Detail})
	}
	return gaps, err
}

// A Reader is someone who asked a collector about the log.
type Reader struct {
	Host      string    `json:"host"`
	User      string    `json:"user"`
	LoginUser string    `json:"login_user,omitzero"`
	Auditor   bool      `json:"auditor"` // they could see every user's records
	Reads     uint64    `json:"reads"`
	Refused   uint64    `json:"refused"`
	Topics    []string  `json:"topics"`
	First     time.Time `json:"first"`
	Last      time.Time `json:"last"`
}

func (s Source) readers(ctx context.Context, f history.Filter) (readers []Reader, err error) {
	records, _, err := s.records(ctx, f, 0, record.Read)
	found := map[[3]string]Reader{}
	for _, record := range records {
		var note history.ReadNote
		_ = json.Unmarshal(record.Note, &note, call.Lenient) // the read counts whatever its note
		key := [3]string{record.Host, record.User, record.LoginUser}
		r, known := found[key]
		if !known { // the latest comes first
			r = Reader{Host: record.Host, User: record.User, LoginUser: record.LoginUser, Last: record.Time}
		}
		r.Reads, r.First, r.Auditor = r.Reads+1, record.Time, r.Auditor || note.Auditor
		if note.Refused {
			r.Refused++
		}
		if i, has := slices.BinarySearch(r.Topics, note.Topic); !has {
			r.Topics = slices.Insert(r.Topics, i, note.Topic)
		}
		found[key] = r
	}
	return slices.SortedFunc(maps.Values(found), func(a, b Reader) int {
		return cmp.Or(cmp.Compare(b.Reads, a.Reads), b.Last.Compare(a.Last))
	}), err
}

// An Erasure is an erasure, an expiry, or a change of a hold.
type Erasure struct {
	Time    time.Time `json:"time"`
	Host    string    `json:"host"`
	Kind    string    `json:"kind"`
	By      string    `json:"by"`
	Of      string    `json:"of"`
	Reason  string    `json:"reason"`
	Records uint64    `json:"records"`
}

func (s Source) erasures(ctx context.Context, f history.Filter, limit int) (List[Erasure], error) {
	records, _, err := s.records(ctx, f, 0, record.Erasure, record.Expiry, record.Hold, record.Release)
	var rows []Erasure
	index := map[string]int{} // a large removal has several records
	for _, r := range records {
		var note proof.RemovalNote
		_ = json.Unmarshal(r.Note, &note, call.Lenient) // the record is listed whatever its note
		if i, ok := index[note.Removal]; ok && note.Removal != "" {
			rows[i].Records += note.Records
			continue
		}
		by := "the retention setting"
		if note.By != nil {
			by = fmt.Sprint("uid ", *note.By)
		}
		if note.ByLogin != nil && *note.ByLogin >= 0 {
			by += fmt.Sprint(", logged in as uid ", *note.ByLogin)
		}
		index[note.Removal] = len(rows)
		rows = append(rows, Erasure{r.Time, r.Host, strings.TrimPrefix(r.Kind, "tooltrail."), by, note.Of, note.Reason, note.Records})
	}
	return listOf(rows, limit), err
}
