package ingest

import (
	"context"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/tooltrail/tooltrail/internal/config"
	"github.com/tooltrail/tooltrail/internal/host/identity"
)

const (
	smallPayload = 256 << 10
	smallPerUser = 4 << 20 // of small payloads, in flight
	bulkPerUser  = 2       // imports at once
	// Past allConnections, only users with fewer than fewConnections get another.
	allConnections = 4096
	fewConnections = 32
)

// quotas share the collector out among users, so that one cannot crowd out another.
type quotas struct {
	limits      config.Limits
	large       *semaphore.Weighted // bytes of large payloads; first come, first served
	connections atomic.Int64
	users       sync.Map // uid to *quota
}

// A quota is one user's share.
type quota struct {
	connections atomic.Int64
	small       *semaphore.Weighted
	large       *semaphore.Weighted // one at a time, so that others get their turn
	bulk        *semaphore.Weighted
	budget      *rate.Limiter // stored bytes
}

func newQuotas(limits config.Limits) *quotas {
	return &quotas{limits: limits, large: semaphore.NewWeighted(int64(limits.InFlight))}
}

func (l *quotas) of(uid uint32) *quota {
	user, ok := l.users.Load(uid)
	if !ok {
		user, _ = l.users.LoadOrStore(uid, &quota{
			small: semaphore.NewWeighted(smallPerUser), large: semaphore.NewWeighted(1), bulk: semaphore.NewWeighted(bulkPerUser),
			budget: rate.NewLimiter(rate.Limit(float64(l.limits.UserBudget)/time.Hour.Seconds()), int(l.limits.UserBudget)),
		})
	}
	return user.(*quota)
}

// Charge waits until a user's budget has room for so many stored bytes, and fails at once if ctx would end first.
func (c *Ingest) Charge(ctx context.Context, uid uint32, bytes int) error {
	budget := c.quotas.of(uid).budget
	return budget.WaitN(ctx, min(bytes, budget.Burst()))
}

// reserve waits for the memory to handle a payload, and returns its release.
func (l *quotas) reserve(ctx context.Context, user *quota, size int64) (release func(), err error) {
	if size <= smallPayload {
		return func() { user.small.Release(size) }, user.small.Acquire(ctx, size)
	}
	// What is kept of a payload is copied several times on its way to the ledger.
	size = min(size+6*min(size, int64(l.limits.Input)), int64(l.limits.InFlight))
	if err := user.large.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	if err := l.large.Acquire(ctx, size); err != nil {
		user.large.Release(1)
		return nil, err
	}
	return func() { l.large.Release(size); user.large.Release(1) }, nil
}

// A Conn is an admitted connection. Closing it frees its place.
type Conn struct {
	*net.UnixConn
	Peer   identity.Peer
	quota  *quota
	quotas *quotas
	closed atomic.Bool
}

func (g *Conn) Close() error {
	if !g.closed.Swap(true) {
		g.quota.connections.Add(-1)
		g.quotas.connections.Add(-1)
	}
	return g.UnixConn.Close()
}

// A listener admits only the users that the collector serves, each within
// their share. A hook that is turned away falls back to the spool.
type listener struct {
	*net.UnixListener
	ingest *Ingest
	quotas *quotas
}

// Readers returns a listener for the query socket, whose connections are each a *Conn.
// They are counted apart, so that reading never crowds out recording.
func (c *Ingest) Readers(l *net.UnixListener) net.Listener {
	limits := c.quotas.limits
	limits.Connections = fewConnections
	return listener{l, c, newQuotas(limits)}
}

func (l listener) Accept() (net.Conn, error) {
	for {
		conn, err := l.AcceptUnix()
		if err != nil {
			return nil, err
		}
		peer, err := identity.Of(conn)
		if err != nil || !l.ingest.Shared && !IsAdmin(peer.UID) {
			conn.Close()
			continue
		}
		g := &Conn{UnixConn: conn, Peer: peer, quota: l.quotas.of(peer.UID), quotas: l.quotas}
		own, all := g.quota.connections.Add(1), l.quotas.connections.Add(1)
		if own <= int64(l.quotas.limits.Connections) && (all <= allConnections || own <= fewConnections) {
			return g, nil
		}
		l.ingest.Counts.TurnedAway()
		g.Close()
	}
}

var self = uint32(os.Getuid())

// IsAdmin reports whether a uid is root's or the collector's own.
func IsAdmin(uid uint32) bool { return uid == 0 || uid == self }
