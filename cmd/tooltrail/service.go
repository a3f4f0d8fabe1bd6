package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/tooltrail/tooltrail/internal/api"
	"github.com/tooltrail/tooltrail/internal/client/claude/settings"
	"github.com/tooltrail/tooltrail/internal/host/places"
	"github.com/tooltrail/tooltrail/internal/host/units"
	"github.com/tooltrail/tooltrail/internal/store/engine"
)

// startShared makes sure that all users' events have somewhere to go.
func (in installation) startShared(ctx context.Context, out io.Writer, p places.Places, hook settings.Hook) error {
	if os.Geteuid() != 0 {
		return errNeedsRoot
	}
	if err := settings.FitForAll(hook.Path); err != nil {
		return fmt.Errorf("%w; install tooltrail's package, or unpack its tarball into /usr/local", err)
	}
	var err error
	if p.IsSystem() {
		err = units.StartSystem(ctx)
	}
	if err == nil {
		var status api.Status
		if status, err = awaitStore(ctx, p); err == nil && !status.Shared {
			err = errors.New("the collector serves its owner alone; run it as root or as the service account")
		}
	}
	switch {
	case err == nil:
		fmt.Fprintln(out, "The collector is running, and serves every user.")
	case in.via == "journald" && hook.Guard == "":
		fmt.Fprintf(out, "Calls will go to the journal alone, because %v.\n", err)
	default:
		return fmt.Errorf("the hook is not registered, because %w", err)
	}
	return nil
}

func (in installation) startPersonal(cmd *cobra.Command, p places.Places) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	argv, env := []string{self, "serve", "--config", p.Config}, []string{}
	if p.Explicit {
		argv = append(argv, "--dir", p.Dir)
	}
	for _, name := range []string{"HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME", "CLAUDE_CONFIG_DIR", "TOOLTRAIL_ENGINE"} {
		if value := os.Getenv(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	unit, err := units.NewUser(argv, env)
	if err != nil {
		return err
	}
	if in.dryRun {
		fmt.Fprintf(cmd.OutOrStdout(), "\nWould write and start %s:\n\n%s", unit.Path, unit.Text)
		return nil
	}
	c, err := in.config(cmd)
	if err == nil && c.ClickHouse.DSN == "" {
		_, err = engine.Find()
	}
	if err == nil {
		err = unit.Start(cmd.Context())
	}
	if err == nil {
		_, err = awaitStore(cmd.Context(), p)
	}
	if err == nil {
		fmt.Fprintf(cmd.OutOrStdout(), "Started %s.\nTo keep it running while you are logged out: loginctl enable-linger\n", unit.Path)
	}
	return err
}

// awaitStore waits for a collector that has just started to reach its store.
func awaitStore(ctx context.Context, p places.Places) (status api.Status, err error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	for client, problem := api.NewClient(p), ""; ; time.Sleep(100 * time.Millisecond) {
		status = api.Status{}
		if err := client.Get(ctx, "/v1/status", nil, &status); err != nil {
			return status, fmt.Errorf("the collector does not work: %s; 'tooltrail doctor' says more", cmp.Or(problem, err.Error()))
		}
		if problem = cmp.Or(status.WriteError, status.StoreError); problem == "" {
			return status, nil
		}
	}
}
