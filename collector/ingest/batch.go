package ingest

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tooltrail/tooltrail/internal/analysis/guard"
	"github.com/tooltrail/tooltrail/internal/capture/spool"
	"github.com/tooltrail/tooltrail/internal/capture/wire"
	"github.com/tooltrail/tooltrail/internal/host/identity"
	"github.com/tooltrail/tooltrail/internal/ledger"
	"github.com/tooltrail/tooltrail/internal/record"

	"github.com/tooltrail/tooltrail/internal/call"
	"github.com/tooltrail/tooltrail/internal/host/state"
)

const (
	batchBytes = 1 << 20
	// What is kept of each of an event's texts and lists when its user is over budget.
	overBudgetInput = 2 << 10
	// A hook's clock is the collector's, so a time further off than this is a false claim.
	hookSkew = 10 * time.Minute
	// How long events that may be repeats wait for the index of seen events.
	indexWait = 30 * time.Second
)

// A batch gathers sealed events from any source for one append. Its memory is reused.
type batch struct {
	*Ingest
	entries []ledger.Entry
	arena   []byte // holds the entries' bodies
	bytes   int
	route   string
	current record.Record
	ack     wire.Ack
	ended   []call.Key // of the calls that a hook's payload ends
}

// An origin is what a source knows of an event, beside the sender's claims in it.
type origin struct {
	peer      identity.Peer
	route     string
	id        record.ID
	time      time.Time
	journaled bool
	strict    bool // the hook is a strict guard
	// tell is set if the hook is a guard. It passes a verdict on, unless the time
	// for that is over, and returns what the client was told.
	tell func(verdict wire.Ack) (wire.Verdict, error)
}

func (b *batch) full() bool { return b.bytes >= batchBytes }

func (b *batch) reset() {
	b.drop()
	b.ack, b.ended, b.current = wire.Ack{}, nil, record.Record{}
	if cap(b.arena) > 64<<10 {
		b.arena, b.entries = nil, nil
	}
}

func (b *batch) drop() {
	clear(b.entries)
	b.entries, b.arena, b.bytes = b.entries[:0], b.arena[:0], 0
}

// commit returns when the batch is durable.
func (b *batch) commit() error {
	if len(b.entries) == 0 {
		return nil
	}
	defer b.drop()
	started := time.Now()
	added, err := b.Book.Admit(b.entries, b.Logbook.Append)
	for errors.Is(err, ledger.ErrIndexing) && time.Since(started) < indexWait {
		time.Sleep(indexWait / 1000)
		added, err = b.Book.Admit(b.entries, b.Logbook.Append)
	}
	if err != nil {
		b.pipeline.Load().inputs.Clear() // no later event may count as a repeat of these
		return err
	}
	if added > 0 && b.route == record.RouteTranscript {
		b.newTranscripts.Store(true)
	}
	b.ack.Added += uint32(added)
	b.ack.Repeats += uint32(len(b.entries) - added)
	b.Counts.Committed(b.route, added, len(b.entries)-added, time.Since(started))
	return nil
}

// add passes an event through the pipeline.
func (b *batch) add(ctx context.Context, p *pipeline, e record.Event, o origin) error {
	now := time.Now()
	r := &b.current
	*r = record.Record{ID: o.id, Received: now, Time: o.time, Route: o.route, Host: b.Logbook.Host, Event: e, Journaled: o.journaled}
	if o.time.After(now.Add(time.Minute)) || o.time.Year() < 2020 || o.route == record.RouteSocket && now.Sub(o.time) > hookSkew {
		r.Time = now
	}
	o.peer.Attribute(r)
	found, review := p.process(r)
	if found {
		b.ack.WithSecrets++
	}
	if o.tell != nil && guard.Decides(&r.Event, o.strict) {
		decision := guard.Decide(review.matched, review.understood, o.strict)
		told, err := o.tell(wire.Ack{Verdict: decision.Verdict, Text: decision.Output(r.Kind)})
		if err != nil {
			return err
		}
		guard.Told{Verdict: told, Strict: o.strict}.Record(r, decision)
	}
	p.drafts.Note(r, review.drafts)
	entry := b.seal(r)
	switch budget := b.quotas.of(r.UID).budget; {
	case r.Live():
		if !budget.AllowN(now, len(entry.Body)) {
			r.Shrink(overBudgetInput)
			entry = b.seal(r)
		}
	case !IsAdmin(r.UID): // an import can wait, so nothing of it is cut
		if err := b.Charge(ctx, r.UID, len(entry.Body)); err != nil {
			return err
		}
	}
	if o.route == record.RouteSocket && call.Ends(r) {
		key, _ := call.KeyOf(r)
		b.ended = append(b.ended, key)
	}
	b.arena = b.arena[:min(len(b.arena)+len(entry.Body), cap(b.arena))]
	b.entries, b.bytes, b.route = append(b.entries, entry), b.bytes+len(entry.Body), o.route
	return nil
}

