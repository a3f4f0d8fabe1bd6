package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/tooltrail/tooltrail/internal/config"

	"github.com/tooltrail/tooltrail/internal/backup"
	"github.com/tooltrail/tooltrail/internal/store"
)

func init() { commands = append(commands, migrateCommand) }

func migrateCommand(a *app) *cobra.Command {
	var (
		layout store.Layout
		given  config.ClickHouse
		print  bool
	)
	// server returns the configured server, or the one given, which does not borrow the other's password.
	server := func(cmd *cobra.Command) (config.ClickHouse, error) {
		c, err := a.config(cmd)
		if given.DSN != "" {
			c.ClickHouse.DSN, c.ClickHouse.PasswordFile = given.DSN, ""
		}
		c.ClickHouse.PasswordFile = cmp.Or(given.PasswordFile, c.ClickHouse.PasswordFile)
		c.ClickHouse.CAFile = cmp.Or(given.CAFile, c.ClickHouse.CAFile)
		if err == nil && c.ClickHouse.DSN == "" && !print {
			err = usagef("name a server with --dsn or clickhouse.dsn; the embedded engine migrates itself")
		}
		return c.ClickHouse, err
	}
	cmd := &cobra.Command{
		Use:   "migrate",
		Short: "Create or upgrade the tables on a ClickHouse server",
		Long: `Create or upgrade tooltrail's tables with an admin's account, so that hosts need
no right but to insert and read. It is safe to repeat. Without --on-cluster it
runs on each address of the DSN in turn.`,
		Example: `  tooltrail migrate --dsn 'clickhouse://admin@ch1:9440?secure=true' --password-file admin.txt --roles
  tooltrail migrate --print --roles --replicated --shards main --on-cluster main`,
		GroupID: groupSetUp,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			settings, err := server(cmd)
			if err != nil {
				return err
			}
			database, target := store.Database, store.Target{}
			if settings.DSN != "" {
				if target, err = store.Outside(settings); err != nil {
					return err
				}
				database = target.DatabaseName()
			}
			if print {
				statements, err := layout.Statements(database)
				if err == nil {
					fmt.Fprint(cmd.OutOrStdout(), strings.Join(slices.Insert(statements, 1, "USE "+database), ";\n\n"), ";\n")
				}
				return err
			}
			if err := target.Lay(cmd.Context(), layout); err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "The database %s is at schema %d, revision %d.\n", database, store.Schema, store.Revision)
			return nil
		},
	}
	cmd.PersistentFlags().StringVar(&given.DSN, "dsn", "", "use the server and account at `DSN`, not clickhouse.dsn")
	cmd.PersistentFlags().StringVar(&given.PasswordFile, "password-file", "", "read the account's password from `FILE`")
	cmd.PersistentFlags().StringVar(&given.CAFile, "ca-file", "", "trust the certificates in `FILE` for that server")
	cmd.Flags().BoolVar(&print, "print", false, "print the SQL, and run none")
	cmd.Flags().BoolVar(&layout.Roles, "roles", false, "also make the roles and row policies of hosts, auditors and erasure")
	cmd.Flags().BoolVar(&layout.Replicated, "replicated", false, "make replicated tables")
	cmd.Flags().StringVar(&layout.Shards, "shards", "", "spread the logs over the shards of `CLUSTER`")
	cmd.Flags().StringVar(&layout.OnCluster, "on-cluster", "", "have `CLUSTER` run each statement on all its servers")

	cmd.AddCommand(&cobra.Command{
		Use:   "history",
		Short: "Copy the embedded engine's records to a server",
		Long: `Copy to a server the records in the embedded engine that it lacks, so that the
history still verifies there. Stop the collector first. It is safe to interrupt
and to repeat, and deletes nothing.`,
		Example: "  sudo -u tooltrail tooltrail migrate history",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			settings, err := server(cmd)
			if err != nil {
				return err
			}
			p, err := a.places()
			if err != nil {
				return err
			}
			progress, done := recordProgress("copying")
			copied, err := backup.CopyHistory(cmd.Context(), p, settings, func(done, total int64) { progress(uint64(done), uint64(total)) })
			if done(); err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Copied %s; the server has the whole history.\n"+
				"Start the collector with clickhouse.dsn set. Once 'tooltrail verify' passes, %s/clickhouse can go.\n",
				english.Plural(int(copied), "record", ""), p.State)
			return nil
		},
	})
	return cmd
}
