// Package doctor answers "why is nothing being logged?". It follows an event's
// way from Claude Code's settings to the store, and gives each fault its remedy.
package doctor

import (
	"context"
	"fmt"
	"time"

	"github.com/tooltrail/tooltrail/internal/api"
	"github.com/tooltrail/tooltrail/internal/client/claude/settings"
	"github.com/tooltrail/tooltrail/internal/config"
	"github.com/tooltrail/tooltrail/internal/host/places"
)

// A Status says how bad a finding is. Fail means that calls are, or may be, going unrecorded.
type Status string

// The statuses.
const (
	OK   Status = "ok"
	Warn Status = "warn"
	Fail Status = "fail"
)

// A Finding is the result of one check. Check and Cause are stable names for monitoring.
type Finding struct {
	Check  string `json:"check"`
	Status Status `json:"status"`
	Cause  string `json:"cause,omitzero"`
	Detail string `json:"detail"`
	Remedy string `json:"remedy,omitzero"`
}

// Options name the set-up to examine.
type Options struct {
	Places  places.Places
	Folders settings.Folders
	OwnHook string // the hook beside this program, if there is one
	Version string
}

// patience is how long a collector has to answer, and a probe to arrive.
const patience = 6 * time.Second

type exam struct {
	Options
	report func(Finding)
	client api.Client

	config  config.Config
	files   []settings.File
	holders []settings.File // that register the hook, silenced or not
	hook    *registered     // the one that the client runs, if any
	status  *api.Status     // nil if no collector answers
}

// Run makes every check that the earlier ones leave possible, reports each
// finding as it is made, and returns how many are failures.
func Run(ctx context.Context, o Options, report func(Finding)) (failures int) {
	e := &exam{Options: o, client: api.NewClient(o.Places), report: func(f Finding) {
		if f.Status == Fail {
			failures++
		}
		report(f)
	}}
	defer e.client.Close()
	e.checkConfig()
	e.checkSettings()
	e.checkCollector(ctx)
	e.checkClients(ctx)
	e.checkRecipe(ctx)
	e.checkProbe(ctx)
	e.checkTraffic(ctx)
	e.checkSpool()
	e.checkJournal()
	e.checkDisk()
	e.checkClock()
	return failures
}

func (e *exam) ok(check, format string, args ...any) {
	e.report(Finding{Check: check, Status: OK, Detail: fmt.Sprintf(format, args...)})
}

func (e *exam) warn(check, cause, detail, remedy string) {
	e.report(Finding{check, Warn, cause, detail, remedy})
}

func (e *exam) fail(check, cause, detail, remedy string) {
	e.report(Finding{check, Fail, cause, detail, remedy})
}

// command spells a tooltrail command for the set-up under examination.
func (e *exam) command(words string) string {
	if e.Places.Explicit {
		return "tooltrail " + words + " --dir " + e.Places.Dir
	}
	return "tooltrail " + words
}

// scoped spells install or uninstall for a scope.
func (e *exam) scoped(verb string, s settings.Scope) string {
	switch s {
	case settings.User:
		return e.command(verb)
	case settings.Managed:
		return "sudo " + e.command(verb+" --scope managed")
	}
	return e.command(verb + " --scope " + string(s))
}

// collectorLog says where to read why the collector fails.
func (e *exam) collectorLog() string {
	if e.Places.IsSystem() {
		return "sudo journalctl -u tooltrail -n 20"
	}
	return "the output of tooltrail serve (journalctl --user -u tooltrail, if it is a service)"
}
