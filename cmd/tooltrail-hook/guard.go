package main

import (
	"bytes"
	"syscall"

	"github.com/tooltrail/tooltrail/internal/capture/wire"
)

// tell prints a verdict for the client, and notes it. If the client has gone, nothing was told.
func (d *delivery) tell(verdict wire.Verdict, text string) {
	d.answered = true
	for rest := []byte(text); len(rest) > 0; {
		n, err := syscall.Write(1, rest)
		if err != nil && err != syscall.EINTR && err != syscall.EAGAIN {
			return
		}
		rest = rest[max(n, 0):]
	}
	d.Told = verdict
}

// giveUp is a guard's own answer, if it has had none from the collector.
func (d *delivery) giveUp() {
	if d.Flags&wire.Guard == 0 || d.answered {
		return
	}
	if d.Flags&wire.Strict == 0 {
		d.tell(wire.Unanswered, "")
		return
	}
	d.tell(wire.Unanswered, `{"hookSpecificOutput":{"hookEventName":"`+guardedEvent(d.frame)+`","permissionDecision":"deny",`+
		`"permissionDecisionReason":"tooltrail guard: the collector does not answer, and the guard is strict"}}`)
	if d.Told != 0 {
		d.Flags |= wire.Blocked
	}
}

// guardedEvent names the payload's event, since the client ignores a verdict for
// another. The client writes that member before any input, which could imitate it.
func guardedEvent(payload []byte) string {
	const skill = "PreSkillShellCommand"
	_, rest, _ := bytes.Cut(payload, []byte(`"hook_event_name"`))
	if bytes.HasPrefix(bytes.TrimLeft(rest, ": \t\r\n"), []byte(`"`+skill+`"`)) {
		return skill
	}
	return "PreToolUse"
}
