// Package pace holds the waits of loops that poll or retry.
package pace

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// Sleep waits, and reports whether ctx is still live.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

// A Backoff gives waits that double.
type Backoff struct{ *backoff.ExponentialBackOff }

// Doubling returns a backoff that starts at first, and stays at longest until Reset.
func Doubling(first, longest time.Duration) Backoff {
	return Backoff{&backoff.ExponentialBackOff{InitialInterval: first, Multiplier: 2, MaxInterval: longest}}
}

// Wait sleeps for the next wait, and reports whether ctx is still live.
func (b Backoff) Wait(ctx context.Context) bool { return Sleep(ctx, b.NextBackOff()) }
