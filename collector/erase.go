package collector

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/tooltrail/tooltrail/internal/api"
	"github.com/tooltrail/tooltrail/internal/config"
	"github.com/tooltrail/tooltrail/internal/erasure"
	"github.com/tooltrail/tooltrail/internal/event"
	"github.com/tooltrail/tooltrail/internal/ledger"
	"github.com/tooltrail/tooltrail/internal/proof"
	"github.com/tooltrail/tooltrail/sinks/clickhouse"
)

const (
	bookFile  = "removals.json"
	maxReason = 1000
)

func forAdmins(h api.Handler) api.Handler {
	return func(w http.ResponseWriter, r *http.Request, caller api.Caller) error {
		if !caller.Admin {
			return api.Errorf(http.StatusForbidden, "only root and the collector's own user may do this")
		}
		return h(w, r, caller)
	}
}

// remover returns what removes records, through the collector's account or the one in a request.
func (c *Collector) remover(request erasure.Request) (*erasure.Remover, error) {
	r := &erasure.Remover{
		Book: c.book, Ledger: c.ledger, AsideDir: c.sink.AsideDir(), Key: c.checkpoints.signer.Key, Host: c.scope(),
		Store: c.caughtUp,
		Seal: func(kind string, id event.ID, note any) error {
			record := c.own(kind, note)
			record.ID = id
			_, err := c.append(ledger.Seal(record, nil))
			return err
		},
		Sign: func(ctx context.Context) error {
			_, err := c.signStored(ctx)
			return err
		},
	}
	switch {
	case c.server.DSN == "" && request.DSN != "":
		return nil, api.Errorf(http.StatusBadRequest, "this collector uses the embedded engine, so --dsn has no use")
	case c.server.DSN == "":
		return r, nil
	}
	target, err := clickhouse.Outside(c.server)
	if err == nil && request.DSN != "" {
		target, err = target.As(request.DSN, request.Password)
	}
	r.Outside = &target
	return r, err
}

// caughtUp returns the store once it holds all that is sealed.
func (c *Collector) caughtUp(ctx context.Context) (driver.Conn, error) {
	if err := c.awaitStore(ctx); err != nil {
		return nil, err
	}
	conns, err := c.conns(ctx)
	return conns.Own, err
}

// resolve finds what a subject names, among the records that the caller may see.
func (c *Collector) resolve(ctx context.Context, subject erasure.Subject, caller api.Caller) (s erasure.Selection, where string, args []any, err error) {
	conn, err := c.caughtUp(ctx)
	if err != nil {
		return s, "", nil, err
	}
	where, args = "(? = '' OR host = ?) AND (? OR uid = ?)", []any{c.scope(), c.scope(), caller.Auditor, caller.UID}
	s, err = subject.Resolve(ctx, conn, where, args)
	selected, values := s.Where()
	return s, where + " AND " + selected, append(args, values...), err
}

// readOrder reads a request to erase, hold or release.
func (c *Collector) readOrder(w http.ResponseWriter, r *http.Request, caller api.Caller) (request erasure.Request, order proof.Order, remover *erasure.Remover, err error) {
	if err = readRequest(w, r, &request); err != nil {
		return request, order, nil, err
	}
	reason := strings.TrimSpace(request.Reason)
	if reason == "" || len(reason) > maxReason || request.Subject == (erasure.Subject{}) && request.Hold == "" {
		return request, order, nil, api.Errorf(http.StatusBadRequest, "say which records, and give a reason of at most %d bytes", maxReason)
	}
	// A note is never erased.
	order = proof.Order{By: &caller.UID, Reason: c.pipeline.Load().Redactor.Text(reason)}
	if caller.LoginUID != event.Unset {
		order.ByLogin = &caller.LoginUID
	}
	remover, err = c.remover(request)
	return request, order, remover, err
}

// drainSpool takes in what waits there, unless it grows as fast as it is read.
func (c *Collector) drainSpool(ctx context.Context) (err error) {
	for more, end := true, time.Now().Add(time.Minute); more && err == nil; more, err = c.spoolRound(ctx) {
		if time.Now().After(end) {
			return errors.New("the spool has a backlog; try again when it is drained")
		}
	}
	return err
}

func (c *Collector) erase(w http.ResponseWriter, r *http.Request, caller api.Caller) error {
	request, order, remover, err := c.readOrder(w, r, caller)
	if err == nil {
		err = c.drainSpool(r.Context())
	}
	if err != nil {
		return err
	}
	selection, _, _, err := c.resolve(r.Context(), request.Subject, caller)
	if err != nil {
		return err
	}
	result, err := remover.Preview(r.Context(), selection)
	if err != nil {
		return err
	}
	if len(result.Users) > 1 && strings.Trim(request.User, "0123456789") != "" {
		return api.Errorf(http.StatusBadRequest, "uid %d has records under the names %q; give the uid to erase them all, or a period", *selection.UID, result.Users)
	}
	if !request.Preview {
		c.removing.Lock()
		defer c.removing.Unlock()
		if result, err = remover.Erase(r.Context(), selection, order); err != nil {
			return err
		}
	}
	result.Copies = append(result.Copies,
		"the journal's lines (journalctl -t claude-code), and wherever syslog sent them",
		"Claude Code's transcripts, in the user's ~/.claude/projects",
		"backups, exports and alerts made before now")
	return api.Reply(w, result)
}

func (c *Collector) hold(w http.ResponseWriter, r *http.Request, caller api.Caller) error {
	request, order, remover, err := c.readOrder(w, r, caller)
	var selection erasure.Selection
	if err == nil && request.Hold == "" {
		selection, _, _, err = c.resolve(r.Context(), request.Subject, caller)
	}
	if err == nil && selection.Session != "" { // a mistyped id would keep nothing
		_, err = remover.Preview(r.Context(), selection)
	}
	if err != nil {
		return err
	}
	c.removing.Lock()
	defer c.removing.Unlock()
	var hold erasure.Hold
	if request.Hold == "" {
		hold, err = remover.Place(selection, order)
	} else {
		hold, err = remover.Release(request.Hold, order)
	}
	if err != nil {
		return err
	}
	return api.Reply(w, hold)
}

// keepRemoving finishes what a crash or an error cut short, and runs the expiry.
func (c *Collector) keepRemoving(ctx context.Context) {
	var last time.Time
	var applied config.Retention
	for first, failing, wait := true, false, time.Duration(0); pause(ctx, wait); first = false {
		retention := c.settings().Retention
		due := erasure.Interval(retention) > 0 && (retention != applied || time.Since(last) >= erasure.Interval(retention))
		if wait = time.Second; !first && !due && !c.book.Unfinished() {
			continue
		}
		remover, err := c.remover(erasure.Request{})
		if err == nil {
			c.removing.Lock()
			if err = remover.RecordHolds(); err == nil {
				_, err = remover.Finish(ctx)
			}
			if err == nil && due {
				err = remover.Expire(ctx, retention, time.Now())
			}
			c.removing.Unlock()
		}
		c.alertOnce(&failing, err != nil && ctx.Err() == nil, "removal", func() string {
			return fmt.Sprint("an erasure or expiry has stopped, and is tried again: ", err)
		})
		if err != nil {
			wait = 30 * time.Second
		} else if due {
			last, applied = time.Now(), retention
		}
	}
}
