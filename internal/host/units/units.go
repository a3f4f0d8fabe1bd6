// Package units starts the collector under systemd: the packaged system units,
// or a user unit for a personal set-up.
package units

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/tooltrail/tooltrail/internal/durable"
)

const name = "tooltrail.service"

// StartSystem makes the service's account and folders, then starts it and its
// sockets and timers, now and at every boot.
func StartSystem(ctx context.Context) error {
	if _, err := os.Stat("/run/systemd/system"); err != nil {
		return errors.New("systemd is not running here: start 'tooltrail serve --dir DIR' as root by other means, and pass the same --dir to install")
	}
	if err := run(ctx, "systemctl", "daemon-reload"); err != nil {
		return err
	}
	if run(ctx, "systemctl", "cat", name) != nil {
		return errors.New("the system service is not installed: install tooltrail's .deb or .rpm, or unpack its tarball into /usr/local")
	}
	return runAll(ctx,
		"systemd-sysusers tooltrail.conf",
		"systemd-tmpfiles --create tooltrail.conf",
		"systemctl enable --now "+systemUnits)
}

const systemUnits = "tooltrail-events.socket tooltrail-query.socket tooltrail-import.timer tooltrail-verify.timer " + name

// StopSystem is the command that undoes StartSystem.
const StopSystem = "sudo systemctl disable --now " + systemUnits

// SystemImports reports whether the system service reads users' transcripts.
func SystemImports(ctx context.Context) bool {
	return runAll(ctx, "systemctl is-active tooltrail-import.timer") == nil
}

// A User is the unit of a personal collector.
type User struct{ Path, Text string }

// UserPath returns where the caller's unit lies.
func UserPath() (string, error) {
	config, err := os.UserConfigDir()
	return filepath.Join(config, "systemd", "user", name), err
}

// NewUser returns a unit that runs argv with env, a list of NAME=value.
func NewUser(argv, env []string) (User, error) {
	path, err := UserPath()
	if err != nil {
		return User{}, err
	}
	var command, environment strings.Builder
	for _, word := range argv {
		command.WriteString(" " + quote(word))
	}
	for _, variable := range env {
		environment.WriteString("Environment=" + quote(variable) + "\n")
	}
	// The colon turns off the expansion of variables.
	return User{path, `# Written by 'tooltrail install --service'.
[Unit]
Description=tooltrail, the audit trail for Claude Code
StartLimitIntervalSec=0

[Service]
Type=notify
ExecStart=:` + command.String()[1:] + `
ExecReload=kill -HUP $MAINPID
` + environment.String() + `Restart=always
RestartSec=2
WatchdogSec=60
KillMode=mixed
NoNewPrivileges=yes
LogRateLimitIntervalSec=0

[Install]
WantedBy=default.target
`}, nil
}

var escapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%", "\n", `\n`, "\r", `\r`)

func quote(word string) string { return `"` + escapes.Replace(word) + `"` }

// Start writes the unit and runs it, now and at every login.
func (u User) Start(ctx context.Context) error {
	if err := run(ctx, "systemctl", "--user", "show-environment"); err != nil {
		return fmt.Errorf("%w\nYou have no systemd user session: log in directly rather than through su, or have root run 'loginctl enable-linger' for you", err)
	}
	if err := os.MkdirAll(filepath.Dir(u.Path), 0o755); err != nil {
		return err
	}
	if err := durable.WriteFile(u.Path, []byte(u.Text), 0o644); err != nil {
		return err
	}
	return runAll(ctx, "systemctl --user daemon-reload", "systemctl --user enable "+name, "systemctl --user restart "+name)
}

// StopUser stops the caller's unit, now and at later logins, and with remove deletes it.
// It returns the unit's path, or "" if there is none.
func StopUser(ctx context.Context, remove bool) (path string, err error) {
	if path, err = UserPath(); err != nil {
		return "", nil //nolint:nilerr // without a home there is no unit
	}
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	if err := runAll(ctx, "systemctl --user disable --now "+name); err != nil || !remove {
		return path, err
	}
	return path, errors.Join(os.Remove(path), runAll(ctx, "systemctl --user daemon-reload"))
}

func runAll(ctx context.Context, commands ...string) error {
	for _, command := range commands {
		if err := run(ctx, strings.Fields(command)...); err != nil {
			return err
		}
	}
	return nil
}

func run(ctx context.Context, argv ...string) error {
	if output, err := exec.CommandContext(ctx, argv[0], argv[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", strings.Join(argv, " "), err, strings.TrimSpace(string(output)))
	}
	return nil
}
