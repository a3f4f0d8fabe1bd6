package call

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/tooltrail/tooltrail/internal/record"
)

// best holds the value of the highest rank. Among equals the earliest record
// wins, so that a later one cannot replace what was said.
type best[T any] struct {
	value T
	rank  int
	seq   uint64
	set   bool
}

func (b *best[T]) wants(rank int, seq uint64) bool {
	return !b.set || rank > b.rank || rank == b.rank && seq < b.seq
}

func (b *best[T]) offer(rank int, seq uint64, value T) (taken bool) {
	if taken = b.wants(rank, seq); taken {
		*b = best[T]{value, rank, seq, true}
	}
	return taken
}

// offerSet passes over a zero value.
func offerSet[T comparable](b *best[T], rank int, seq uint64, value T) {
	if value != *new(T) {
		b.offer(rank, seq, value)
	}
}

type ending struct {
	outcome   string
	explained bool
}

type finding struct{ rule, severity string }

// Witnesses gathers the events of one call. The order in which they are added makes
// no difference. It keeps what they point to, but of long inputs only the best.
type Witnesses struct {
	row Row // the fields that need no ranks

	host, tool, cwd, prompt, mode      best[string]
	agent, agentType, parent, approval best[string]
	failure, spawned                   best[string]
	exitCode                           best[int32]
	end                                best[ending]
	time                               best[time.Time]
	inputs                             inputs
	deeds                              deeds
	claims                             claims
	findings                           []finding
	laterCode                          int32 // of a command that went on in the background

	byHook, byTranscript, byShell, ofSkill, logged bool
}

// liveRank lifts what was seen live above any import.
const liveRank = 100

// inputRank says who knows best what ran.
func inputRank(r *record.Record) (rank int) {
	if r.Live() {
		rank = liveRank
	}
	switch r.Kind {
	case record.PostToolUse, record.PostToolUseFailure:
		return rank + 7
	case record.PermissionDenied:
		return rank + 6
	case record.PostToolBatch:
		return rank + 5
	case record.PreToolUse:
		return rank + 4
	case record.TranscriptRewrite:
		return rank + 3
	case record.TranscriptUse:
		return rank + 2
	}
	return rank + 1
}

// placeRank says who knows best where it ran: an event after the call has the cwd after its cd.
func placeRank(r *record.Record) int {
	switch {
	case r.Kind == record.PreToolUse && r.Live():
		return 5
	case r.Kind == record.PreToolUse:
		return 4
	case r.Kind == record.TranscriptUse:
		return 3
	case r.Kind == record.TranscriptResult:
		return 2
	}
	return 1
}

// Add takes an event of the call.
func (w *Witnesses) Add(r *record.Record) {
	row := &w.row
	row.Log, row.UID, row.Session, row.ToolUseID = r.Log, r.UID, r.Session, r.ToolUseID
	at, _ := slices.BinarySearch(row.Seqs, r.Seq)
	row.Seqs, row.InputBytes = slices.Insert(row.Seqs, at, r.Seq), row.InputBytes+uint64(r.InputBytes)
	row.User, row.Erased, row.Background = max(row.User, r.User), row.Erased || r.Erased(), row.Background || r.Background
	w.host.offer(0, r.Seq, r.Host)
	if r.Kind == record.UserPromptSubmit { // the client's notice that a background command has ended
		w.laterCode = max(w.laterCode, r.ExitCode)
		return
	}
	if r.Route == record.RouteTranscript {
		w.byTranscript, w.byShell = true, w.byShell || r.Kind == record.TranscriptShell || r.Kind == record.TranscriptAttachment
	} else {
		w.byHook, row.LoginUser = true, max(row.LoginUser, r.LoginUser)
	}
	w.ofSkill, w.logged = w.ofSkill || r.Kind == record.PreSkillShellCommand, w.logged || r.Kind == record.LoggerCall
	w.addTime(r)
	facts := r.Added()
	named := w.deeds.add(r, facts)
	w.addPlace(r, facts)
	w.addEnd(r)

	if r.Tool != "" && w.tool.set && r.Tool != w.tool.value {
		row.Disputed = true
	}
	offerSet(&w.tool, inputRank(r), r.Seq, r.Tool)
	if len(r.Input) > 0 {
		w.inputs.add(r, inputRank(r), placeRank(r), named)
	} else if r.CutBytes > 0 || len(r.Programs)+len(r.FilesRead)+len(r.FilesWritten)+len(r.Remotes) > 0 {
		w.inputs.add(r, 0, placeRank(r), named)
	}
	row.MCPServer, row.Secrets = max(row.MCPServer, r.MCPServer), union(row.Secrets, r.Secrets, nil)
	for i, rule := range r.Rules[:min(len(r.Rules), len(r.Severities))] {
		if f := (finding{rule, r.Severities[i]}); !slices.Contains(w.findings, f) {
			w.findings = append(w.findings, f)
		}
	}
}

// addTime keeps the earliest time that the collector's own clock vouches for, so that no
// import can move a call. A spooled event's time is the sender's word, so the first counts.
func (w *Witnesses) addTime(r *record.Record) {
	rank, order := 0, uint64(r.Time.UnixMilli()+1<<62)
	switch {
	case r.Route == record.RouteSocket, r.Route == record.RouteLogger:
		rank = 3
	case r.Live() && r.Kind == record.PreToolUse:
		rank, order = 2, r.Seq
	case r.Live():
		rank, order = 1, r.Seq
	}
	w.time.offer(rank, order, r.Time)
}

