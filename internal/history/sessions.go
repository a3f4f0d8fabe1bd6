package history

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	ch "github.com/ClickHouse/clickhouse-go/v2"

	"github.com/tooltrail/tooltrail/sinks/clickhouse"
)

// A Session is one user's session, whole, whatever filter found it. Its JSON
// names are columns of the sessions view.
type Session struct {
	Session    string    `json:"session"`
	Host       string    `json:"host"`
	UID        uint32    `json:"uid"`
	User       string    `json:"user"`
	LoginUser  string    `json:"login_user"`
	Started    time.Time `json:"started"`
	Last       time.Time `json:"last"`
	Ended      bool      `json:"ended"`
	Cwd        string    `json:"cwd"`
	Modes      []string  `json:"modes"`
	Prompts    uint64    `json:"prompts"`
	Subagents  uint64    `json:"subagents"`
	Hooked     bool      `json:"hooked"` // false if only its transcript tells of it
	Calls      uint64    `json:"calls"`
	Failed     uint64    `json:"failed"`
	Denied     uint64    `json:"denied"`
	Unfinished uint64    `json:"unfinished"`
	Flagged    uint64    `json:"flagged"`
}

// Sessions returns up to limit sessions (0 for all) with a call that the filter
// picks, the latest first. A filter of times, users, hosts and sessions alone also
// picks sessions that made no call.
func (c Client) Sessions(ctx context.Context, f Filter, limit int) ([]Session, End, error) {
	return collect[Session](ctx, c, Question{Topic: topicSessions, Filter: f, Page: Page{Limit: limit}})
}

// An owned session is a session of one uid on one host. Users choose their ids.
type owned struct {
	host    string
	uid     uint32
	session string
}

func (s *Store) sessions(ctx context.Context, q Question, out *answer) error {
	p, err := s.plan(ctx, q.Filter)
	if err != nil {
		return err
	}
	limit := q.Page.Limit
	found, err := s.findSessions(ctx, p, limit)
	if err != nil {
		return err
	}
	if limit > 0 && len(found) > limit {
		found, out.Next = found[:limit], More
	}
	return s.describe(ctx, found, func(row Session) error { return out.row(row) })
}

// findSessions returns the wanted sessions, the latest first: all of them, or more than limit.
func (s *Store) findSessions(ctx context.Context, p *plan, limit int) (found []owned, err error) {
	seen := map[owned]bool{}
	q := query{"SELECT host, uid, session", "AND session != '' GROUP BY host, uid, session ORDER BY max(time) DESC, session"}
	var o owned
	into, took := []any{&o.host, &o.uid, &o.session}, func() error {
		if !seen[o] {
			seen[o], found = true, append(found, o)
		}
		if limit > 0 && len(found) > limit {
			return errEnough
		}
		return nil
	}
	if p.lead != "" || p.rest != "" {
		err = s.scan(ctx, p, q, into, took)
	} else {
		w, _ := s.walk(ctx, p, false, 0) // only a walk forward can fail
		for ; w.from < w.to && err == nil; w.span *= 8 {
			a, b := w.look()
			w.to, err = a, s.rows(ctx, q.head+" FROM events"+where(p.whose, during(a, b), clickhouse.OfSession)+q.tail, into, took)
		}
	}
	if errors.Is(err, errEnough) {
		err = nil
	}
	return found, err
}

// describe passes take the rows of the sessions, in their order.
func (s *Store) describe(ctx context.Context, sessions []owned, take func(Session) error) error {
	for batch := range slices.Chunk(sessions, 500) {
		table, err := tableOf("wanted_sessions", "String", each(batch, func(o owned) string { return o.session }))
		if err != nil {
			return err
		}
		var row Session
		columns, into := columnsOf(&row)
		rows := map[owned][]Session{} // several, if a session went on in a new log
		source := clickhouse.Narrowing{Sessions: and(s.visible(), "session IN wanted_sessions")}.SessionRows()
		err = s.rows(ch.Context(ctx, ch.WithExternalTable(table)), fmt.Sprintf("SELECT %s FROM (%s) ORDER BY last DESC", strings.Join(columns, ", "), source), into, func() error {
			o := owned{row.Host, row.UID, row.Session}
			rows[o] = append(rows[o], row)
			return nil
		})
		if err != nil {
			return err
		}
		for _, o := range batch {
			for _, row := range rows[o] {
				if err := take(row); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
