// Package places says where a set-up keeps its config, state, sockets and spool.
// The hook imports it, so it has no start-up work and no heavy imports.
package places

import (
	"errors"
	"os"
	"path/filepath"
)

// Names that the system package creates.
const (
	ServiceAccount = "tooltrail"
	AuditorsGroup  = "tooltrail-auditors"
)

// Places are the folders of one set-up. All paths are absolute.
type Places struct {
	Config string // the config file, which need not exist
	State  string // ledger, keys and embedded store; closed to other users
	Run    string // sockets
	Spool  string // events that no collector acknowledged

	Dir      string // the folder that holds State, Run and Spool; empty for the system's
	Explicit bool   // chosen with --dir, so nothing outside it is read unasked
}

// System returns the folders of the packaged service.
func System() Places {
	return Places{
		Config: "/etc/tooltrail/config.yaml",
		State:  "/var/lib/tooltrail",
		Run:    "/run/tooltrail",
		Spool:  "/var/spool/tooltrail",
	}
}

// Under returns the places of a set-up that lies wholly under the absolute path dir.
func Under(dir string) Places {
	return Places{
		Config:   filepath.Join(dir, "config.yaml"),
		State:    filepath.Join(dir, "state"),
		Run:      filepath.Join(dir, "run"),
		Spool:    filepath.Join(dir, "spool"),
		Dir:      dir,
		Explicit: true,
	}
}

// Personal returns the caller's XDG folders. The sockets lie with the state
// because XDG_RUNTIME_DIR is missing under cron and sudo, where agents also run.
func Personal() (Places, error) {
	config, err := os.UserConfigDir()
	if err != nil {
		return Places{}, errors.New("cannot find your home folder: set HOME, or pass --dir")
	}
	state := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(state) {
		home, err := os.UserHomeDir()
		if err != nil {
			return Places{}, errors.New("cannot find your home folder: set HOME, or pass --dir")
		}
		state = filepath.Join(home, ".local", "state")
	}
	p := Under(filepath.Join(state, "tooltrail"))
	p.Config, p.Explicit = filepath.Join(config, "tooltrail", "config.yaml"), false
	return p, nil
}

// Choice holds the flags that both programs take to name a set-up.
type Choice struct {
	Dir    string // --dir
	Config string // --config
	System bool   // --system
}

// Resolve returns the chosen places. With no flag these are the system's where
// the service is installed, and the personal ones elsewhere.
func (c Choice) Resolve() (p Places, err error) {
	switch {
	case c.Dir != "":
		var dir string
		dir, err = filepath.Abs(c.Dir)
		p = Under(dir)
	case c.System || installed():
		p = System()
	default:
		p, err = Personal()
	}
	if err == nil && c.Config != "" {
		p.Config, err = filepath.Abs(c.Config)
	}
	return p, err
}

func installed() bool {
	_, err := os.Stat(System().Run)
	return err == nil
}

// IsSystem reports whether these are the packaged service's places.
func (p Places) IsSystem() bool { return p.Dir == "" }

// Args returns the flags that name these places whatever the environment holds.
func (p Places) Args() []string {
	args, usual := []string{"--dir", p.Dir}, Under(p.Dir)
	if p.IsSystem() {
		args, usual = []string{"--system"}, System()
	}
	if p.Config != usual.Config {
		args = append(args, "--config", p.Config)
	}
	return args
}

// EventSocket is where hooks and imports send events.
func (p Places) EventSocket() string { return filepath.Join(p.Run, "events.sock") }

// QuerySocket is where the collector answers HTTP.
func (p Places) QuerySocket() string { return filepath.Join(p.Run, "query.sock") }