// seal encodes a record in the arena's free space.
func (b *batch) seal(r *record.Record) ledger.Entry {
	if need := len(r.Input) + len(r.Text) + len(r.Detail) + len(r.Error) + len(r.AddedContent.Patch) + 1024; cap(b.arena)-len(b.arena) < need {
		b.arena = make([]byte, 0, max(need, min(2*cap(b.arena), 2*batchBytes)))
	}
	r.Pack()
	return ledger.Seal(r, b.arena[len(b.arena):])
}

// addPayload adds the events of a hook payload or a line of the recipe.
func (b *batch) addPayload(ctx context.Context, head, tail []byte, cut int, o origin) error {
	p := b.pipeline.Load()
	events, claimed := p.Parse(head, tail, cut)
	id := o.id
	if o.route == record.RouteImport && o.time.IsZero() {
		id, o.time = importID(b.Keys, id, events[0].Session), claimed
	}
	for i := range events {
		o.id = id.Nth(i)
		if err := b.add(ctx, p, events[i], o); err != nil {
			return err
		}
	}
	return nil
}

// importID turns the hash of an imported line into an id. The key keeps it from
// being used to guess a redacted password, and a session's ids share a prefix.
func importID(k state.Keys, hash record.ID, session string) (id record.ID) {
	var stack [128]byte
	prefix := sha256.Sum256(append(append(stack[:0], k.ID...), record.Head(session, 64)...))
	rest := sha256.Sum256(append(append(stack[:0], k.ID...), hash[:]...))
	copy(id[:6], prefix[:])
	copy(id[6:], rest[:])
	return id
}

func (b *batch) addEnvelope(ctx context.Context, e spool.Envelope, peer identity.Peer, route string) error {
	p := b.pipeline.Load()
	p.Admit(&e.Event)
	o := origin{peer: peer, route: route, id: e.ID, time: time.UnixMilli(e.UnixMS), journaled: e.Journaled}
	var told wire.Verdict
	if e.Blocked {
		told, o.strict = wire.Unanswered, true
	} else if e.Told != "" {
		told = wire.Verdict(e.Told[0])
	}
	if told != 0 {
		o.tell = func(wire.Ack) (wire.Verdict, error) { return told, nil }
	}
	return b.add(ctx, p, e.Event, o)
}

func (b *batch) addFrame(ctx context.Context, o origin, h wire.Header, body []byte) error {
	peer := o.peer
	o.route, o.id, o.time = record.RouteImport, h.ID, time.UnixMilli(h.UnixMS)
	head, tail := h.Split(body)
	switch h.Type {
	case wire.Hook:
		o.route = record.RouteSocket
	case wire.Imported:
		o.time = time.Time{}
	case wire.OldRecipe:
		if len(head) < 4 {
			return wire.ErrProtocol
		}
		o.peer, head = identity.Owner(binary.BigEndian.Uint32(head)), head[4:]
		if o.peer.UID != peer.UID && !IsAdmin(peer.UID) {
			return errors.New("only root may import another user's entries")
		}
	case wire.Transcript:
		var e record.Event
		if json.Unmarshal(body, &e, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) != nil || !strings.HasPrefix(e.Kind, "Transcript") {
			return errors.New("a transcript frame holds no transcript event")
		}
		p := b.pipeline.Load()
		p.Admit(&e)
		o.route, o.peer = record.RouteTranscript, identity.Owner(peer.UID) // the importer's login is not the session's
		return b.add(ctx, p, e, o)
	}
	return b.addPayload(ctx, head, tail, int(h.Cut), o)
}
