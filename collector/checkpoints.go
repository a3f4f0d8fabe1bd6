package collector

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	sd "github.com/coreos/go-systemd/v22/journal"
	"github.com/google/renameio/v2"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/tooltrail/tooltrail/internal/deliver"
	"github.com/tooltrail/tooltrail/internal/event"
	"github.com/tooltrail/tooltrail/internal/ledger"
	"github.com/tooltrail/tooltrail/internal/proof"
)

// checkpoints holds the signing key and what it signed last.
type checkpoints struct {
	signer proof.Signer

	mu           sync.Mutex
	latest       proof.Checkpoint
	signedAt     time.Time
	publishError error

	// Until the store has agreed with the ledger, the state folder may be an old
	// copy, whose checkpoints would contradict the real ones wherever they went.
	agreed    atomic.Bool
	toJournal outbox
	toPublish outbox
}

// An outbox holds the checkpoints that are yet to go somewhere. When it is full
// the oldest gives way, since each covers all that came before.
type outbox chan proof.Checkpoint

func (o outbox) put(c proof.Checkpoint) {
	for {
		select {
		case o <- c:
			return
		default:
			o.take()
		}
	}
}

func (o outbox) take() (c proof.Checkpoint, ok bool) {
	select {
	case c = <-o:
		return c, true
	default:
		return c, false
	}
}

func (c *Collector) newCheckpoints() (*checkpoints, error) {
	s := &checkpoints{toJournal: make(outbox, 16), toPublish: make(outbox, 16)}
	path := filepath.Join(c.Places.State, "keys", "checkpoint")
	saved, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		var text string
		if s.signer, text, err = proof.NewSigner(rand.Reader, c.host); err == nil {
			err = renameio.WriteFile(path, []byte(text), 0o600, renameio.WithTempDir(filepath.Dir(path)))
		}
	} else if err == nil {
		if s.signer, err = proof.LoadSigner(string(saved)); err != nil {
			err = fmt.Errorf("%s: %w; restore it from a backup, or remove it to get a new key", path, err)
		}
	}
	return s, err
}

// sign seals a checkpoint of all the records before it.
func (c *Collector) sign() (fresh proof.Checkpoint, err error) {
	s := c.checkpoints
	s.mu.Lock()
	defer s.mu.Unlock()
	// After a large import the tree has hashing to catch up on, which must hold no hook back.
	head, tree := c.ledger.Tree()
	_, _ = tlog.TreeHash(int64(head.Seq), tree)
	err = c.ledger.AppendAtHead(func(head ledger.Position, tree *ledger.Tree) (entry ledger.Entry, err error) {
		var note proof.CheckpointNote
		fresh, note, err = s.signer.Sign(head.Log, head.Seq, tree, time.Now())
		return ledger.Seal(c.own(event.Checkpoint, note), nil), err
	})
	if err != nil {
		return fresh, fmt.Errorf("cannot seal a checkpoint: %w", err)
	}
	s.latest, s.signedAt = fresh, time.Now()
	s.toJournal.put(fresh)
	s.toPublish.put(fresh)
	return fresh, nil
}

// signStored returns a fresh checkpoint that the store holds, with all that it covers.
func (c *Collector) signStored(ctx context.Context) (proof.Checkpoint, error) {
	for {
		fresh, err := c.sign()
		if err == nil {
			err = c.awaitStore(ctx)
		}
		if err != nil || fresh.Log == c.ledger.Head().Log {
			return fresh, err
		}
	}
}

// awaitStore waits for the store to hold all that is sealed, for as long as it makes headway.
func (c *Collector) awaitStore(ctx context.Context) error {
	const patience = 10 * time.Second
	for want := c.ledger.Head(); ; {
		before := c.sink.State().Held
		wait, cancel := context.WithTimeout(ctx, patience)
		err := c.sink.Await(wait)
		cancel()
		switch held := c.sink.State().Held; {
		case err == nil || held.Log == want.Log && held.Seq >= want.Seq:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case held == before && c.storeError() != nil:
			return fmt.Errorf("ClickHouse does not have the latest records: %w", c.storeError())
		}
	}
}

