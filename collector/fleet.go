package collector

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/tooltrail/tooltrail/internal/config"
	"github.com/tooltrail/tooltrail/internal/engine"
	"github.com/tooltrail/tooltrail/internal/identity"
	"github.com/tooltrail/tooltrail/internal/places"
	"github.com/tooltrail/tooltrail/sinks/clickhouse"
)

// hostName returns the name to put on records. A host's account may write under its own
// name alone, so that name comes before the kernel's, which can change.
func hostName(settings config.Config) (string, error) {
	var account string
	if target, err := clickhouse.Outside(settings.ClickHouse); err == nil {
		account = target.Host()
	}
	switch {
	case settings.Host == "" && account == "":
		return os.Hostname()
	case settings.Host == "":
		return account, nil
	case account != "" && account != settings.Host:
		return "", fmt.Errorf("host is %q, but the account in clickhouse.dsn is that of %q; correct one, or leave host unset", settings.Host, account)
	}
	return settings.Host, nil
}

func engineOptions(p places.Places, settings config.ClickHouse) (engine.Options, error) {
	library, err := engine.Find()
	return engine.Options{Library: library, Dir: filepath.Join(p.State, "clickhouse"), MemoryBytes: int64(settings.Memory)}, err
}

// CopyHistory gives the server in settings what the embedded engine of a stopped
// collector holds, and says how many records it lacked. The embedded copy stays.
func CopyHistory(ctx context.Context, p places.Places, settings config.ClickHouse, progress func(done, total int64)) (copied int64, err error) {
	options, err := engineOptions(p, settings)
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
	lock, err := lockState(p)
	if err != nil {
		return 0, fmt.Errorf("%w; stop it first", err)
	}
	defer lock.Close()
	target, err := clickhouse.Outside(settings)
	if err != nil {
		return 0, err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	result := errors.New("interrupted; run it again to go on")
	err = engine.Supervise(ctx, options, func(e engine.Endpoint) {
		defer stop()
		copied, result = clickhouse.Copy(ctx, clickhouse.Embedded(e.Addr, e.AdminUser, e.AdminPassword), target, progress)
	}, func() {})
	if err != nil {
		return 0, err
	}
	return copied, result
}
