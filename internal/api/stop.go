package api

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/tooltrail/tooltrail/internal/host/identity"
	"github.com/tooltrail/tooltrail/internal/host/places"
)

// StopOwnCollector asks the caller's collector at p to stop cleanly, and waits until
// it takes no more events. It reports whether one was running.
func StopOwnCollector(ctx context.Context, p places.Places) (stopped bool, err error) {
	conn, err := Dial(ctx, p, p.EventSocket())
	if errors.Is(err, ErrNoCollector) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	peer, err := identity.Of(conn)
	conn.Close()
	if err != nil {
		return false, err
	}
	if int(peer.UID) != os.Getuid() || peer.PID <= 1 {
		return false, fmt.Errorf("the process at %s is not one that you can stop from here", p.EventSocket())
	}
	if err := syscall.Kill(int(peer.PID), syscall.SIGTERM); err != nil {
		return false, err
	}
	for range 200 {
		if conn, err = Dial(ctx, p, p.EventSocket()); err != nil {
			return true, ctx.Err()
		}
		conn.Close()
		time.Sleep(50 * time.Millisecond)
	}
	return false, fmt.Errorf("process %d does not stop", peer.PID)
}
