package ingest

import (
	"cmp"
	"time"

	"github.com/tooltrail/tooltrail/internal/analysis/describe"
	"github.com/tooltrail/tooltrail/internal/record"
)

// How far a start looks back for the scripts that sessions have written.
const (
	recalledRecords = 10_000
	recalledBytes   = 32 << 20 // past which it skips half of what is left
)

// recall learns again what the ledger's last records wrote, so that a restart
// between the writing of a script and its running hides nothing.
func (c *Ingest) recall() {
	l := c.Logbook.Ledger
	head := l.Head()
	at := head
	for back := min(head.Seq, recalledRecords); back > 0; back = (head.Seq - at.Seq) / 2 {
		at.Seq = head.Seq - back
		reader := l.NewReader(at)
		for size := 0; size < recalledBytes; {
			frame, more, err := reader.Next()
			if err != nil || !more { // the sinks report a ledger that cannot be read
				reader.Close()
				return
			}
			size += len(frame.Body)
			c.recallRecord(frame.Body)
		}
		at = reader.Position()
		reader.Close()
	}
}

func (c *Ingest) recallRecord(body []byte) {
	defer func() { _ = recover() }() // such a call was flagged when it came
	var r record.Record
	if r.Decode(body) != nil || len(r.FilesWritten) == 0 || r.Repeated && r.Outcome == record.OK {
		return
	}
	c.drafts.Note(&r, describe.Call(&r.Event).Drafts)
}

// isGone reports whether a record's content has been erased, or is due to expire.
func (c *Ingest) isGone(r *record.Record) bool {
	retention := c.Settings().Retention
	keep := time.Duration(cmp.Or(retention.Content, retention.Facts))
	return keep > 0 && time.Since(r.Received) > keep || c.Book.Covers(r)
}

// Forget lets go of the texts that an erasure has reached.
func (c *Ingest) Forget() {
	c.drafts.Sweep()
	c.pipeline.Load().reviews.Clear()
}