// link makes the first record of a log that continues the current one.
func (c *Collector) link(note event.LinkNote) ledger.Entry {
	_, tree := c.ledger.Tree()
	if root, err := tlog.TreeHash(int64(note.Agreed), tree); err == nil {
		note.Root = root[:]
	}
	return ledger.Seal(c.own(event.Link, note), nil)
}

// keepSigning signs on schedule, and as soon as a new log opens.
func (c *Collector) keepSigning(ctx context.Context) {
	for s, failing := c.checkpoints, false; pause(ctx, time.Second/4); {
		s.mu.Lock()
		due := s.latest.Log != c.ledger.Head().Log || time.Since(s.signedAt) >= time.Duration(c.settings().Checkpoint.Interval)
		s.mu.Unlock()
		if due {
			_, err := c.sign()
			c.alertOnce(&failing, err != nil, "checkpoint", func() string { return err.Error() })
		}
	}
}

// keepAnnouncing sends the checkpoints to the journal and off the host. Neither waits for the other.
func (c *Collector) keepAnnouncing(ctx context.Context) {
	s := c.checkpoints
	if c.sink.Await(ctx) != nil {
		return
	}
	s.agreed.Store(true)
	go func() { // not waited for, since a write to a stopped journald cannot be cancelled
		for ctx.Err() == nil {
			select {
			case fresh := <-s.toJournal:
				c.journalCheckpoint(fresh)
			case <-ctx.Done():
			}
		}
	}()
	for failing := false; ; {
		select {
		case fresh := <-s.toPublish:
			for wait := time.Second; ; wait = min(2*wait, time.Minute) {
				err := c.publish(ctx, fresh)
				c.alertOnce(&failing, err != nil && ctx.Err() == nil, "checkpoint", func() string { return err.Error() })
				if err == nil || len(s.toPublish) > 0 || !pause(ctx, wait) {
					break
				}
			}
		case <-ctx.Done():
			return
		}
	}
}

func (c *Collector) journalCheckpoint(fresh proof.Checkpoint) {
	if fresh.Log == c.ledger.Head().Log {
		_ = sd.Send(fresh.Text, sd.PriInfo, map[string]string{ // a host may have no journald
			"SYSLOG_IDENTIFIER": "tooltrail", "TOOLTRAIL_LOG": fresh.Log, "TOOLTRAIL_KEY": fresh.Key,
			"TOOLTRAIL_CHECKPOINT": strconv.FormatUint(fresh.Size, 10),
		})
	}
}

func (c *Collector) publish(ctx context.Context, fresh proof.Checkpoint) (err error) {
	switch settings := c.settings().Checkpoint; {
	case settings.Publish == "" || fresh.Log != c.ledger.Head().Log:
	case settings.PublishesToURL():
		err = deliver.Post(ctx, settings.Publish, "text/plain; charset=utf-8", []byte(fresh.Text))
	default:
		err = deliver.Command(ctx, settings.Publish, []byte(fresh.Text))
	}
	if err != nil {
		err = fmt.Errorf("checkpoint.publish failed, and is tried again: %w", err)
	}
	c.checkpoints.mu.Lock()
	defer c.checkpoints.mu.Unlock()
	c.checkpoints.publishError = err
	return err
}

// announceLast sends what is left at a stop, without waiting long.
func (c *Collector) announceLast() {
	s := c.checkpoints
	if !s.agreed.Load() && c.sink.State().Held != c.ledger.Head() {
		return
	}
	journaled := make(chan struct{})
	go func() {
		defer close(journaled)
		for fresh, ok := s.toJournal.take(); ok; fresh, ok = s.toJournal.take() {
			c.journalCheckpoint(fresh)
		}
	}()
	ctx, cancel := context.WithTimeout(context.Background(), stopWait)
	defer cancel()
	for fresh, ok := s.toPublish.take(); ok; fresh, ok = s.toPublish.take() {
		if err := c.publish(ctx, fresh); err != nil {
			c.Log.Warn("stopping with a checkpoint that has not left the host", "error", errors.Unwrap(err))
		}
	}
	select {
	case <-journaled:
	case <-time.After(time.Second / 2):
	}
}
