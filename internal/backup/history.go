package backup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/tooltrail/tooltrail/internal/config"
	"github.com/tooltrail/tooltrail/internal/derive"
	"github.com/tooltrail/tooltrail/internal/host/identity"
	"github.com/tooltrail/tooltrail/internal/host/places"
	"github.com/tooltrail/tooltrail/internal/host/state"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/store"
	"github.com/tooltrail/tooltrail/internal/store/engine"
)

// CopyHistory gives the server in settings what the embedded engine of a stopped
// collector holds, and says how many records it lacked. The embedded copy stays.
func CopyHistory(ctx context.Context, p places.Places, settings config.ClickHouse, progress func(done, total int64)) (copied int64, err error) {
	options, err := engine.OptionsFor(p.State, int64(settings.Memory))
	if err != nil {
		return 0, err
	}
	// The engine makes files, which the collector must be able to use afterwards.
	if info, err := os.Stat(p.State); err == nil && int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		return 0, fmt.Errorf("run this as the owner of %s: sudo -u %s", p.State, identity.Name(info.Sys().(*syscall.Stat_t).Uid))
	}
	if _, err := os.Stat(options.Dir); err != nil {
		return 0, fmt.Errorf("there is no embedded history: %w", err)
	}
	lock, err := state.Lock(p)
	if err != nil {
		return 0, fmt.Errorf("%w; stop it first", err)
	}
	defer lock.Close()
	target, err := store.Outside(settings)
	if err != nil {
		return 0, err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	result := errors.New("interrupted; run it again to go on")
	err = engine.Supervise(ctx, options, func(e engine.Endpoint) {
		defer stop()
		copied, result = store.Copy(ctx, store.Embedded(e.Addr, e.AdminUser, e.AdminPassword), target, progress,
			func(d store.Derived, added record.Range) error {
				return derive.Mend(context.WithoutCancel(ctx), d, added)
			})
	}, func() {})
	if err != nil {
		return 0, err
	}
	return copied, result
}
