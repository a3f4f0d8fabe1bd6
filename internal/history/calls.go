package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	ch "github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/ext"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tooltrail/tooltrail/sinks/clickhouse"
)

// A Call is one use of a tool, as its best witnesses tell it. Its JSON names are
// columns of the calls view, which docs/queries.md explains.
type Call struct {
	Time           time.Time      `json:"time"`
	Host           string         `json:"host"`
	UID            uint32         `json:"uid"`
	User           string         `json:"user"`
	LoginUser      string         `json:"login_user"`
	Session        string         `json:"session"`
	PromptID       string         `json:"prompt_id"`
	ToolUseID      string         `json:"tool_use_id"`
	AgentID        string         `json:"agent_id"`
	AgentType      string         `json:"agent_type"`
	Cwd            string         `json:"cwd"`
	Tool           string         `json:"tool"`
	Input          jsontext.Value `json:"input"` // an object, which may repeat a name
	Outcome        string         `json:"outcome"`
	Error          string         `json:"error"`
	ExitCode       int32          `json:"exit_code"`
	DurationMS     uint32         `json:"duration_ms"`
	Background     bool           `json:"background"`
	PermissionMode string         `json:"permission_mode"`
	Approval       string         `json:"approval"`
	Verdict        string         `json:"verdict"`
	Rules          []string       `json:"rules"` // the most severe first
	Severities     []string       `json:"severities"`
	Programs       []string       `json:"programs"`
	FilesRead      []string       `json:"files_read"`
	FilesWritten   []string       `json:"files_written"`
	Remotes        []string       `json:"remotes"`
	MCPServer      string         `json:"mcp_server"`
	Secrets        []string       `json:"secrets"` // kind:fingerprint
	SpawnedAgent   string         `json:"spawned_agent"`
	SeenBy         string         `json:"seen_by"`
	Disputed       bool           `json:"disputed"`
	CutBytes       uint32         `json:"cut_bytes"`
	Erased         bool           `json:"erased"`
}

// A ref says where a call's events are. It never leaves the store's side, because
// record numbers would tell a user how busy the others are.
type ref struct {
	time    int64
	key     uint64
	session string
	outcome string // which may rest on events that are not the call's own
	log     string
	seqs    []uint64
	bytes   uint64
}

// errEnough ends a stream of rows early.
var errEnough = errors.New("enough rows")

// refs returns a window's first wanted calls in order, or all if limit is 0.
func (s *Store) refs(ctx context.Context, p *plan, win *window, forward bool, limit int) (refs []ref, err error) {
	order := "ORDER BY time DESC, log DESC, seqs[1] DESC"
	if forward {
		order = "ORDER BY time, log, seqs[1]"
	}
	if limit > 0 {
		order += fmt.Sprintf(" LIMIT %d", limit)
	}
	key := strings.Replace(callKey, "seq", "seqs[1]", 1)
	var r ref
	err = s.join(ctx, p, win, query{"SELECT toUnixTimestamp64Milli(time), " + key + ", session, outcome, log, seqs, input_bytes", order},
		[]any{&r.time, &r.key, &r.session, &r.outcome, &r.log, &r.seqs, &r.bytes},
		func() error { refs = append(refs, r); return nil })
	return refs, err
}

// A cursor is a place in a list: past skip rows of one time.
type cursor struct {
	time int64
	skip int
}

func parseCursor(text string) (c cursor, err error) {
	if text != "" {
		if _, err := fmt.Sscanf(text, "%d.%d", &c.time, &c.skip); err != nil || c.skip < 1 || c.skip > 1<<30 || c.time < earliest || c.time >= latest {
			return c, badRequest(errors.New("the cursor is not one that an earlier answer gave"))
		}
	}
	return c, nil
}

func (c cursor) String() string { return fmt.Sprintf("%d.%d", c.time, c.skip) }

