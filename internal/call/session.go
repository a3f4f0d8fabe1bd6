package call

import (
	"hash/fnv"
	"slices"
	"strings"
	"time"

	"github.com/tooltrail/tooltrail/internal/record"
)

// Bounds on a session's lists.
const (
	mostModes  = 32
	mostAgents = 8192
)

// A Session sums up the events of one user's session in one log, which are added in order of seq.
type Session struct {
	Owner
	Log, Host, User, LoginUser string
	From, Until                uint64 // the seqs of its events lie from From up to Until
	Started, Last              time.Time
	Cwd                        string // where it started
	CwdTime                    time.Time
	Modes                      []string
	Agents                     []uint64 // digests of the subagents that made calls

	HookPrompts, TranscriptPrompts uint64

	Ended   bool
	Hooked  bool // something other than its transcript tells of it
	OurHook bool // and that is not the jq | logger hook alone
	Listed  bool // it has an id, and more than doctor's probe
}

// Add takes the session's next event. The session keeps none of the event's memory.
func (s *Session) Add(r *record.Record) {
	if s.Until == 0 {
		s.Owner, s.Log, s.Host = Owner{r.UID, strings.Clone(r.Session)}, r.Log, strings.Clone(r.Host)
		s.From, s.Started, s.Last, s.CwdTime = r.Seq, r.Time, r.Time, r.Time
	}
	s.Until = r.Seq + 1
	if r.Time.Before(s.Started) {
		s.Started = r.Time
	}
	if r.Time.After(s.Last) {
		s.Last = r.Time
	}
	if r.Cwd != "" && (s.Cwd == "" || r.Time.Before(s.CwdTime)) {
		s.Cwd, s.CwdTime = strings.Clone(r.Cwd), r.Time
	}
	if r.User > s.User {
		s.User = strings.Clone(r.User)
	}
	if r.Route != record.RouteTranscript {
		s.Hooked, s.OurHook = true, s.OurHook || r.Kind != record.LoggerCall && r.Kind != record.LoggerEcho
		if r.LoginUser > s.LoginUser {
			s.LoginUser = strings.Clone(r.LoginUser)
		}
	}
	s.Listed = s.Listed || r.Session != "" && r.Kind != record.Probe
	if at, has := slices.BinarySearch(s.Modes, r.PermissionMode); !has && r.PermissionMode != "" && len(s.Modes) < mostModes {
		s.Modes = slices.Insert(s.Modes, at, strings.Clone(r.PermissionMode))
	}
	if r.AgentID != "" && r.Tool != "" && len(s.Agents) < mostAgents {
		digest := fnv.New64a()
		digest.Write([]byte(r.AgentID))
		if at, has := slices.BinarySearch(s.Agents, digest.Sum64()); !has {
			s.Agents = slices.Insert(s.Agents, at, digest.Sum64())
		}
	}
	switch {
	case r.Kind == record.SessionStart, r.Kind == record.SessionEnd:
		s.Ended = r.Kind == record.SessionEnd
	case r.Kind == record.UserPromptSubmit && !r.Background:
		s.HookPrompts++
	case r.Kind == record.TranscriptPrompt && r.AgentID == "":
		s.TranscriptPrompts++
	}
}
