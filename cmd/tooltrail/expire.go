package main

import (
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/tooltrail/tooltrail/internal/api"
	"github.com/tooltrail/tooltrail/internal/ui/table"
)

func init() { commands = append(commands, expireCommand) }

func expireCommand(a *app) *cobra.Command {
	var request api.RemovalRequest
	cmd := &cobra.Command{
		Use:   "expire --host NAME",
		Short: "Apply this host's retention to a fleet's host that no longer exists",
		Long: `Each collector expires its own records. Once a host is gone, run this on another host
of the fleet, from time to time. That collector applies its own retention settings
to the records, and signs what it removed, so 'tooltrail verify' still passes.`,
		Example: "  sudo tooltrail expire --host vps7 --dsn clickhouse://owner@ch1:9000 --password-file owner.txt",
		GroupID: groupProve,
		Args:    cobra.NoArgs,
	}
	remover := removerFlags(cmd, &request)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if request.Host == "" {
			return usagef("expire needs --host; a running collector expires its own records")
		} else if err := remover(); err != nil {
			return err
		}
		p, err := a.places()
		if err != nil {
			return err
		}
		if err := api.NewClient(p).Post(cmd.Context(), "/v1/expire", request, new(jsontext.Value)); err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "The records of %s now follow this host's retention.\n", table.Safe(request.Host))
		return nil
	}
	return cmd
}
