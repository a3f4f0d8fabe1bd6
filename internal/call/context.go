package call

import (
	"strconv"
	"strings"
	"time"

	"github.com/tooltrail/tooltrail/internal/record"
)

// A Topic is something that one event tells, and that bears on other calls of its session.
type Topic struct {
	Owner
	About string
}

// A Context holds what events say about topics. Its zero value is empty.
type Context map[Topic]Clue

// A Clue sums up the events on one topic.
type Clue struct {
	ok, failed, denied, byHook bool
	from, until                uint64
}

func interruptOf(promptID string) string { return "interrupt " + promptID }
func skillEnd(toolUseID string) string   { return "skill " + toolUseID }

// resultAt stands for a transcript's call, as a jq | logger line would tell of it: that has no id.
func resultAt(tool string, t time.Time) string {
	return "result " + strconv.FormatInt(t.Unix(), 10) + " " + tool
}

// TopicsOf returns the topics that an event tells of.
func TopicsOf(r *record.Record) (topics []Topic) {
	owner := Owner{r.UID, r.Session}
	switch r.Kind {
	case record.Interrupt:
		return []Topic{{owner, interruptOf(r.PromptID)}}
	case record.TranscriptResult:
		topics = append(topics, Topic{owner, resultAt(r.Tool, r.Time)})
		fallthrough
	case record.PostToolUse, record.PostToolUseFailure:
		if r.Tool == "Skill" {
			topics = append(topics, Topic{owner, skillEnd(r.ToolUseID)})
		}
	}
	return topics
}

// Topics returns those that can change the call, if it is Contextual.
func (c *Call) Topics() []Topic {
	owner := Owner{c.UID, c.Session}
	topics := []Topic{{owner, interruptOf(c.PromptID)}}
	if skill, ok := skillOf(c.ToolUseID); ok {
		topics = append(topics, Topic{owner, skillEnd(skill)})
	}
	for slack := -2; slack <= 2 && c.ToolUseID == ""; slack++ {
		topics = append(topics, Topic{owner, resultAt(c.Tool, c.Time.Add(time.Duration(slack)*time.Second))})
	}
	return topics
}

// skillOf returns the Skill call in whose text a shell command stood.
func skillOf(toolUseID string) (string, bool) {
	skill, _, ok := strings.Cut(toolUseID, ":preamble-")
	return skill, ok
}

// Add notes what an event says about one of its topics.
func (c Context) Add(t Topic, r *record.Record) {
	clue := c[t]
	if clue.until == 0 || r.Seq < clue.from {
		clue.from = r.Seq
	}
	clue.until = max(clue.until, r.Seq+1)
	clue.ok = clue.ok || r.Outcome == record.OK
	clue.failed = clue.failed || r.Outcome != record.OK
	clue.denied = clue.denied || r.Outcome == record.Denied
	clue.byHook = clue.byHook || r.Route != record.RouteTranscript
	c[t] = clue
}

// consult returns the clue on a topic, if there is one, and notes that the row rests on it.
func (row *Row) consult(c Context, about string) (Clue, bool) {
	row.Contextual = true
	clue := c[Topic{Owner{row.UID, row.Session}, about}]
	if clue.until > 0 {
		row.From, row.Until = min(row.From, clue.from), max(row.Until, clue.until)
	}
	return clue, clue.until > 0
}
