package clickhouse

import (
	"cmp"
	_ "embed"
	"slices"
	"strings"
	"unicode"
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
}

// Calls returns the query of the calls view. Given the text of the query that
// reads from it, it leaves out the columns which that does not name: the server
// would too, but only after taking longer to analyse them than to answer.
func (n Narrowing) Calls(reader ...string) string {
	query := callsSQL
	if len(reader) > 0 {
		query = prune(query, strings.Join(reader, " "))
	}
	return strings.NewReplacer(
		"{{.Events}}", "("+cmp.Or(n.Events, n.Sessions, "1")+") AND "+OfCall+" AND "+n.notEchoed(),
		"{{.Interrupts}}", "(SELECT log, uid, session, prompt_id, outcome FROM events WHERE kind = 'Interrupt' AND ("+cmp.Or(n.Sessions, "1")+"))",
	).Replace(query)
}

// notEchoed leaves out a line of the jq | logger recipe once the transcript has
// its call. The line has no id to join on, so the tool and the second stand in.
func (n Narrowing) notEchoed() string {
	sessions := " AND (" + cmp.Or(n.Sessions, "1") + ")"
	return `(kind != 'LoggerCall' OR (uid, session, tool, toInt64(time)) GLOBAL NOT IN (
    SELECT uid, session, tool, toInt64(time) + arrayJoin([-2, -1, 0, 1, 2]) FROM events WHERE kind = 'TranscriptResult'` + sessions + `
        AND session GLOBAL IN (SELECT session FROM events WHERE kind = 'LoggerCall'` + sessions + `)))`
}

// prune keeps the columns of each nested SELECT that the text outside it names.
// In calls.sql a column starts on a line indented by four spaces, and ends with its name.
func prune(query, outside string) string {
	head, rest, _ := strings.Cut(query, "SELECT\n")
	list, rest, _ := strings.Cut(rest, "\nFROM")
	if !strings.Contains(rest, "SELECT\n") { // the innermost is cheap, and its columns name each other
		return query
	}
	named := strings.FieldsFunc(outside, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) })
	var columns []string
	for line := range strings.SplitSeq(list, "\n") {
		if line, _, _ = strings.Cut(line, "-- "); strings.HasPrefix(line, "     ") {
			columns[len(columns)-1] += line
		} else if strings.TrimSpace(line) != "" {
			columns = append(columns, line)
		}
	}
	var kept []string
	for _, column := range columns {
		if column = strings.TrimSuffix(column, ","); slices.Contains(named, column[strings.LastIndexByte(column, ' ')+1:]) {
			kept = append(kept, column)
		}
	}
	list = strings.Join(kept, ",\n")
	return head + "SELECT\n" + list + "\nFROM" + prune(rest, list)
}

// SessionRows returns the query of the sessions view.
func (n Narrowing) SessionRows() string {
	return strings.NewReplacer("{{.Sessions}}", cmp.Or(n.Sessions, "1"), "{{.OfSession}}", OfSession,
		"{{.Calls}}", n.Calls("log uid session outcome rules")).Replace(sessionsSQL)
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
