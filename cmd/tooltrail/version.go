package main

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/tooltrail/tooltrail/internal/ledger"
	"github.com/tooltrail/tooltrail/internal/store/engine"
	"github.com/tooltrail/tooltrail/internal/version"

	"github.com/tooltrail/tooltrail/internal/store"
)

func init() { commands = append(commands, versionCommand) }

func versionCommand(*app) *cobra.Command {
	var short bool
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print the versions of tooltrail, its formats and its engine",
		GroupID: groupSetUp,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if short {
				_, err = fmt.Fprintln(cmd.OutOrStdout(), version.String())
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "tooltrail %s (%s, %s)\nledger format %d, schema %d, engine %s\n",
				version.String(), runtime.GOARCH, runtime.Version(), ledger.Format, store.Schema, engine.Version)
			return err
		},
	}
	cmd.Flags().BoolVar(&short, "short", false, "print tooltrail's own version alone")
	return cmd
}
