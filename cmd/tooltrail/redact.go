package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tooltrail/tooltrail/redact"
)

func init() { commands = append(commands, redactCommand) }

func redactCommand(a *app) *cobra.Command {
	var filter redact.Filter
	var explain bool
	cmd := &cobra.Command{
		Use:     "redact",
		Short:   "Remove secrets from JSON lines or text",
		GroupID: groupProve,
		Long: `Copy standard input to standard output, a line for a line, without its secrets.

Each JSON line is one event: a secret found anywhere in it goes from all of it.
Lines that are not JSON are redacted as text. The config's redact section applies.`,
		Example: `  tooltrail redact < events.jsonl
  tooltrail redact --text --explain < deploy.log`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := a.config(cmd)
			if err != nil {
				return err
			}
			if filter.Redactor, err = redact.New(cfg.Redact.Options()); err != nil {
				return err
			}
			if explain {
				filter.Explain = func(line, column int, f redact.Finding) {
					fmt.Fprintf(cmd.ErrOrStderr(), "line %d, column %d: %s (%d bytes), by rule %s\n", line, column, f.Kind, f.End-f.Start, f.Rule)
				}
			}
			return filter.Copy(cmd.OutOrStdout(), cmd.InOrStdin())
		},
	}
	cmd.Flags().BoolVar(&filter.Text, "text", false, "read plain text, to its end, in place of JSON lines")
	cmd.Flags().BoolVar(&explain, "explain", false, "say on standard error which rule fired where")
	return cmd
}
