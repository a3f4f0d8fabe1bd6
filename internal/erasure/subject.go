package erasure

import (
	"context"
	"fmt"
	"net/http"
	"os/user"
	"strconv"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/tooltrail/tooltrail/internal/api"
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
	return api.Errorf(http.StatusBadRequest, format, args...)
}

// Resolve finds what a subject names, among the records that meet a condition.
func (subject Subject) Resolve(ctx context.Context, conn driver.Conn, among string, args []any) (s Selection, err error) {
	s = Selection{Session: subject.Session, Since: subject.Since, Until: subject.Until}
	find := func(what string, where condition, into ...any) error {
		c := and(is(among, args...), where)
		return conn.QueryRow(ctx, "SELECT "+what+" FROM events WHERE "+c.sql, c.args...).Scan(into...)
	}
	if !s.Since.IsZero() && !s.Until.IsZero() && !s.Since.Before(s.Until) {
		return s, refuse("the period ends before it begins")
	}
	if uid, err := strconv.ParseUint(subject.User, 10, 32); err == nil {
		s.UID = new(uint32(uid))
	} else if subject.User != "" {
		// The records know an account that has since been deleted.
		var uids []uint32
		if err := find("groupUniqArray(uid)", is("user = ?", subject.User), &uids); err != nil {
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
		var ids []string
		if err := find("arraySort(groupUniqArray(session))", is("startsWith(session, ?)", s.Session), &ids); err != nil {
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
	var calls uint64
	var id string
	named := and(s.condition(), is("tool_use_id = ? OR id = toUUIDOrZero(?) AND toString(id) = ?", subject.Event, subject.Event, strings.ToLower(subject.Event)))
	s.UID = new(uint32)
	if err := find("uniqExact(uid, session, tool_use_id), any(uid), any(session), any(tool_use_id), toString(any(id))", named, &calls, s.UID, &s.Session, &s.Call, &id); err != nil {
		return s, err
	} else if calls != 1 {
		return s, refuse("%d events or calls have the id %q; it must name one, if need be with --session or --user", calls, subject.Event)
	}
	if s.Call == "" {
		s.IDs = []string{id}
		return s, nil
	}
	// These witnesses repeat a call's input, but not its id.
	call := s.condition()
	echoes := is("uid = ? AND session = ? AND tool_use_id = '' AND kind IN ('PermissionRequest', 'LoggerEcho') AND input != ''", *s.UID, s.Session)
	err = find("groupArray(toString(id))", and(echoes, is("input IN (SELECT input FROM events WHERE "+call.sql+")", call.args...)), &s.IDs)
	if err != nil {
		return s, fmt.Errorf("looking for the call's other witnesses: %w", err)
	}
	return s, nil
}
