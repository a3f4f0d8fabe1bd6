package main

import (
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/tooltrail/tooltrail/collector"
	"github.com/tooltrail/tooltrail/internal/config"
	"github.com/tooltrail/tooltrail/internal/version"
)

func init() { commands = append(commands, serveCommand) }

func serveCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the collector",
		Long: `Run the collector: take events from hooks, redact and seal them, and store them
in ClickHouse. Run by root or the service account it serves every user;
otherwise it serves you alone. SIGHUP reloads the config and rules.`,
		GroupID: groupSetUp,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			p, err := a.places()
			if err != nil {
				return err
			}
			// Collect garbage lazily while the heap is small, and hard before it is large.
			debug.SetGCPercent(300)
			debug.SetMemoryLimit(144 << 20)
			reload := make(chan os.Signal, 1)
			signal.Notify(reload, syscall.SIGHUP)
			signal.Ignore(syscall.SIGPIPE) // a closed log must not stop the record
			return collector.Run(cmd.Context(), collector.Options{
				Places:  p,
				Load:    func() (config.Config, error) { return a.config(cmd) },
				Reload:  reload,
				Version: version.String(),
				Log:     slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil)),
			})
		},
	}
	cmd.Flags().String("host", "", "put `NAME` on records as their host")
	cmd.Flags().String("clickhouse.dsn", "", "store records on the server at `DSN`, not in the embedded engine")
	cmd.Flags().String("clickhouse.password_file", "", "read that server's password from `FILE`")
	cmd.Flags().String("metrics.listen", "", "serve Prometheus metrics on `ADDRESS`")
	return cmd
}
