//go:build man

// The packages' build uses this. The tag keeps its libraries out of the real program.

package main

import (
	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"

	"github.com/tooltrail/tooltrail/internal/version"
)

func init() { commands = append(commands, manCommand) }

func manCommand(*app) *cobra.Command {
	return &cobra.Command{
		Use:    "man DIR",
		Short:  "Write a man page for each command",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			cmd.Root().DisableAutoGenTag = true
			header := &doc.GenManHeader{Section: "1", Source: "tooltrail " + version.String(), Manual: "tooltrail manual"}
			return doc.GenManTree(cmd.Root(), header, args[0])
		},
	}
}
