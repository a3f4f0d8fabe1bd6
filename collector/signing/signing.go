// Package signing seals checkpoints of the ledger, and sends them to the journal and off the host.
package signing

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
	"golang.org/x/mod/sumdb/tlog"

	"github.com/tooltrail/tooltrail/internal/deliver"

	"github.com/tooltrail/tooltrail/collector/logbook"
	"github.com/tooltrail/tooltrail/collector/storage"
	"github.com/tooltrail/tooltrail/internal/config"
	"github.com/tooltrail/tooltrail/internal/durable"
	"github.com/tooltrail/tooltrail/internal/ledger"
	"github.com/tooltrail/tooltrail/internal/pace"
	"github.com/tooltrail/tooltrail/internal/proof"
	"github.com/tooltrail/tooltrail/internal/record"
)

// A Notary holds the signing key and what it signed last.
type Notary struct {
	Signer proof.Signer

	logbook  *logbook.Writer
	storage  *storage.Storage
	settings func() config.Checkpoint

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

// New reads the key in a state folder, or makes one.
func New(dir string, w *logbook.Writer, st *storage.Storage, settings func() config.Checkpoint) (*Notary, error) {
	n := &Notary{logbook: w, storage: st, settings: settings, toJournal: make(outbox, 16), toPublish: make(outbox, 16)}
	path := filepath.Join(dir, "keys", "checkpoint")
	saved, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		var text string
		if n.Signer, text, err = proof.NewSigner(rand.Reader, w.Host); err == nil {
			err = durable.WriteFile(path, []byte(text), 0o600)
		}
	} else if err == nil {
		if n.Signer, err = proof.LoadSigner(string(saved)); err != nil {
			err = fmt.Errorf("%s: %w; restore it from a backup, or remove it to get a new key", path, err)
		}
	}
	return n, err
}

// Sign seals a checkpoint of all the records before it.
func (n *Notary) Sign() (fresh proof.Checkpoint, err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	// After a large import the tree has hashing to catch up on, which must hold no hook back.
	head, tree := n.logbook.Ledger.Tree()
	_, _ = tlog.TreeHash(int64(head.Seq), tree)
	err = n.logbook.Ledger.AppendAtHead(func(head ledger.Position, tree *ledger.Tree) (entry ledger.Entry, err error) {
		var note proof.CheckpointNote
		fresh, note, err = n.Signer.Sign(head.Log, head.Seq, tree, time.Now())
		return ledger.Seal(n.logbook.Own(record.Checkpoint, note), nil), err
	})
	if err != nil {
		return fresh, fmt.Errorf("cannot seal a checkpoint: %w", err)
	}
	n.latest, n.signedAt = fresh, time.Now()
	n.toJournal.put(fresh)
	n.toPublish.put(fresh)
	return fresh, nil
}

// SignStored returns a fresh checkpoint that the store holds, with all that it covers.
func (n *Notary) SignStored(ctx context.Context) (proof.Checkpoint, error) {
	for {
		fresh, err := n.Sign()
		if err == nil {
			err = n.storage.Await(ctx)
		}
		if err != nil || fresh.Log == n.logbook.Ledger.Head().Log {
			return fresh, err
		}
	}
}

// KeepSigning signs on schedule, and as soon as a new log opens.
func (n *Notary) KeepSigning(ctx context.Context) {
	for failing := false; pace.Sleep(ctx, time.Second/4); {
		n.mu.Lock()
		due := n.latest.Log != n.logbook.Ledger.Head().Log || time.Since(n.signedAt) >= time.Duration(n.settings().Interval)
		n.mu.Unlock()
		if due {
			_, err := n.Sign()
			n.logbook.AlertOnce(&failing, err != nil, "checkpoint", func() string { return err.Error() })
		}
	}
}

// KeepAnnouncing sends the checkpoints to the journal and off the host. Neither waits for the other.
func (n *Notary) KeepAnnouncing(ctx context.Context) {
	if n.storage.Sink.Await(ctx) != nil {
		return
	}
	n.agreed.Store(true)
	go func() { // not waited for, since a write to a stopped journald cannot be cancelled
		for ctx.Err() == nil {
			select {
			case fresh := <-n.toJournal:
				n.journalCheckpoint(fresh)
			case <-ctx.Done():
			}
		}
	}()
	for failing := false; ; {
		select {
		case fresh := <-n.toPublish:
			for pause := pace.Doubling(time.Second, time.Minute); ; {
				err := n.publish(ctx, fresh)
				n.logbook.AlertOnce(&failing, err != nil && ctx.Err() == nil, "checkpoint", func() string { return err.Error() })
				if err == nil || len(n.toPublish) > 0 || !pause.Wait(ctx) {
					break
				}
			}
		case <-ctx.Done():
			return
		}
	}
}

func (n *Notary) journalCheckpoint(fresh proof.Checkpoint) {
	if fresh.Log == n.logbook.Ledger.Head().Log {
		_ = sd.Send(fresh.Text, sd.PriInfo, map[string]string{ // a host may have no journald
			"SYSLOG_IDENTIFIER": "tooltrail", "TOOLTRAIL_LOG": fresh.Log, "TOOLTRAIL_KEY": fresh.Key,
			"TOOLTRAIL_CHECKPOINT": strconv.FormatUint(fresh.Size, 10),
		})
	}
}

func (n *Notary) publish(ctx context.Context, fresh proof.Checkpoint) (err error) {
	switch settings := n.settings(); {
	case settings.Publish == "" || fresh.Log != n.logbook.Ledger.Head().Log:
	case settings.PublishesToURL():
		err = deliver.Post(ctx, settings.Publish, "text/plain; charset=utf-8", []byte(fresh.Text))
	default:
		err = deliver.Command(ctx, settings.Publish, []byte(fresh.Text))
	}
	if err != nil {
		err = fmt.Errorf("checkpoint.publish failed, and is tried again: %w", err)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.publishError = err
	return err
}

// AnnounceLast sends what is left at a stop, without waiting long.
func (n *Notary) AnnounceLast() {
	if !n.agreed.Load() && n.storage.Sink.State().Held != n.logbook.Ledger.Head() {
		return
	}
	journaled := make(chan struct{})
	go func() {
		defer close(journaled)
		for fresh, ok := n.toJournal.take(); ok; fresh, ok = n.toJournal.take() {
			n.journalCheckpoint(fresh)
		}
	}()
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	for fresh, ok := n.toPublish.take(); ok; fresh, ok = n.toPublish.take() {
		if err := n.publish(ctx, fresh); err != nil {
			n.logbook.Log.Warn("stopping with a checkpoint that has not left the host", "error", errors.Unwrap(err))
		}
	}
	select {
	case <-journaled:
	case <-time.After(time.Second / 2):
	}
}

// Latest returns the last checkpoint, and why it has not left the host, if that has failed.
func (n *Notary) Latest() (latest proof.Checkpoint, publishError error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.latest, n.publishError
}

// Agreed reports whether the store has agreed with the ledger in this run.
func (n *Notary) Agreed() bool { return n.agreed.Load() }
