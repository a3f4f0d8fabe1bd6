package clickhouse

import (
	"cmp"
	_ "embed"
	"strings"
)

// The rules that make calls and sessions out of events are written once, in
// these two files, which give both the views and the readers' narrower queries.
var (
	//go:embed schema/calls.sql
	callsSQL string
	//go:embed schema/sessions.sql
	sessionsSQL string
)

// Conditions on events.
const (
	// OfCall holds for the events that tell of one call. A UserPromptSubmit with a
	// call's id reports the end of a background command.
	OfCall = `(route != 'collector' AND kind NOT IN ('PermissionRequest', 'malformed', 'LoggerEcho') AND (tool != '' OR tool_use_id != ''))`
	// OfSession holds for the events of a client's session.
	OfSession = `(route != 'collector' AND session != '' AND kind != 'TooltrailProbe')`
)

// A Narrowing limits a view's query by conditions on events. Its zero value does not.
type Narrowing struct {
	Sessions string // must hold for every event of the sessions concerned
	Events   string // must hold for all of a call's events or none; by default, Sessions
	Columns  string // more aggregates over a call's events e, each after a comma
}

// Calls returns the query of the calls view.
func (n Narrowing) Calls() string {
	return strings.NewReplacer("{{.Sessions}}", cmp.Or(n.Sessions, "1"), "{{.Events}}", cmp.Or(n.Events, n.Sessions, "1"),
		"{{.OfCall}}", OfCall, "{{.Columns}}", n.Columns).Replace(callsSQL)
}

// SessionRows returns the query of the sessions view.
func (n Narrowing) SessionRows() string {
	return strings.NewReplacer("{{.Sessions}}", cmp.Or(n.Sessions, "1"), "{{.OfSession}}", OfSession, "{{.Calls}}", n.Calls()).Replace(sessionsSQL)
}

// A View is a named query over events.
type View struct{ Name, Select string }

// Views returns the views as the current schema defines them.
func Views() []View {
	return []View{{"calls", Narrowing{}.Calls()}, {"sessions", Narrowing{}.SessionRows()}}
}

// Create returns the statement that defines the view. It runs with its reader's
// rights, so a row policy on events holds for it too.
func (v View) Create() string {
	return "CREATE OR REPLACE VIEW " + v.Name + " SQL SECURITY INVOKER AS\n" + strings.TrimSpace(v.Select)
}
