package proof

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/tooltrail/tooltrail/internal/record"
)

// A walk goes through one log in order, and rebuilds its tree.
type walk struct {
	LogReport
	log      *log
	keys     []string        // trusted
	writer   *Writer         // if this is the collector's own log
	finished map[string]bool // removals
	made     func(Subtree)

	next    uint64   // the first seq that is not accounted for
	tree    Run      // over the records before next
	spoilt  bool     // a problem since the last checkpoint has made tree wrong
	bridge  deletion // the last expired subtree that went into tree
	anchors []anchor // still to come, in order
	beyond  uint64   // the size of the largest anchor inside an expired subtree

	sealed     []tlog.Hash // the writer's leaves from sealedFrom on
	sealedFrom uint64

	latest     Checkpoint // the last that was found good
	latestTree Subtrees
	previous   flags
	stopped    bool   // the last checkpoint came straight after a clean stop
	tail       uint64 // the first seq after the last checkpoint
	tailEvents bool   // there are rows after it that are not the collector's
	leftOver   uint64 // rows of an expiry that is under way

	Findings
	err error
}

// An anchor is a root that the log must have, and that its own rows do not give.
type anchor struct {
	size  uint64
	root  tlog.Hash
	given bool // by the user; if not, by the link of a later log
}

func newWalk(l *log, finished map[string]bool, given []Checkpoint) *walk {
	w := &walk{LogReport: LogReport{Log: l.id, Host: l.host}, log: l, finished: finished}
	for _, c := range given {
		w.anchors = append(w.anchors, anchor{c.Size, c.Root, true})
	}
	for _, link := range l.children {
		if len(link.Root) == tlog.HashSize && link.Agreed > 0 {
			w.anchors = append(w.anchors, anchor{link.Agreed, tlog.Hash(link.Root), false})
		}
	}
	slices.SortFunc(w.anchors, func(a, b anchor) int { return cmp.Compare(a.size, b.size) })
	slices.SortFunc(l.blanked, func(a, b [2]uint64) int { return cmp.Compare(a[0], b[0]) })
	slices.SortFunc(l.deleted, func(a, b deletion) int { return cmp.Or(cmp.Compare(a.From, b.From), b.Height-a.Height) })
	if l.link != nil {
		w.Parent = l.link.Parent
	}
	return w
}

func (w *walk) run(ctx context.Context, source Source, slots []slot, progress func()) error {
	err := eachWindow(ctx, source, w.log, slots, func(rows *window) error {
		for i := range rows.slots {
			if s := &rows.slots[i]; s.rows > 0 {
				w.row(rows.from+uint64(i), s, rows)
			}
		}
		w.Records += rows.rows
		progress()
		return w.err
	})
	if err != nil {
		return err
	}
	w.finish()
	return w.err
}

func (w *walk) problem(kind string, from, to uint64, detail string) {
	w.Add(Problem{kind, w.Log, from, to, detail})
}

// sealedLeaf returns the leaf that the collector's own tree has, or zeros.
func (w *walk) sealedLeaf(seq uint64) tlog.Hash {
	if w.writer == nil {
		return tlog.Hash{}
	}
	if seq < w.sealedFrom || seq-w.sealedFrom >= uint64(len(w.sealed)) {
		size := w.writer.Tree.Size()
		if seq >= size || w.err != nil {
			return tlog.Hash{}
		}
		w.sealedFrom = seq
		if w.sealed, w.err = w.writer.Tree.Leaves(record.Range{From: seq, To: min(seq+4096, size)}); w.err != nil {
			return tlog.Hash{}
		}
	}
	return w.sealed[seq-w.sealedFrom]
}