// page passes take each window's refs of one page, and says whether more follow.
func (s *Store) page(ctx context.Context, p *plan, page Page, take func([]ref) error) (next string, err error) {
	at, err := parseCursor(page.Cursor)
	if err != nil {
		return "", err
	}
	skip, left, forward := at.skip, page.Limit, page.OldestFirst
	if skip > 0 && forward {
		p.since = max(p.since, at.time)
	} else if skip > 0 {
		p.until = min(p.until, at.time+1)
	}
	w, err := s.walk(ctx, p, forward, page.Limit)
	for err == nil {
		var win *window
		if win, err = w.next(ctx); win == nil || err != nil {
			break
		}
		limit := 0
		if page.Limit > 0 {
			limit = skip + left + 1
		}
		refs, err := s.refs(ctx, p, win, forward, limit)
		if err != nil {
			return "", err
		}
		for ; skip > 0 && len(refs) > 0 && refs[0].time == at.time; skip-- {
			refs = refs[1:]
		}
		more := page.Limit > 0 && len(refs) > left
		if more {
			refs = refs[:left]
		}
		for _, r := range refs {
			if r.time != at.time {
				at = cursor{time: r.time}
			}
			at.skip++
		}
		left -= len(refs)
		if err := take(refs); err != nil || more {
			return at.String(), err
		}
	}
	return "", err
}

func (s *Store) calls(ctx context.Context, q Question, out *answer) error {
	p, err := s.plan(ctx, q.Filter)
	if err != nil {
		return err
	}
	out.Next, err = s.page(ctx, p, q.Page, func(refs []ref) error {
		return s.fetch(ctx, refs, func(_ ref, c *Call) error { return out.row(c) })
	})
	return err
}

// fetch reads whole calls in the order of their refs, a bounded number of bytes at a time.
func (s *Store) fetch(ctx context.Context, refs []ref, take func(ref, *Call) error) error {
	const mostCalls, mostBytes = 8192, 24 << 20
	for len(refs) > 0 {
		n, bytes := 0, uint64(0)
		for ; n < min(len(refs), mostCalls) && bytes < mostBytes; n++ {
			bytes += refs[n].bytes
		}
		calls, err := s.whole(ctx, refs[:n])
		if err != nil {
			return err
		}
		for _, r := range refs[:n] {
			if c := calls[place{r.log, r.seqs[0]}]; c != nil { // unless it has just expired
				c.Outcome = r.outcome
				if err := take(r, c); err != nil {
					return err
				}
			}
		}
		refs = refs[n:]
	}
	return nil
}

type place struct {
	log string
	seq uint64
}

func (s *Store) whole(ctx context.Context, refs []ref) (map[place]*Call, error) {
	records, err := ext.NewTable("wanted_records", ext.Column("log", "String"), ext.Column("seq", "UInt64"))
	for _, r := range refs {
		for i := 0; i < len(r.seqs) && err == nil; i++ {
			err = records.Append(r.log, r.seqs[i])
		}
	}
	if err != nil {
		return nil, err
	}
	ctx = ch.Context(ctx, ch.WithExternalTable(records))

	var c Call
	var input string
	var at place
	columns, into := columnsOf(&c)
	into[slices.Index(columns, "input")] = &input
	columns[slices.Index(columns, "outcome")] = "''" // the ref has it
	head, calls := "SELECT "+strings.Join(columns, ", ")+", log, seqs[1]", make(map[place]*Call, len(refs))
	source := clickhouse.Narrowing{Events: "(log, seq) IN wanted_records"}.Calls(head)
	return calls, s.rows(ctx, head+" FROM ("+source+")", append(into, &at.log, &at.seq), func() error {
		call := c
		call.Input, calls[at] = object(input), &call
		return nil
	})
}

// columnsOf returns the JSON names of a struct's fields, and pointers to them.
func columnsOf(row any) (names []string, into []any) {
	for field, value := range reflect.ValueOf(row).Elem().Fields() {
		names, into = append(names, field.Tag.Get("json")), append(into, value.Addr().Interface())
	}
	return names, into
}

// object returns stored JSON. What was altered into something else is returned as text in an object.
func object(stored string) jsontext.Value {
	if v := jsontext.Value(cmp.Or(stored, "{}")); v.Kind() == '{' && v.IsValid(Lenient) {
		return v
	}
	quoted, _ := jsontext.AppendQuote(nil, strings.ToValidUTF8(stored, "\uFFFD"))
	return fmt.Appendf(nil, `{"value":%s}`, quoted)
}
