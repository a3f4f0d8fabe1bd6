package settings

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/tooltrail/tooltrail/internal/record"
)

// A Version is a release of Claude Code. Its zero value is none.
type Version [3]int

// Oldest is the oldest client that can be served: the first to pass a hook its arguments.
var Oldest = Version{2, 1, 139}

// subscriptions are the events to register, each with the first supported client
// that knows it. A name that a client does not know stops its start at a dialog,
// or makes it drop hooks. A hook on any of these replaces no behaviour of the client.
var subscriptions = []struct {
	event string
	since Version
}{
	{record.PreToolUse, Oldest}, {record.PostToolUse, Oldest}, {record.PostToolUseFailure, Oldest}, {record.PostToolBatch, Oldest},
	{record.PermissionRequest, Oldest}, {record.PermissionDenied, Oldest}, {record.SessionStart, Oldest}, {record.SessionEnd, Oldest},
	{record.SubagentStart, Oldest}, {record.SubagentStop, Oldest}, {record.UserPromptSubmit, Oldest}, {record.ConfigChange, Oldest},
	{record.Elicitation, Oldest}, {record.ElicitationResult, Oldest},
	{record.DirectoryAdded, Version{2, 1, 219}},
	{record.PostModelSwitch, Version{2, 1, 251}},
	{record.PreSkillShellCommand, Version{2, 1, 332}},
	{record.Interrupt, Complete},
}

// Complete is the first client that knows every subscribed event.
var Complete = Version{2, 1, 335}

// Events returns the subscribed events that the client knows.
func (v Version) Events() (names []string) {
	for _, s := range subscriptions {
		if !v.Before(s.since) {
			names = append(names, s.event)
		}
	}
	return names
}

// Lacks returns those of the events that are subscribed, and that the client does not know.
func (v Version) Lacks(events []string) []string {
	return slices.DeleteFunc(Complete.Events()[len(v.Events()):], func(name string) bool { return !slices.Contains(events, name) })
}

// Needed returns the oldest supported client that knows all of the events.
func Needed(events []string) Version {
	needed := Oldest
	for _, s := range subscriptions {
		if slices.Contains(events, s.event) {
			needed = s.since
		}
	}
	return needed
}

// Check returns why the client cannot be served, if it cannot.
func (v Version) Check() error {
	if !v.Before(Oldest) {
		return nil
	}
	harm := "drops a hook's arguments, and with them the guard and the collector's address"
	if v.Before(Version{2, 1, 101}) {
		harm = "ignores a whole settings file, its permission rules too, that names a hook event it does not know"
	}
	return fmt.Errorf("version %v of Claude Code %s; tooltrail needs %v or later", v, harm, Oldest)
}

var versionPattern = regexp.MustCompile(`(?m)^\s*v?(\d{1,9})\.(\d{1,9})\.(\d{1,9})(?:$|[\s+-])`)

// ParseVersion reads the version that starts a line, as in "2.1.300 (Claude Code)".
func ParseVersion(text string) (v Version, ok bool) {
	parts := versionPattern.FindStringSubmatch(text)
	for i := 1; i < len(parts); i++ {
		v[i-1], _ = strconv.Atoi(parts[i])
	}
	return v, !v.IsZero()
}

// Compare orders versions.
func (v Version) Compare(other Version) int { return slices.Compare(v[:], other[:]) }

// Before reports whether v is the older.
func (v Version) Before(other Version) bool { return v.Compare(other) < 0 }

// IsZero reports whether there is no version.
func (v Version) IsZero() bool { return v == Version{} }

func (v Version) String() string {
	if v.IsZero() {
		return ""
	}
	return fmt.Sprintf("%d.%d.%d", v[0], v[1], v[2])
}

// Set and Type make a Version a flag.
func (v *Version) Set(text string) error {
	var ok bool
	if *v, ok = ParseVersion(text); !ok {
		return fmt.Errorf("write it as 'claude --version' does, such as %v", Complete)
	}
	return nil
}
func (*Version) Type() string { return "version" }
