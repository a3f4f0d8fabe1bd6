package main

import (
	"github.com/spf13/cobra"

	"github.com/tooltrail/tooltrail/internal/capture/forward"
)

func init() { commands = append(commands, forwardCommand) }

func forwardCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:    "forward",
		Short:  "Redact one frame from tooltrail-hook, and write it to the spool and the journal",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			p, err := a.places()
			if err != nil {
				return err
			}
			return forward.Frame(p, cmd.InOrStdin())
		},
	}
}
