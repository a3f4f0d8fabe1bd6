package doctor

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/tooltrail/tooltrail/internal/api"
	"github.com/tooltrail/tooltrail/internal/client/claude/settings"
	"github.com/tooltrail/tooltrail/internal/client/claude/transcript"
	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/record"
)

const (
	recently          = 7 * 24 * time.Hour
	recentTranscripts = 10
)

func (e *exam) storeWorks() bool {
	return e.status != nil && e.status.StoreError == "" && e.status.WriteError == ""
}

// checkProbe sends an event through the registered hook and reads it back.
func (e *exam) checkProbe(ctx context.Context) {
	if e.hook == nil || !e.storeWorks() && (!e.hook.journald || e.status != nil) {
		return
	}
	if !e.mayRun(*e.hook) {
		e.warn("probe", "foreign-hook", fmt.Sprintf("no probe was sent: %s names %s, which is not this tooltrail's hook", e.hook.file.Path, e.hook.argv[0]),
			"run: "+e.scoped("install", e.hook.file.Scope))
		return
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	began, session := time.Now(), "probe-"+strings.ToLower(rand.Text()[:12])
	hook := exec.CommandContext(ctx, e.hook.argv[0], e.hook.argv[1:]...)
	hook.Stdin = strings.NewReader(`{"hook_event_name":"` + record.Probe + `","session_id":"` + session + `"}`)
	hook.Env, hook.WaitDelay = os.Environ(), time.Second
	var setters []string
	for _, f := range e.files {
		for name, value := range f.Env {
			// The client passes its settings' env to hooks, and Go's runtime reads these.
			if slices.Contains([]string{"GODEBUG", "GOGC", "GOMAXPROCS", "GOMEMLIMIT"}, name) {
				hook.Env, setters = append(hook.Env, name+"="+value), append(setters, name+" from the env of "+f.Path)
			}
		}
	}
	if output, err := hook.CombinedOutput(); err != nil {
		line, _, _ := strings.Cut(string(output), "\n")
		remedy := "install tooltrail's programs again"
		if len(setters) > 0 {
			remedy = "remove " + strings.Join(setters, ", and ")
		}
		e.fail("probe", "hook-crashes", fmt.Sprintf("%s fails: %v: %.200s", e.hook.argv[0], err, line), remedy)
		return
	}
	for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
		if e.status == nil {
			entries, _ := exec.CommandContext(ctx, "journalctl", "-q", "--all", "-o", "export", "--since", "-1min").Output()
			if bytes.Contains(entries, []byte(session)) {
				e.ok("probe", "an event went through the hook to the journal")
				return
			}
		} else if probe, _ := e.lookUp(ctx, session); probe.Found && (probe.Route == record.RouteSocket || e.hook.journald) {
			e.ok("probe", "an event went through the hook to the store in %v", time.Since(began).Round(time.Millisecond))
			return
		} else if probe.Found {
			e.warn("probe", "second-route", "an event arrived, but by way of the "+probe.Route+": the collector did not answer the hook in time", "see "+e.collectorLog())
			return
		}
	}
	e.fail("probe", "probe-lost", "an event sent through "+e.hook.argv[0]+" did not arrive",
		"see "+e.collectorLog()+", then run: "+e.scoped("install", e.hook.file.Scope))
}

// mayRun refuses a program that only a project, or another user, vouches for:
// doctor is often run as root, in whatever folder.
func (e *exam) mayRun(h registered) bool {
	if samePlace(h.argv[0], e.OwnHook) || h.file.Scope == settings.Managed {
		return true
	}
	info, err := os.Stat(h.file.Path)
	return err == nil && h.file.Scope == settings.User && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid()
}

func (e *exam) lookUp(ctx context.Context, session string) (probe api.Probe, err error) {
	err = e.client.Get(ctx, "/v1/probe", url.Values{"session": {session}}, &probe)
	return probe, err
}

// checkTraffic finds a hook that is in place, and works, but that the client does not run.
func (e *exam) checkTraffic(ctx context.Context) {
	if e.hook == nil || !e.storeWorks() {
		return
	}
	since := time.Now().Add(-recently)
	if registered := e.registeredAt(e.hook.file); registered.After(since) {
		since = registered
	}
	e.checkOwnTraffic(ctx, since)
	if e.status.Shared && e.status.Auditor && e.hook.file.Scope == settings.Managed {
		e.checkAllTraffic(ctx, since)
	}
}

