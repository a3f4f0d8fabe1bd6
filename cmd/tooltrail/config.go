package main

import (
	"github.com/spf13/cobra"

	"github.com/tooltrail/tooltrail/internal/config"
)

// config reads the chosen set-up's settings, with cmd's flags over them.
func (a *app) config(cmd *cobra.Command) (config.Config, error) {
	p, err := a.places()
	if err != nil {
		return config.Config{}, err
	}
	return config.Load(p.Config, cmd.Flags())
}
