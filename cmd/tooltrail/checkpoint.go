package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tooltrail/tooltrail/internal/api"
)

func init() { commands = append(commands, checkpointCommand) }

func checkpointCommand(a *app) *cobra.Command {
	var publicKey bool
	cmd := &cobra.Command{
		Use:   "checkpoint",
		Short: "Sign the log as it is now, and print the checkpoint",
		Long: `Print a signed statement of how many records the log has and what they hash to.
Keep it and the public key where this host's admins cannot change them. With them,
'tooltrail verify' shows that no record before it was changed or removed.`,
		Example: "  tooltrail checkpoint --public-key > host.key\n  tooltrail checkpoint >> host.checkpoints\n  tooltrail verify --key host.key --checkpoint host.checkpoints",
		GroupID: groupProve,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			p, err := a.places()
			if err != nil {
				return err
			}
			client := api.NewClient(p)
			if publicKey {
				key, err := client.Key(cmd.Context())
				if err == nil {
					_, err = fmt.Fprintln(cmd.OutOrStdout(), key)
				}
				return err
			}
			fresh, err := client.Checkpoint(cmd.Context())
			if err == nil {
				_, err = fmt.Fprint(cmd.OutOrStdout(), fresh.Text)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&publicKey, "public-key", false, "print the key that checks this host's checkpoints")
	return cmd
}
