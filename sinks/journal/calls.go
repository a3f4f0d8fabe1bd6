package journal

import (
	"cmp"
	"hash/maphash"
	"slices"
	"strings"
	"time"

	"github.com/tooltrail/tooltrail/internal/call"
	"github.com/tooltrail/tooltrail/internal/capture/journald"
	"github.com/tooltrail/tooltrail/internal/jsonscan"
	"github.com/tooltrail/tooltrail/internal/recent"
	"github.com/tooltrail/tooltrail/internal/record"
)

const maxOpen = 4096

// calls gathers the events of open calls, so that each call gets exactly one line.
type calls struct {
	seed  maphash.Seed
	done  *recent.Map[uint64, struct{}]
	clues call.Context
	open  map[uint64]*openCall
}

type openCall struct {
	call.Witnesses
	row call.Row
	due time.Time // when it gets its line, unless a better witness comes; or zero
}

func newCalls() *calls {
	return &calls{seed: maphash.MakeSeed(), open: map[uint64]*openCall{}, done: recent.New[uint64, struct{}](1 << 16), clues: call.Context{}}
}

func (c *calls) digest(key call.Key) uint64 { return maphash.Comparable(c.seed, key) }

// see takes the next record, and returns its call if that gets its line now.
func (c *calls) see(r *record.Record) *call.Row {
	for _, topic := range call.TopicsOf(r) {
		c.learn(topic, r)
	}
	key, ok := call.KeyOf(r)
	if !ok || r.Kind == record.UserPromptSubmit {
		return nil
	}
	digest := c.digest(key)
	if _, done := c.done.Get(digest); done || r.Journaled {
		c.finish(digest)
		return nil
	}
	open := c.open[digest]
	if open == nil {
		c.makeRoom(r.Seq)
		open = &openCall{}
		c.open[digest] = open
	}
	if open.Len() < call.MostEvents {
		open.Add(shortened(r))
	}
	if open.update(c.clues, r.Received); open.row.Certainty != call.Certain {
		return nil
	}
	c.finish(digest)
	return &open.row
}

func (o *openCall) update(clues call.Context, now time.Time) {
	before := o.row.Certainty
	if o.row = o.Row(clues); o.row.Certainty != before {
		o.due = now.Add(o.row.Certainty.Wait())
	}
}

func (c *calls) learn(topic call.Topic, r *record.Record) {
	if len(c.clues) >= maxOpen {
		clear(c.clues) // they matter for the moment in which hooks overtake each other
	}
	topic.Session = strings.Clone(topic.Session)
	c.clues.Add(topic, r)
	for _, open := range c.open {
		if open.row.Contextual && open.row.Session == topic.Session && slices.Contains(open.row.Topics(), topic) {
			open.update(c.clues, r.Received)
		}
	}
}

// shortened returns what a line needs of a record, in memory of its own.
func shortened(r *record.Record) *record.Record {
	short := record.Record{ID: r.ID, Time: r.Time, Route: r.Route, UID: r.UID, User: r.User, Event: r.Event}
	short.Error, short.Text, short.Detail = record.Head(short.Error, 4), "", nil
	if len(short.Input) > journald.MaxLine {
		var cut int
		short.Input, cut = jsonscan.Shorten(short.Input, journald.MaxLine, 32)
		short.CutBytes += record.Size(cut)
	}
	_ = short.Decode(short.Draft(make([]byte, 0, 512+len(short.Input))).Body) // it was just encoded
	short.Log, short.Seq = r.Log, r.Seq
	return &short
}

func (c *calls) finish(digest uint64) {
	delete(c.open, digest)
	c.done.Put(digest, struct{}{}, 1)
}

// makeRoom forgets calls that never ended. They are unfinished, and get no line.
func (c *calls) makeRoom(seq uint64) {
	if len(c.open) < maxOpen {
		return
	}
	for digest, open := range c.open {
		if open.due.IsZero() && open.row.Seq+maxOpen/2 < seq {
			delete(c.open, digest)
		}
	}
}

// overdue removes and returns the calls whose wait is over at now, and says when the next one's is.
func (c *calls) overdue(now time.Time) (rows []*call.Row, next time.Time) {
	crowded := len(c.open) > maxOpen
	for digest, open := range c.open {
		switch {
		case open.due.IsZero():
		case open.due.After(now) && open.due.Sub(now) <= call.Doubtful.Wait() && !crowded: // later still, the clock went back
			if next.IsZero() || open.due.Before(next) {
				next = open.due
			}
		default:
			if _, done := c.done.Get(digest); !done {
				rows = append(rows, &open.row)
			}
			c.finish(digest)
		}
	}
	slices.SortFunc(rows, func(a, b *call.Row) int { return cmp.Compare(a.Seq, b.Seq) })
	return rows, next
}
