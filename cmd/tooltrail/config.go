package main

import (
	"errors"
	"io/fs"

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

// sendersConfig is config for a command that any user may run. If the admin has
// closed the file to them they get the defaults, and the collector applies the rest.
func (a *app) sendersConfig(cmd *cobra.Command) (config.Config, error) {
	settings, err := a.config(cmd)
	if errors.Is(err, fs.ErrPermission) {
		return config.Default(), nil
	}
	return settings, err
}
