package redact

import (
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/analysis/catalogue"
	"github.com/tooltrail/tooltrail/internal/analysis/shell"
)

// Conceals reports whether, in a call's redacted input, a removed value is run or
// decides what is acted on. The record then does not show all that was done.
func Conceals(input string) (conceals bool) {
	if !strings.Contains(input, markerOpen) {
		return false
	}
	var s scanner
	var file format
	name, markers := "", countMarkers(input)
	s.readJSON(input)
	for i, n := range s.nodes { // the file may be named after its content
		if n.shape == '"' && i > 0 && s.nodes[i-1].shape == ':' && roleOf(s.nodes[i-1].text(input)) == pathRole && file.syntax == unknown {
			file = formatOf(n.text(input))
		}
	}
	for i, n := range s.nodes {
		switch text := n.text(input); {
		case n.shape == ':':
			name = text
		case n.shape != '"':
		case !strings.Contains(text, markerOpen), name == "description":
		case roleOf(name) == pathRole, targetNames.has(name) && strings.HasPrefix(text, markerOpen):
			return true
		case roleOf(name) == other && i > 0 && s.nodes[i-1].shape == ':' && markers.repeats(text) && !speaksOf(name, isCredential):
			return true
		case roleOf(name) == commandRole:
			conceals = conceals || concealsIn(text, script, markers)
		default:
			conceals = conceals || concealsIn(text, file.syntax, markers)
		}
	}
	return conceals
}

func concealsIn(text string, s syntax, markers markerCounts) (conceals bool) {
	var run map[string]bool
	if s == script {
		parsed := shell.Parse(text)
		if slices.ContainsFunc(parsed.Commands, runsRemoved) || follow(text, parsed, markers).acts {
			return true
		}
		run, text = variablesRun(parsed), withoutMentions(text, parsed)
	}
	holders := map[string]bool{}
	eachMarker(text, func(_ Marker, from, to int) {
		holders[holderOf(text, from)] = false
		conceals = conceals || inAction(text, from, to, s)
	})
	actingVariables(text, holders, run, s)
	for _, acts := range holders {
		conceals = conceals || acts
	}
	return conceals || s == code && removesByName(text, holders)
}

// withoutMentions blanks the sentences that a script only prints, searches for or keeps as a note.
func withoutMentions(text string, parsed *shell.Script) string {
	if slices.ContainsFunc(parsed.Commands, func(c *shell.Command) bool { return len(c.PipedFrom) > 0 && c.Code != nil }) {
		return text
	}
	rest := []byte(text)
	for _, c := range parsed.Commands {
		if !isTextTool(c.Program) && c.Program != "git" || writtenFormat(c).syntax != unknown {
			continue
		}
		words := c.Args
		if c.Stdin() != nil {
			words = []shell.Word{*c.Stdin()}
		}
		for _, w := range words {
			if has(w.Value, blank) {
				blankOut(rest, w)
			}
		}
	}
	return string(rest)
}

// runsRemoved reports whether c may be running a removed value: it is named by one,
// or its name or code is computed, or comes down a pipe in which one was decoded or picked out.
func runsRemoved(c *shell.Command) bool {
	assigns := len(c.Args) > 0 && c.Args[0].Value == "=" // PowerShell
	if strings.Contains(c.Name.Value, markerOpen) && !strings.Contains(c.Name.Value, "=") || c.Name.Dynamic && c.Program == "" && !assigns {
		return true
	}
	reads := catalogue.Of(c.Program).Interpreter
	return c.Program == "alias" && slices.ContainsFunc(c.Args, func(a shell.Word) bool { return strings.Contains(a.Value, "="+markerOpen) && !has(a.Value, blank) }) ||
		reads && c.Code == nil && len(c.Args) == 0 && len(c.PipedFrom) > 0 && !slices.ContainsFunc(c.PipedFrom, func(from *shell.Command) bool { return shell.Listed("curl wget", from.Program) }) ||
		c.Wrapper != nil && c.Wrapper.Program == "xargs" && (reads || isFileTool(c.Program))
}