func (w *Witnesses) addPlace(r *record.Record, facts record.AddedFacts) {
	rank := placeRank(r)
	offerSet(&w.cwd, rank, r.Seq, r.Cwd)
	offerSet(&w.prompt, rank, r.Seq, r.PromptID)
	offerSet(&w.mode, rank, r.Seq, r.PermissionMode)
	offerSet(&w.parent, rank, r.Seq, facts.ParentCall)
	offerSet(&w.agentType, rank, r.Seq, r.AgentType)
	if r.Live() && slices.Contains([]string{record.PreToolUse, record.PostToolUse, record.PostToolUseFailure}, r.Kind) {
		w.agent.offer(rank+liveRank, r.Seq, r.AgentID) // one that names no agent is the main agent's
	} else {
		offerSet(&w.agent, rank, r.Seq, r.AgentID)
	}
}

func (w *Witnesses) addEnd(r *record.Record) {
	rank := endRank(r)
	if rank >= endRefusal && r.Live() {
		rank += liveRank
	}
	w.end.offer(rank, r.Seq, ending{r.Outcome, r.Error != ""})
	offerSet(&w.failure, rank, r.Seq, r.Error)
	offerSet(&w.exitCode, rank, r.Seq, r.ExitCode)
	offerSet(&w.approval, rank, r.Seq, r.Approval)
	w.claims.add(r)
	w.row.DurationMS = max(w.row.DurationMS, r.DurationMS)
	if verdicts := []string{"", "pass", "ask", "deny"}; slices.Index(verdicts, r.Verdict) > slices.Index(verdicts, w.row.Verdict) {
		w.row.Verdict = r.Verdict
	}
	if (r.Tool == "Agent" || r.Tool == "Task") && bytes.Contains(r.Detail, []byte(`"spawned_agent"`)) {
		var detail struct {
			Agent string `json:"spawned_agent"`
		}
		_ = json.Unmarshal(r.Detail, &detail, Lenient) // then it names none
		offerSet(&w.spawned, rank, r.Seq, detail.Agent)
	}
}

// Len returns how many events have been added.
func (w *Witnesses) Len() int { return len(w.row.Seqs) }

// Row returns the call that the events so far make. If that is Contextual, c
// must hold what is known of its Topics; for any other call c makes no difference.
func (w *Witnesses) Row(c Context) Row {
	row := w.row
	row.Seq, row.From, row.Until = row.Seqs[0], row.Seqs[0], row.Seqs[len(row.Seqs)-1]+1
	row.Time, row.Host, row.Tool, row.Cwd = w.time.value, w.host.value, w.tool.value, w.cwd.value
	row.PromptID, row.PermissionMode, row.Approval = w.prompt.value, w.mode.value, w.approval.value
	row.AgentID, row.AgentType, row.ParentCall, row.SpawnedAgent = w.agent.value, w.agentType.value, w.parent.value, w.spawned.value
	if row.AgentID == "" {
		row.ParentCall = ""
	}
	if row.User == "" {
		row.User = strconv.FormatUint(uint64(row.UID), 10)
	}
	switch {
	case w.byShell:
		row.SeenBy, row.Hidden = ByShell, row.Tool == record.Attachment
	case w.byHook && w.byTranscript:
		row.SeenBy = ByBoth
	case w.byHook:
		row.SeenBy = ByHooks
	case w.byTranscript:
		row.SeenBy = ByTranscript
	default: // a notice alone
		row.Time, row.Hidden = time.UnixMilli(0).UTC(), true
	}
	row.Secrets = withoutJoined(row.Secrets)
	w.inputs.fill(&row)
	w.settle(&row, c)
	if row.Error, row.ExitCode = w.failure.value, w.exitCode.value; row.Outcome == record.OK {
		row.Error, row.ExitCode = "", w.laterCode
	}
	row.Disputed, row.Full = row.Disputed || w.claims.atOdds(), len(row.Seqs) >= MostEvents

	severities := []string{"low", "medium", "high"}
	slices.SortFunc(w.findings, func(a, b finding) int {
		return cmp.Or(slices.Index(severities, b.severity)-slices.Index(severities, a.severity), cmp.Compare(b.rule, a.rule), cmp.Compare(a.severity, b.severity))
	})
	for _, f := range w.findings {
		row.Rules, row.Severities = append(row.Rules, f.rule), append(row.Severities, f.severity)
	}
	w.deeds.fill(&row, w.inputs.named())
	return row
}

// withoutJoined leaves out a kind with no fingerprint once a witness has brought one. The secrets are sorted.
func withoutJoined(secrets []string) []string {
	kept := secrets[:0:0]
	for i, s := range secrets {
		if !strings.HasSuffix(s, ":") || i+1 == len(secrets) || !strings.HasPrefix(secrets[i+1], s) {
			kept = append(kept, s)
		}
	}
	return kept
}

// Alone returns the call as one event tells it.
func Alone(r *record.Record) Call {
	var w Witnesses
	w.Add(r)
	return w.Row(nil).Call
}
