package collector

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/tooltrail/tooltrail/internal/config"
	"github.com/tooltrail/tooltrail/internal/identity"
)

const (
	smallPayload = 256 << 10
	smallPerUser = 4 << 20 // of small payloads, in flight
	bulkPerUser  = 2       // imports at once
	// Past allConnections, only users with fewer than fewConnections get another.
	allConnections = 4096
	fewConnections = 32
)

// lanes share the collector out among users, so that one cannot crowd out another.
type lanes struct {
	limits      config.Limits
	large       *semaphore.Weighted // bytes of large payloads; first come, first served
	connections atomic.Int64
	users       sync.Map // uid to *lane
}

// A lane is one user's share.
type lane struct {
	connections atomic.Int64
	small       *semaphore.Weighted
	large       *semaphore.Weighted // one at a time, so that others get their turn
	bulk        *semaphore.Weighted
	budget      *rate.Limiter // stored bytes
}

func newLanes(limits config.Limits) *lanes {
	return &lanes{limits: limits, large: semaphore.NewWeighted(int64(limits.InFlight))}
}

func (l *lanes) of(uid uint32) *lane {
	user, ok := l.users.Load(uid)
	if !ok {
		user, _ = l.users.LoadOrStore(uid, &lane{
			small: semaphore.NewWeighted(smallPerUser), large: semaphore.NewWeighted(1), bulk: semaphore.NewWeighted(bulkPerUser),
			budget: rate.NewLimiter(rate.Limit(float64(l.limits.UserBudget)/time.Hour.Seconds()), int(l.limits.UserBudget)),
		})
	}
	return user.(*lane)
}

// reserve waits for the memory to handle a payload, and returns its release.
func (l *lanes) reserve(ctx context.Context, user *lane, size int64) (release func(), err error) {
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

// A guest is an admitted connection. Closing it frees its place.
type guest struct {
	*net.UnixConn
	peer   identity.Peer
	lane   *lane
	lanes  *lanes
	closed atomic.Bool
}

func (g *guest) Close() error {
	if !g.closed.Swap(true) {
		g.lane.connections.Add(-1)
		g.lanes.connections.Add(-1)
	}
	return g.UnixConn.Close()
}

// A door is a listener that admits only the users that the collector serves,
// each within their share. A hook that is turned away takes the second route.
type door struct {
	*net.UnixListener
	*Collector
	lanes *lanes
}

func (d door) Accept() (net.Conn, error) {
	for {
		conn, err := d.AcceptUnix()
		if err != nil {
			return nil, err
		}
		peer, err := identity.Of(conn)
		if err != nil || !d.serves(peer.UID) {
			conn.Close()
			continue
		}
		g := &guest{UnixConn: conn, peer: peer, lane: d.lanes.of(peer.UID), lanes: d.lanes}
		own, all := g.lane.connections.Add(1), d.lanes.connections.Add(1)
		if own <= int64(d.lanes.limits.Connections) && (all <= allConnections || own <= fewConnections) {
			return g, nil
		}
		d.metrics.turnedAway.Inc()
		g.Close()
	}
}

func (c *Collector) serves(uid uint32) bool { return c.shared || c.isAdmin(uid) }

func (c *Collector) isAdmin(uid uint32) bool { return uid == 0 || uid == c.uid }
