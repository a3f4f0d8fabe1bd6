package journal

import (
	"hash/maphash"
	"strings"
	"time"

	"github.com/tooltrail/tooltrail/internal/event"
	"github.com/tooltrail/tooltrail/internal/recent"
)

// Hooks run side by side, so a better witness may still be on its way.
const (
	shortWait = time.Second      // after a refusal or an interrupt
	longWait  = 10 * time.Second // after a batch result that looks like output
	maxOpen   = 4096
)

// calls decides when a call has finished, so that it gets exactly one line.
type calls struct {
	seed       maphash.Seed
	done       *recent.Map[uint64, struct{}]
	interrupts *recent.Map[uint64, string] // by prompt, the outcome of its open calls
	open       map[uint64]*openCall
}

type openCall struct {
	body    []byte // the best record so far, shortened
	seq     uint64
	prompt  uint64
	outcome string
	due     time.Time // when it gets its line, unless a better witness comes; or zero
}

func newCalls() *calls {
	return &calls{
		seed: maphash.MakeSeed(), open: map[uint64]*openCall{},
		done: recent.New[uint64, struct{}](1 << 16), interrupts: recent.New[uint64, string](1 << 10),
	}
}

func (c *calls) key(uid uint32, session, id string) uint64 {
	return maphash.Comparable(c.seed, struct {
		uid         uint32
		session, id string
	}{uid, session, id})
}

func (c *calls) callKey(r *event.Record) uint64 {
	if r.ToolUseID == "" {
		return c.key(r.UID, r.Session, string(r.ID[:]))
	}
	return c.key(r.UID, r.Session, r.ToolUseID)
}

// see takes the next record, and reports whether to write its line now.
func (c *calls) see(r *event.Record) bool {
	if r.Kind == event.Interrupt {
		prompt := c.key(r.UID, r.Session, r.PromptID)
		c.interrupts.Put(prompt, strings.Clone(r.Outcome), 1)
		for _, call := range c.open {
			if call.prompt == prompt && call.due.IsZero() {
				call.outcome, _ = c.interrupts.Get(prompt)
				call.due = r.Received.Add(shortWait)
			}
		}
		return false
	}
	if r.Kind != event.PreToolUse && r.Kind != event.PostToolBatch && !r.Ends() {
		return false
	}
	key := c.callKey(r)
	if _, done := c.done.Get(key); done {
		delete(c.open, key)
		return false
	}
	switch {
	case r.Journaled || r.Ends() && r.Kind != event.PostToolBatch:
		c.finish(key)
		return !r.Journaled
	case r.Kind == event.PostToolBatch && r.Ends():
		c.hold(key, r).due = r.Received.Add(shortWait)
	case r.Kind == event.PostToolBatch && r.Tool != "":
		if r.Outcome == "" {
			r.Outcome = event.Denied // with no Post event, it did not run
		}
		c.hold(key, r).due = r.Received.Add(longWait)
	case r.Kind == event.PreToolUse && c.open[key] == nil:
		call := c.hold(key, r)
		if outcome, ok := c.interrupts.Get(call.prompt); ok {
			call.outcome, call.due = outcome, r.Received.Add(shortWait)
		}
	}
	return false
}

func (c *calls) finish(key uint64) {
	delete(c.open, key)
	c.done.Put(key, struct{}{}, 1)
}

func (c *calls) hold(key uint64, r *event.Record) *openCall {
	if len(c.open) >= maxOpen {
		// Calls that never ended make room. They are unfinished, and get no line.
		for old, call := range c.open {
			if call.due.IsZero() && call.seq+maxOpen/2 < r.Seq {
				delete(c.open, old)
			}
		}
	}
	short := event.Record{Time: r.Time, UID: r.UID, User: r.User, Event: r.Event}
	short.Error, short.Text, short.Detail = "", "", nil
	if len(short.Input) > MaxLine {
		var cut int
		short.Input, cut = event.Shorten(short.Input, MaxLine, 32)
		short.CutBytes += event.Size(cut)
	}
	call := &openCall{body: short.Draft(make([]byte, 0, 512+len(short.Input))).Body, seq: r.Seq, prompt: c.key(r.UID, r.Session, r.PromptID)}
	c.open[key] = call
	return call
}

// overdue removes and returns the calls whose wait is over at now, and says when the next one's is.
func (c *calls) overdue(now time.Time) (records []event.Record, next time.Time) {
	crowded := len(c.open) > maxOpen
	for key, call := range c.open {
		switch {
		case call.due.IsZero():
		case call.due.After(now) && call.due.Sub(now) <= longWait && !crowded: // later still, the clock went back
			if next.IsZero() || call.due.Before(next) {
				next = call.due
			}
		default:
			r := event.Record{Seq: call.seq}
			_ = r.Decode(call.body) // hold made it
			if call.outcome != "" {
				r.Outcome = call.outcome
			}
			if _, done := c.done.Get(key); !done {
				records = append(records, r)
			}
			c.finish(key)
		}
	}
	return records, next
}
