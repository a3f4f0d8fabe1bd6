package erasure

import (
	"context"
	"fmt"
	"os/user"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/refusal"
	"github.com/tooltrail/tooltrail/internal/store"
)

// A shorter start of a session's id could be a slip that names another.
const shortestPrefix = 8

// A Subject names records as a person does.
type Subject struct {
	User    string    `json:"user,omitzero"`    // a name or a uid
	Session string    `json:"session,omitzero"` // an id, or its start
	Event   string    `json:"event,omitzero"`   // an event's id, or a tool_use_id
	Since   time.Time `json:"since,omitzero"`
	Until   time.Time `json:"until,omitzero"`
}

func refuse(format string, args ...any) error {
	return refusal.Invalid.Errorf(format, args...)
}

// Resolve finds what a subject names, among the records that meet a condition.
func (subject Subject) Resolve(ctx context.Context, db *store.DB, among record.Cond) (s Selection, err error) {
	s = Selection{Session: subject.Session, Since: subject.Since, Until: subject.Until}
	if !s.Since.IsZero() && !s.Until.IsZero() && !s.Since.Before(s.Until) {
		return s, refuse("the period ends before it begins")
	}
	if uid, err := strconv.ParseUint(subject.User, 10, 32); err == nil {
		s.UID = new(uint32(uid))
	} else if subject.User != "" {
		// The records know an account that has since been deleted.
		uids, err := db.UIDs(ctx, record.All(among, record.Is("user", subject.User)))
		if err != nil {
			return s, err
		}
		if account, err := user.Lookup(subject.User); err == nil && len(uids) == 0 {
			uid, _ := strconv.ParseUint(account.Uid, 10, 32)
			uids = []uint32{uint32(uid)}
		}
		if len(uids) != 1 {
			return s, refuse("%d uids go by the name %q %v; give the uid", len(uids), subject.User, uids)
		}
		s.UID = &uids[0]
	}
	if len(s.Session) >= shortestPrefix {
		if ids, err := db.SessionIDs(ctx, among, s.Session); err != nil {
			return s, err
		} else if len(ids) > 1 && ids[0] != s.Session {
			return s, refuse("%d sessions start with %q; give more of the id", len(ids), s.Session)
		} else if len(ids) > 0 {
			s.Session = ids[0]
		}
	}
	if subject.Event == "" {
		return s, nil
	}
	named := record.Is("tool_use_id", subject.Event)
	if id, err := uuid.Parse(subject.Event); err == nil {
		named = record.Any(named, record.Is("id", record.ID(id)))
	}
	calls, r, err := db.OneCall(ctx, record.All(among, s.Cond(), named))
	if err != nil {
		return s, err
	} else if calls != 1 {
		return s, refuse("%d events or calls have the id %q; it must name one, if need be with --session or --user", calls, subject.Event)
	}
	if s.UID, s.Session, s.Call = &r.UID, r.Session, r.ToolUseID; s.Call == "" {
		s.IDs = []string{uuid.UUID(r.ID).String()}
		return s, nil
	}
	// These witnesses repeat a call's input, but not its id.
	echoes := record.All(among, record.Is("uid", r.UID), record.Is("session", r.Session), record.Is("tool_use_id", ""), record.Is("kind", record.PermissionRequest, record.LoggerEcho))
	if s.IDs, err = db.WithInputOf(ctx, echoes, s.Cond()); err != nil {
		return s, fmt.Errorf("looking for the call's other witnesses: %w", err)
	}
	return s, nil
}