// checkAllTraffic judges by imported transcripts, since only their owners read the files.
func (e *exam) checkAllTraffic(ctx context.Context, since time.Time) {
	if yesterday := time.Now().Add(-24 * time.Hour); since.Before(yesterday) {
		since = yesterday
	}
	sessions, _, err := e.client.History().Coverage(ctx, history.Filter{Since: since})
	if err != nil {
		e.warn("traffic", "traffic-unknown", fmt.Sprintf("cannot compare other users' transcripts: %v", err), "see "+e.collectorLog())
		return
	}
	users, clean := history.ByUser(sessions), true
	for _, u := range users {
		missed := u.Missed + u.Backfill
		detail := fmt.Sprintf("the hook missed %d of the %d calls of %s since %s", missed, u.Calls, u.User, since.Format(time.DateTime))
		if clean = clean && missed == 0; missed > 0 && u.Both+u.HooksOnly == 0 {
			e.fail("traffic", "hook-never-runs", detail, e.silenceRemedy())
		} else if missed > 0 {
			e.warn("traffic", "calls-missed", detail, "see: "+e.command("coverage --since 24h"))
		}
	}
	if clean {
		e.ok("traffic", "no imported transcript since %s has a call that the hook missed (users with calls: %d)", since.Format(time.DateTime), len(users))
	}
}

func (e *exam) checkOwnTraffic(ctx context.Context, since time.Time) {
	last := e.recentSessions(ctx, since)
	sessions := slices.SortedFunc(maps.Keys(last), func(a, b string) int { return last[b].Compare(last[a]) })
	var unseen []string
	for _, session := range sessions {
		probe, err := e.lookUp(ctx, session)
		if err != nil {
			e.warn("traffic", "traffic-unknown", fmt.Sprintf("cannot look for your sessions: %v", err), "see "+e.collectorLog())
			return
		}
		if !probe.Found {
			unseen = append(unseen, session)
		}
	}
	switch {
	case len(sessions) == 0:
		e.ok("traffic", "none of your sessions has made a call since %s, so there is nothing to compare", since.Format(time.DateTime))
	case len(unseen) == 0:
		e.ok("traffic", "the hook ran in each of your latest sessions (%d compared)", len(sessions))
	default:
		report := e.warn
		if unseen[0] == sessions[0] {
			report = e.fail
		}
		report("traffic", "hook-never-runs", fmt.Sprintf("the hook is registered, but never ran in %d of your %d latest sessions, such as %s",
			len(unseen), len(sessions), unseen[0]), e.silenceRemedy())
	}
}

func (e *exam) silenceRemedy() string {
	imports := "; '" + e.command("import") + "' recovers the calls from transcripts"
	if e.hook.file.Scope == settings.Managed {
		return "server-managed settings may displace " + e.Folders.Managed + ": add the output of '" + e.command("install --scope managed --print") +
			"' to them. A client in a container needs the hook and its socket inside" + imports
	}
	return "--bare, --safe-mode, --setting-sources and a project's disableAllHooks all silence it; '" +
		e.scoped("install", settings.Managed) + "' registers a hook that they do not" + imports
}

// lastCalls holds the time of each session's last call.
type lastCalls map[string]time.Time

func (l lastCalls) Flush() error { return nil }

func (l lastCalls) Send(entry transcript.Entry) error {
	if entry.Event.Kind == record.TranscriptUse && entry.Time.After(l[entry.Event.Session]) {
		l[entry.Event.Session] = entry.Time
	}
	return nil
}

// recentSessions reads the caller's newest transcripts for sessions with a call after since.
func (e *exam) recentSessions(ctx context.Context, since time.Time) lastCalls {
	var paths []string
	for _, file := range transcript.Latest(e.Folders.User+"/projects", recentTranscripts) {
		if file.At.After(since) {
			paths = append(paths, file.Path)
		}
	}
	last := lastCalls{}
	_, _ = transcript.Importer{MaxInput: 1 << 10}.Run(ctx, paths, last)
	maps.DeleteFunc(last, func(_ string, at time.Time) bool { return at.Before(since) })
	return last
}