func (w *walk) row(seq uint64, s *slot, rows *window) {
	if w.writer != nil && seq >= w.writer.Tree.Size() || s.flags&badCheck != 0 && seq > w.next && seq > w.log.checkpoint && w.writer == nil {
		w.problem(Added, seq, seq+1, "the collector never sealed it")
		return
	}
	w.advance(seq)
	if s.rows > 1 {
		w.problem(Added, seq, seq+1, "more than one row has this seq")
	}
	sealed := w.sealedLeaf(seq)
	known := sealed != tlog.Hash{}
	sound := s.flags&badCheck == 0 && (!known || sealed == s.leaf)
	if from, moved := rows.moved[seq]; !sound && moved {
		w.problem(Reordered, seq, seq+1, fmt.Sprint("it was sealed as record ", from))
	} else if !sound {
		w.problem(Changed, seq, seq+1, "it is not what was sealed")
	}
	if seq < w.next { // in an expired subtree, where only the collector can check a row
		if sound && !known && w.finished[w.bridge.removal] {
			w.problem(Added, seq, seq+1, "it expired and was deleted")
		} else if !known {
			w.leftOver++
		}
		return
	}
	if sound && s.flags&erased != 0 {
		if s.flags&sealedErased != 0 || w.mayBeBlank(seq) {
			w.Erased++
		} else {
			w.problem(Blanked, seq, seq+1, "its content is gone, and no signed erasure or expiry covers it")
		}
	}
	if sound && s.flags&signs != 0 {
		w.checkpoint(seq, rows.checkpoints[seq])
	} else {
		w.Unsigned, w.tailEvents = w.Unsigned+1, w.tailEvents || s.flags&own == 0
	}
	if w.previous = s.flags; !known {
		sealed, w.spoilt = s.leaf, w.spoilt || !sound
	}
	w.add(Subtree{From: seq, Hash: sealed})
}

func (w *walk) mayBeBlank(seq uint64) bool {
	for len(w.log.blanked) > 0 && w.log.blanked[0][1] <= seq {
		w.log.blanked = w.log.blanked[1:]
	}
	return len(w.log.blanked) > 0 && w.log.blanked[0][0] <= seq
}

// advance accounts for the records before seq that have no row, and for an
// expired subtree that begins at seq.
func (w *walk) advance(seq uint64) {
	for w.next <= seq {
		for len(w.log.deleted) > 0 && w.log.deleted[0].From < w.next {
			w.log.deleted = w.log.deleted[1:]
		}
		to := seq
		if len(w.log.deleted) > 0 {
			if d := w.log.deleted[0]; d.From == w.next {
				w.bridge, w.previous, w.Expired = d, 0, w.Expired+d.To()-d.From
				w.add(d.Subtree)
				continue
			}
			to = min(to, w.log.deleted[0].From)
		}
		if to == w.next {
			return
		}
		w.missing(to)
	}
}

func (w *walk) missing(to uint64) {
	detail := "the store has no such row"
	for _, gap := range w.log.gaps {
		if gap.From < to && gap.To > w.next && (gap.Cause == record.GapLost || gap.Cause == record.GapRefused) {
			detail = fmt.Sprintf("the collector reported %s for %s: %s", gap.Cause, records(gap.From, gap.To), plain(gap.Detail))
		}
	}
	w.problem(Missing, w.next, to, detail)
	for w.writer != nil && w.next < min(to, w.writer.Tree.Size()) && w.err == nil {
		sealed := w.sealedLeaf(w.next)
		w.spoilt = w.spoilt || sealed == tlog.Hash{}
		w.add(Subtree{From: w.next, Hash: sealed})
	}
	w.next, w.spoilt, w.previous = to, w.spoilt || w.next < to, 0
}

func (w *walk) add(s Subtree) {
	if !w.tree.Add(s, w.made) { // records are missing before it
		w.tree = Run{}
		w.tree.Add(s, w.made)
	}
	w.next = s.To()
	for len(w.anchors) > 0 && w.anchors[0].size <= w.next {
		w.anchor(w.anchors[0])
		w.anchors = w.anchors[1:]
	}
}

