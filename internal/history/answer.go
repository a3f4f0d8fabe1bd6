package history

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	ch "github.com/ClickHouse/clickhouse-go/v2"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tooltrail/tooltrail/internal/api"
	"github.com/tooltrail/tooltrail/internal/places"
	"github.com/tooltrail/tooltrail/sinks/clickhouse"
)

// Path takes a POST of a Question. The answer is a JSON object a line, one for
// each row, and then an ending: a line that starts with #.
const Path = "/v1/history"

// Lenient lets stored JSON through as it is: redaction can make two names the same.
var Lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// A Question asks for rows on one topic.
type Question struct {
	Topic  string `json:"topic"`
	Filter Filter `json:"filter,omitzero"`
	Page   Page   `json:"page,omitzero"`

	Groupings []Grouping `json:"groupings,omitempty"` // of counts
	Zone      string     `json:"zone,omitzero"`       // of their days
	Kinds     []string   `json:"kinds,omitempty"`     // of records
	Text      string     `json:"text,omitzero"`       // SQL, or the secret to fingerprint
}

// A Page is part of a list.
type Page struct {
	Limit       int    `json:"limit,omitzero"`  // 0 is all
	Cursor      string `json:"cursor,omitzero"` // the Next of the page before
	OldestFirst bool   `json:"oldest_first,omitzero"`
}

// An End says what a list leaves out.
type End struct {
	Next       string `json:"next,omitzero"`        // if the limit cut the list; for calls, the next page's cursor
	LagSeconds int    `json:"lag_seconds,omitzero"` // how far the store is behind what was acknowledged
}

// More is the Next of a list that has no cursor.
const More = "more"

type ending struct {
	End
	Error string `json:"error,omitzero"`
}

// The topics.
const (
	topicCalls       = "calls"
	topicExport      = "export"
	topicFindings    = "findings"
	topicTail        = "tail"
	topicCounts      = "counts"
	topicCoverage    = "coverage"
	topicSessions    = "sessions"
	topicTimeline    = "timeline"
	topicSecrets     = "secrets"
	topicClients     = "clients"
	topicRecords     = "records"
	topicSQL         = "sql"
	topicFingerprint = "fingerprint"
)

type topic struct {
	answer   func(*Store, context.Context, Question, *answer) error
	auditors string // if only they may ask, what it is
}

func (q Question) topic() topic {
	return map[string]topic{
		topicCalls:       {answer: (*Store).calls},
		topicExport:      {answer: (*Store).calls},
		topicFindings:    {answer: (*Store).calls},
		topicTail:        {answer: (*Store).tail},
		topicCounts:      {answer: (*Store).counts},
		topicCoverage:    {answer: (*Store).coverage},
		topicSessions:    {answer: (*Store).sessions},
		topicTimeline:    {answer: (*Store).timeline},
		topicSecrets:     {answer: (*Store).secrets},
		topicClients:     {answer: (*Store).clients},
		topicRecords:     {(*Store).records, "the collector's own records"},
		topicSQL:         {(*Store).sql, "SQL"},
		topicFingerprint: {(*Store).fingerprint, "looking for a secret by its value"},
	}[q.Topic]
}

func badRequest(err error) error { return api.Errorf(http.StatusBadRequest, "%v", err) }

// ReadQuestion reads a request's question, and checks its form.
func ReadQuestion(body io.Reader) (q Question, err error) {
	const mostBytes = 256 << 10
	if json.UnmarshalRead(io.LimitReader(body, mostBytes), &q, json.RejectUnknownMembers(true)) != nil {
		return q, badRequest(fmt.Errorf("the question is over %d KiB, or not one that this collector knows; if tooltrail was upgraded, restart the collector", mostBytes>>10))
	}
	if q.topic().answer == nil || q.Page.Limit < 0 || q.Page.Limit > 1<<30 {
		return q, badRequest(errors.New("the question's topic or limit is not valid"))
	}
	if err := errors.Join(q.Filter.Check(), checkGroupings(q.Groupings, q.Zone), checkKinds(q.Kinds)); err != nil {
		return q, badRequest(err)
	}
	_, err = parseCursor(q.Page.Cursor)
	return q, err
}

// Permit returns an error if the caller may not ask the question.
func (s *Store) Permit(q Question) error {
	if what := q.topic().auditors; what != "" && s.UID != nil {
		return api.Errorf(http.StatusForbidden, "only root and the group %s may use %s", places.AuditorsGroup, what)
	}
	return nil
}

// An answer writes rows as they come.
type answer struct {
	End
	to      http.ResponseWriter
	buffer  *bufio.Writer
	encoder *jsontext.Encoder
	started bool
}

func (a *answer) row(v any) error {
	a.started = true
	return json.MarshalEncode(a.encoder, v)
}

// upTo returns a function that writes a row at each call, and cuts the list past limit.
func (a *answer) upTo(limit int, row func() any) func() error {
	written := 0
	return func() error {
		if written++; limit > 0 && written > limit {
			a.Next = More
			return errEnough
		}
		return a.row(row())
	}
}

func (a *answer) flush() error {
	if err := a.buffer.Flush(); err != nil {
		return err
	}
	return http.NewResponseController(a.to).Flush()
}

// Answer writes the answer to a question from ReadQuestion. It returns an error
// only if it has written nothing; a later one goes into the ending.
func (s *Store) Answer(ctx context.Context, w http.ResponseWriter, q Question, lag time.Duration) error {
	if err := s.Permit(q); err != nil {
		return err
	}
	out := &answer{End: End{LagSeconds: int(lag / time.Second)}, to: w, buffer: bufio.NewWriterSize(w, 64<<10)}
	out.encoder = jsontext.NewEncoder(out.buffer, Lenient)
	err := q.topic().answer(s, ctx, q, out)
	if errors.Is(err, errEnough) {
		err = nil
	}
	if err = s.explain(err); err != nil && !out.started {
		return err
	}
	last := ending{End: out.End}
	if err != nil {
		last.Error = err.Error()
	}
	_ = out.buffer.WriteByte('#') // a caller that left needs no error
	_ = out.row(last)
	_ = out.buffer.Flush()
	return nil
}

// explain words an error for the caller. The server's own words may count or
// quote other users' records, so only auditors get them.
func (s *Store) explain(err error) error {
	e, ok := errors.AsType[*ch.Exception](err)
	switch {
	case !ok:
		return err
	case s.UID != nil:
		return fmt.Errorf("ClickHouse could not answer (code %d); try again, or ask about less", e.Code)
	case clickhouse.OutOfMemory(err):
		return fmt.Errorf("ClickHouse: %s; ask about less, or raise clickhouse.memory", e.Message)
	}
	return fmt.Errorf("ClickHouse: %s", e.Message)
}
