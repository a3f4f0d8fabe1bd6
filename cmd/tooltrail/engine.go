package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tooltrail/tooltrail/internal/store/engine"
)

func init() { commands = append(commands, engineCommand) }

func engineCommand(a *app) *cobra.Command {
	var o engine.InstallOptions
	install := &cobra.Command{
		Use:   "install",
		Short: "Fetch the embedded ClickHouse",
		Long: `Fetch the embedded ClickHouse with npm, check its digest, and keep it in your
cache folder (566 MB). With --system it goes where the system service finds it.
The path is printed.`,
		Example: "  tooltrail engine install\n  sudo tooltrail engine install --system --from chdb-lib-linux-x64-gnu-" + engine.Version + ".tgz",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if o.SHA256 != "" && o.From == "" {
				return usagef("--sha256 needs --from")
			}
			if o.To == "" && a.choice.System {
				o.To = engine.SystemPath
			} else if o.To == "" {
				if found, err := engine.Find(); err == nil && o.From == "" && !isCached(found) {
					fmt.Fprintln(cmd.OutOrStdout(), found)
					return nil
				}
				if o.To, err = engine.CachePath(); err != nil {
					return err
				}
			}
			o.Progress = cmd.ErrOrStderr()
			changed, err := engine.Install(cmd.Context(), o)
			if err != nil {
				return err
			}
			if changed {
				fmt.Fprintln(cmd.ErrOrStderr(), "Installed the embedded ClickHouse.")
			}
			fmt.Fprintln(cmd.OutOrStdout(), o.To)
			return nil
		},
	}
	install.Flags().StringVar(&o.From, "from", "", "take the npm package, or libchdb.so itself, from `FILE`")
	install.Flags().StringVar(&o.SHA256, "sha256", "", "accept the libchdb.so with this `DIGEST`, in place of the pinned one")
	install.Flags().StringVar(&o.To, "to", "", "write the library to `FILE`")

	cmd := &cobra.Command{Use: "engine", Short: "Look after the embedded ClickHouse", GroupID: groupSetUp, Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return usagef("engine needs a subcommand: install") }}
	cmd.AddCommand(install)
	return cmd
}

func isCached(path string) bool {
	cached, _ := engine.CachePath()
	return path == cached
}
