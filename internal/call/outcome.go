package call

import (
	"slices"
	"time"

	"github.com/tooltrail/tooltrail/internal/record"
)

// How well a witness knows how the call ended, from the least.
const (
	endNone       = iota
	endUnrun      // a managed hook's PostToolUse with an error, and no sign that the call ran
	endInBatch    // a PostToolBatch whose text says nothing
	endUntold     // a PostToolUse that does not say whether the call succeeded
	endStopped    // the transcript's word that it was stopped, which a fork also writes
	endTranscript // any other result there
	endEcho       // a managed hook's PostToolUse that says how the call failed
	endBatch      // a PostToolBatch whose text says how
	endRefusal    // the guard's denial, or PermissionDenied
	endPost
	endFailure // 0.1.0 stored its echo as a success
)

func endRank(r *record.Record) int {
	switch r.Kind {
	case record.PostToolUseFailure:
		return endFailure
	case record.LoggerCall:
		return endPost
	case record.PostToolUse:
		switch {
		case r.Outcome == record.OK, r.Outcome == record.Interrupted:
			return endPost
		case r.Outcome == record.Unknown:
			return endUntold
		case r.Outcome == record.Failed && r.DurationMS == 0 && r.ExitCode == 0:
			return endUnrun
		}
		return endEcho
	case record.PostToolBatch:
		if r.Outcome == "" {
			return endInBatch
		}
		return endBatch
	}
	switch {
	case r.Outcome == "", r.Outcome == record.Unknown:
		return endNone
	case r.Route != record.RouteTranscript:
		return endRefusal
	case r.Outcome == record.Interrupted:
		return endStopped
	}
	return endTranscript
}

// Ends reports whether an event is enough, alone, for the news of a call's end.
// Of the events of one call, just one is.
func Ends(r *record.Record) bool {
	_, ofCall := KeyOf(r)
	rank := endRank(r)
	return ofCall && (rank >= endRefusal || rank == endBatch && r.Error != "")
}

// settle gives the row its outcome.
func (w *Witnesses) settle(row *Row, c Context) {
	end := w.end.value
	row.Outcome, row.Certainty = end.outcome, Certain
	switch rank := w.end.rank; {
	case rank >= endRefusal:
	case rank == endBatch && end.explained:
		row.Certainty = Likely
	case rank >= endEcho, rank == endUntold, rank == endUnrun:
		row.Certainty = Doubtful
	case rank == endInBatch: // it is in a batch, and no hook saw it run
		row.Outcome, row.Certainty = record.Denied, Doubtful
	case row.Outcome == record.OK, row.Outcome == record.Failed, row.Outcome == record.Invalid:
	case w.ofSkill:
		// A skill loads only if all its commands succeed. No event says more of them.
		row.Outcome, row.Certainty = record.Unknown, Doubtful
		if skill, ok := skillOf(row.ToolUseID); ok {
			if clue, _ := row.consult(c, skillEnd(skill)); clue.ok && !clue.failed {
				row.Outcome, row.Certainty = record.OK, Likely
			}
		}
	default:
		// The transcript words a rejection and Esc alike. An Interrupt tells them apart.
		clue, interrupted := row.consult(c, interruptOf(row.PromptID))
		switch row.Stopped = clue.byHook; {
		case clue.denied:
			row.Outcome, row.Certainty = record.Denied, Likely
		case interrupted:
			row.Outcome, row.Certainty = record.Interrupted, Likely
		case rank == endNone:
			row.Outcome, row.Certainty = record.Unfinished, Open
		}
	}
	for slack := -2; slack <= 2 && w.logged; slack++ {
		if _, told := row.consult(c, resultAt(row.Tool, row.Time.Add(time.Duration(slack)*time.Second))); told {
			row.Hidden = true // the transcript has the call, with its id
		}
	}
}

// claims are the witnesses' words on whether a call succeeded. A batch only
// guesses that from the output's text, so it disputes nothing.
type claims struct {
	ok, failed      bool
	posts, failures []report // successful PostToolUse events, and PostToolUseFailure ones
}

type report struct {
	duration uint32
	live     bool
	time     time.Time
}

func reportOf(r *record.Record) report { return report{r.DurationMS, r.Live(), r.Time} }

// echoes reports whether a success may be the echo of a failure, as 0.1.0 stored it.
func (p report) echoes(failure report) bool {
	return p.duration == failure.duration && p.live == failure.live && p.time.Sub(failure.time).Abs() < 2*time.Second
}

func (c *claims) add(r *record.Record) {
	switch {
	case r.Kind == record.PostToolBatch:
	case r.Kind == record.PostToolUse && r.Outcome == record.OK:
		c.posts = append(c.posts, reportOf(r))
	case r.Outcome == record.OK:
		c.ok = true
	case r.Outcome == record.Failed, r.Outcome == record.Denied, r.Outcome == record.Invalid:
		c.failed = true
	}
	if r.Kind == record.PostToolUseFailure {
		c.failures = append(c.failures, reportOf(r))
	}
}

func (c *claims) atOdds() bool {
	return c.failed && (c.ok || slices.ContainsFunc(c.posts, func(p report) bool { return !slices.ContainsFunc(c.failures, p.echoes) }))
}
