package config

import "path/filepath"

// Rules says where a site's rules are, and which rules are off.
type Rules struct {
	Dir     string   `mapstructure:"dir"` // by default rules.d; relative to the config file
	Disable []string `mapstructure:"disable"`
}

// Folder returns the folder of rule files for the given config file.
func (r Rules) Folder(configFile string) string {
	switch {
	case r.Dir == "":
		return filepath.Join(filepath.Dir(configFile), "rules.d")
	case filepath.IsAbs(r.Dir):
		return r.Dir
	}
	return filepath.Join(filepath.Dir(configFile), r.Dir)
}
