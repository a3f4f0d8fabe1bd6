package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/dustin/go-humanize/english"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tooltrail/tooltrail/internal/call"
	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/host/places"
	"github.com/tooltrail/tooltrail/internal/refusal"
)

// A Reader answers history's questions with one caller's rights.
type Reader struct {
	DB       *DB
	Auditors *DB     // runs the caller's own SQL
	Host     string  // if set, the caller sees this host alone
	UID      *uint32 // if set, the caller is no auditor, and sees this uid alone

	// Refresh waits briefly for the store to have what has been acknowledged. Without it, the
	// reader is away from any collector, and looks for itself whether the tables are up to date.
	Refresh func(context.Context)
	// Idle, if set, is called around each pause of a tail, in which the reader holds nothing.
	Idle func(ctx context.Context, pause func()) error
	// Fingerprint, if set, returns what markers carry for a secret.
	Fingerprint func(secret string) string
}

// Client returns a client that reads with the account's own rights.
func (db *DB) Client() history.Client { return history.Client{Source: &Reader{DB: db, Auditors: db}} }

// errEnough ends a stream of rows early.
var errEnough = errors.New("enough rows")

// An answer passes rows on as they come.
type answer struct {
	history.End
	history.Question
	take   func([]byte) error
	buffer bytes.Buffer
	found  bool // a row has been given
}

func (a *answer) row(v any) error {
	a.found = true
	a.buffer.Reset()
	if err := json.MarshalWrite(&a.buffer, v, call.Lenient); err != nil {
		return err
	}
	return a.take(a.buffer.Bytes())
}

// rows returns a function that passes on a row at each call, and cuts the list past the page's limit.
func (a *answer) rows(row func() any) func() error {
	written := 0
	return func() error {
		if written++; a.Page.Limit > 0 && written > a.Page.Limit {
			a.Next = history.More
			return errEnough
		}
		return a.row(row())
	}
}

// limit asks for a row more than the page takes, to tell whether the list is cut.
func (a *answer) limit() fragment {
	if a.Page.Limit == 0 {
		return fragment{}
	}
	return sql("LIMIT ?", a.Page.Limit+1)
}

// Ask implements history.Source.
func (r *Reader) Ask(ctx context.Context, q history.Question, take func(row []byte) error) (history.End, error) {
	if err := q.Check(); err != nil {
		return history.End{}, err
	}
	if what := q.Topic.ForAuditors(); what != "" && r.UID != nil {
		return history.End{}, refusal.Forbidden.Errorf("only root and the group %s may use %s", places.AuditorsGroup, what)
	}
	out := &answer{Question: q, take: take}
	var p *plan
	err := r.checkBacklog(ctx, out)
	if err == nil {
		p, err = r.plan(ctx, q.Filter)
	}
	if err == nil {
		err = map[history.Topic]func(*plan, context.Context, *answer) error{
			history.OfCalls: (*plan).calls, history.OfExport: (*plan).calls, history.OfFindings: (*plan).calls, history.OfTail: (*plan).tail,
			history.OfCounts: (*plan).counts, history.OfCoverage: (*plan).coverage, history.OfSessions: (*plan).sessions,
			history.OfTimeline: (*plan).timeline, history.OfSecrets: (*plan).secrets, history.OfClients: (*plan).clients,
			history.OfChanges: (*plan).changes, history.OfRecords: (*plan).records, history.OfSQL: (*plan).ownSQL, history.OfFingerprint: (*plan).fingerprint,
		}[q.Topic](p, ctx, out)
	}
	if errors.Is(err, errEnough) {
		err = nil
	}
	if err == nil {
		err = r.noteUnjudged(ctx, out)
	}
	return out.End, Explain(r.DB.notice(err), r.UID == nil)
}

// checkBacklog says whose records the calls and sessions of a fleet lack.
func (r *Reader) checkBacklog(ctx context.Context, out *answer) error {
	if r.Refresh != nil || !out.Topic.AboutCalls() && out.Topic != history.OfSQL {
		return nil
	}
	if err := r.DB.CheckCurrent(ctx); err != nil && out.Topic == history.OfSQL {
		return nil // the query names its own tables
	} else if err != nil {
		return err
	}
	backlogs, err := r.DB.Backlogs(ctx, r.Host)
	var hosts []string
	var records uint64
	for _, b := range backlogs {
		const usual = 5 * time.Second
		switch age := time.Since(b.Since); {
		case len(out.Filter.Host) > 0 && !slices.Contains(out.Filter.Host, b.Host):
		case age > usual:
			hosts, records = append(hosts, b.Host), records+b.Records
		default:
			out.LagSeconds = max(out.LagSeconds, int(age/time.Second))
		}
	}
	if hosts = slices.Compact(slices.Sorted(slices.Values(hosts))); len(hosts) > 0 {
		out.Notice = fmt.Sprintf("calls and sessions lack %s of %s, such as %q: upgrade or start their collectors, or run `tooltrail verify --rebuild`",
			english.Plural(int(records), "record", ""), english.Plural(len(hosts), "host", ""), hosts[0])
	}
	return err
}

// Explain words an error for the caller. The server's own words may count or
// quote other users' records, so only auditors get them.
func Explain(err error, auditor bool) error {
	e, ok := errors.AsType[*clickhouse.Exception](err)
	switch {
	case !ok:
		return err
	case !auditor:
		return fmt.Errorf("ClickHouse could not answer (code %d); try again, or ask about less", e.Code)
	}
	var remedy string
	if OutOfMemory(err) {
		remedy = "; ask about less, or raise clickhouse.memory"
	} else if Damaged(err) {
		remedy = "; a file of the store may be damaged, which the embedded engine's collector mends or records, so try again soon"
	}
	message, _, _ := strings.Cut(e.Message, ", Stack trace")
	return errors.New(strings.Replace(err.Error(), e.Error(), "ClickHouse: "+message, 1) + remedy)
}

// object returns stored JSON. What was altered into something else is returned as text in an object.
func object(stored []byte) jsontext.Value {
	if v := jsontext.Value(stored); len(v) == 0 {
		return jsontext.Value("{}")
	} else if v.Kind() == '{' && v.IsValid(call.Lenient) {
		return v
	}
	quoted, _ := jsontext.AppendQuote(nil, bytes.ToValidUTF8(stored, []byte("\uFFFD")))
	return fmt.Appendf(nil, `{"value":%s}`, quoted)
}