func (w *walk) anchor(a anchor) {
	root := w.tree.root()
	switch {
	case w.spoilt:
		return
	case a.size == w.next:
	case w.writer != nil && w.err == nil:
		root, w.err = tlog.TreeHash(int64(a.size), w.writer.Tree)
	default:
		if a.given {
			w.beyond = a.size
		}
		return
	}
	switch {
	case root != a.root && a.given:
		w.problem(Changed, w.Anchored, a.size, "they do not have the hash in the checkpoint given, so history was rewritten after it was made")
	case root != a.root:
		w.problem(Changed, w.tail, a.size, "they do not have the hash that a later log recorded for them")
	case a.given:
		w.Anchored = a.size
		fallthrough
	default:
		if a.size > w.Signed {
			w.Signed, w.tail, w.Unsigned, w.tailEvents = a.size, max(w.tail, a.size), w.next-a.size, false
		}
	}
}

func (w *walk) checkpoint(seq uint64, text string) {
	var note CheckpointNote
	_ = json.Unmarshal([]byte(text), &note) // which leaves no signature
	c, err := OpenCheckpoint(note.Checkpoint, w.keys...)
	signed, misfit := note.Signed(seq)
	if err != nil && w.Key == "" {
		w.Unsigned++
		return // finish says so, once
	} else if err != nil {
		w.problem(Untrusted, seq, seq+1, "it is a checkpoint, but "+err.Error())
		return
	} else if c.Log != w.Log || c.Size != seq || misfit != nil || signed.root() != c.Root {
		w.problem(Changed, seq, seq+1, "it is a checkpoint of something else")
		return
	}
	if !w.spoilt && w.tree.root() != c.Root {
		w.problem(Changed, min(w.Signed, seq-1), seq, fmt.Sprint("at least one of them is not what checkpoint record ", seq, " signed"))
	}
	w.tree, w.spoilt, w.Signed, w.SignedAt = signed, false, seq, c.Time
	w.latest, w.latestTree = c, signed.Subtrees()
	w.tail, w.Unsigned, w.tailEvents, w.stopped = seq+1, 0, false, w.previous&stop != 0
}

// finish judges the log's end, and what no one row shows.
func (w *walk) finish() {
	var end uint64
	if w.writer != nil {
		end = w.writer.Stored
	}
	for _, a := range w.anchors {
		end = max(end, a.size)
	}
	last := w.next
	w.advance(end)

	// Rows that no checkpoint covers are those of the last minutes, unless the
	// collector is known not to have gone on.
	foreign := w.stopped && w.tailEvents && w.writer == nil
	for _, link := range w.log.children {
		foreign = foreign || link.Live && w.tail <= link.Agreed
		if link.Held > link.Agreed {
			w.problem(Changed, link.Agreed, link.Held, "the collector had stored them, and then found others in their place")
		}
	}
	if foreign && last > w.tail && len(w.Problems) == 0 {
		w.problem(Added, w.tail, last, "no checkpoint covers them, and the collector had stopped writing to this log")
	}
	switch {
	case w.log.rows == 0:
	case w.log.key == "" && w.Signed == 0:
		w.problem(Untrusted, 0, 0, "no checkpoint covers any of it")
	case w.Key == "" && w.log.key != "":
		w.problem(Untrusted, 0, 0, "its key is not trusted; if it is one of yours, pass it with --key: "+plain(w.log.key))
	}
	if w.beyond > w.Anchored {
		w.problem(Missing, 0, 0, fmt.Sprintf("the checkpoint given ends at record %d, among records that have expired; give a later one", w.beyond-1))
	}
	if w.leftOver > 0 {
		w.Notices = append(w.Notices, "an expiry is under way: "+count(w.leftOver, "row")+" that it deletes could not be checked")
	}
	for _, gap := range w.log.gaps {
		if gap.Cause == record.GapResent && len(w.Notices) < maxProblems {
			w.Notices = append(w.Notices, "the store once lost "+records(gap.From, gap.To)+", and the collector sent again those that it still had")
		}
	}
}
