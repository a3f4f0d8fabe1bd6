package main

import (
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/tooltrail/tooltrail/internal/api"
	"github.com/tooltrail/tooltrail/internal/erasure"
)

func init() { commands = append(commands, holdCommand) }

func holdCommand(a *app) *cobra.Command {
	var request api.RemovalRequest
	cmd := &cobra.Command{
		Use:   "hold",
		Short: "Keep a user, session or period from erasure and expiry",
		Long: `Keep records, those yet to come too, from 'tooltrail erase' and from retention,
until the hold is released. Both are recorded. With no flags, list the holds.`,
		Example: `  sudo tooltrail hold --user alice --reason 'case 114'
  sudo tooltrail hold --since 2026-03-01 --until 2026-03-31 --reason 'audit'
  sudo tooltrail hold --release k3v6q2m7xa --reason 'case closed'`,
		GroupID: groupProve,
		Args:    cobra.NoArgs,
	}
	subject := subjectFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if request.Subject, err = subject(); err != nil {
			return err
		}
		p, err := a.places()
		if err != nil {
			return err
		}
		client, out := api.NewClient(p), cmd.OutOrStdout()
		switch places, releases := request.Subject != (erasure.Subject{}), request.Hold != ""; {
		case !places && !releases && request.Reason == "":
			return listHolds(cmd, client)
		case places == releases || strings.TrimSpace(request.Reason) == "":
			return usagef("hold needs --reason, and either the records to keep or --release")
		}
		var hold erasure.Hold
		if err := client.Post(cmd.Context(), "/v1/holds", request, &hold); err != nil {
			return err
		}
		if request.Hold != "" {
			fmt.Fprintf(out, "Released hold %s, of %s.\n", hold.Name, hold.Of)
		} else {
			fmt.Fprintf(out, "Hold %s keeps the records of %s.\n", hold.Name, hold.Of)
		}
		return nil
	}
	cmd.Flags().StringVar(&request.Reason, "reason", "", "why, for the record")
	cmd.Flags().Var(once{&request.Hold}, "release", "end the hold of this `NAME`")
	return cmd
}

func listHolds(cmd *cobra.Command, client api.Client) error {
	var holds []erasure.Hold
	if err := client.Get(cmd.Context(), "/v1/holds", nil, &holds); err != nil {
		return err
	}
	if len(holds) == 0 {
		fmt.Fprintln(cmd.OutOrStdout(), "There are no holds.")
		return nil
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "HOLD\tPLACED\tKEEPS\tREASON")
	for _, h := range holds {
		fmt.Fprintf(table, "%s\t%s\t%s\t%q\n", h.Name, h.Placed.Local().Format(time.DateTime), h.Of, h.Reason)
	}
	return table.Flush()
}
