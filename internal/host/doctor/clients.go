package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tooltrail/tooltrail/internal/client/claude/settings"
	"github.com/tooltrail/tooltrail/internal/client/claude/transcript"
	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/record"
)

// A client is a version of Claude Code that is in use.
type client struct {
	version settings.Version
	where   string    // how that is known
	last    time.Time // its last use; now, for the one on the PATH
}

func (c client) String() string { return fmt.Sprintf("Claude Code %v (%s)", c.version, c.where) }

// checkClients compares each registration with the clients that read it.
func (e *exam) checkClients(ctx context.Context) {
	if len(e.holders) == 0 {
		return
	}
	own, unknown := e.ownClients(ctx)
	for _, f := range e.holders {
		seen := census{clients: own, everyone: !f.Scope.Shared(), remedy: unknown}
		if f.Scope == settings.Managed && e.storeWorks() && e.status.Shared && e.status.Auditor {
			uses, err := e.client.History().Clients(ctx, history.Filter{Since: time.Now().Add(-settings.ClientsWithin)})
			if err != nil {
				e.warn("client", "client-unknown", fmt.Sprintf("cannot look up other users' clients: %v", err), "see "+e.collectorLog())
			}
			seen.add(uses)
			seen.everyone = err == nil && len(seen.unversioned) == 0
		}
		e.compareClients(f, seen)
	}
}

// A census is what is known of the clients that read a registration.
type census struct {
	clients     []client
	everyone    bool     // nobody's is missing
	unversioned []string // users whose latest transcripts were imported without a version
	remedy      string   // for knowing no client at all
}

// add counts in the clients of imported transcripts.
func (c *census) add(uses []history.ClientUse) {
	c.clients = slices.Concat(c.clients, inUse(uses, func(use history.ClientUse) string { return "in the transcripts of " + use.User }))
	versioned := func(use history.ClientUse) bool {
		_, ok := settings.ParseVersion(use.Version)
		return ok
	}
	for _, use := range uses {
		known := slices.ContainsFunc(uses, func(other history.ClientUse) bool {
			return other.User == use.User && versioned(other) && !other.Last.Before(use.Last)
		})
		if !known && !slices.Contains(c.unversioned, use.User) {
			c.unversioned = append(c.unversioned, use.User)
		}
	}
}

func (e *exam) compareClients(f settings.File, seen census) {
	if len(seen.unversioned) > 0 {
		e.warn("client", "client-unknown", "the imported transcripts of "+strings.Join(seen.unversioned, ", ")+" name no version, so "+f.Path+" may not suit their clients",
			"ask them for 'claude --version', or run this again after their next session")
	}
	clients := seen.clients
	events, registered := f.Events(), e.registeredAt(f)
	needed := settings.Needed(events)
	refresh := func(v settings.Version) string {
		return "run: " + e.scoped("install --refresh --client-version "+v.String(), f.Scope)
	}
	slices.SortStableFunc(clients, func(a, b client) int { return a.version.Compare(b.version) })
	supported := slices.IndexFunc(clients, func(c client) bool { return c.version.Check() == nil })
	sound := true
	for _, c := range clients {
		report := e.fail
		if c.last.Before(registered) { // it may have been upgraded since
			report = e.warn
		}
		if err := c.version.Check(); err != nil {
			remedy := "upgrade that client"
			if f.Scope != settings.Managed && !isPlugin(f) {
				remedy += ", or run: " + e.scoped("uninstall", f.Scope)
			}
			report("client", "client-unsupported", fmt.Sprintf("%v cannot be audited: %v", c, err), remedy)
		} else if unknown := c.version.Lacks(events); len(unknown) > 0 {
			report("client", "client-older", fmt.Sprintf("%v does not know %s, which %s registers, so it stops at a warning when it starts", c, strings.Join(unknown, ", "), f.Path),
				"upgrade that client, or "+refresh(clients[supported].version))
		} else {
			continue
		}
		sound = false
	}
	if !sound {
		return
	}
	if len(clients) == 0 {
		e.warn("client", "client-unknown", fmt.Sprintf("%s suits Claude Code %v and later, and no client's version is known", f.Path, needed), seen.remedy)
		return
	}
	oldest := clients[0]
	more := slices.DeleteFunc(oldest.version.Events(), func(name string) bool { return slices.Contains(events, name) })
	if len(more) == 0 && len(seen.unversioned) > 0 {
		return
	}
	if len(more) == 0 {
		e.ok("client", "the registration suits Claude Code %v and later; the oldest seen is %v (%s)", needed, oldest.version, oldest.where)
		return
	}
	detail := fmt.Sprintf("%s leaves out %s, which even the oldest client seen, %v (%s), knows", f.Path, strings.Join(more, ", "), oldest.version, oldest.where)
	if slices.Contains(more, record.PreSkillShellCommand) {
		detail += "; so the hook does not see the shell commands in a skill's text"
	}
	remedy := refresh(oldest.version)
	if isPlugin(f) {
		remedy = "the plugin must suit every client; in its place, run: " + e.scoped("install", settings.User)
	} else if !seen.everyone {
		remedy = "if nobody's client is older, " + remedy
	}
	e.warn("client", "client-newer", detail, remedy)
}

func (e *exam) registeredAt(f settings.File) time.Time {
	info, err := os.Stat(strings.TrimSuffix(f.Path, pluginSuffix))
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// ownClients returns the caller's clients: the one on the PATH, and those of the latest
// transcripts. The remedy is for when there are none.
func (e *exam) ownClients(ctx context.Context) (clients []client, remedy string) {
	var uses []history.ClientUse
	for _, use := range transcript.Versions(filepath.Join(e.Folders.User, "projects"), recentTranscripts) {
		if time.Since(use.At) < settings.ClientsWithin {
			uses = append(uses, history.ClientUse{Version: use.Version, First: use.At, Last: use.At})
		}
	}
	clients = inUse(uses, func(history.ClientUse) string { return "in your transcripts" })
	v, err := settings.AskClient(ctx)
	if err == nil {
		clients = slices.DeleteFunc(clients, func(c client) bool { return c.version == v })
		return append(clients, client{v, "on your PATH", time.Now()}), ""
	}
	const later = "run this again after a session"
	switch {
	case errors.Is(err, settings.ErrNoClient):
		return clients, "put claude on the PATH, or " + later
	case errors.Is(err, settings.ErrUntrustedClient):
		return clients, fmt.Sprintf("compare that with 'claude --version', or %s (%v)", later, err)
	}
	e.warn("client", "client-unknown", err.Error(), "mend that client, or take it off the PATH")
	return clients, later
}

// inUse leaves out each version whose user has moved on, and has not used it since first using a newer one.
func inUse(uses []history.ClientUse, where func(history.ClientUse) string) (clients []client) {
	for _, use := range uses {
		v, ok := settings.ParseVersion(use.Version)
		var newerSince time.Time
		for _, other := range uses {
			if newer, _ := settings.ParseVersion(other.Version); other.User == use.User && v.Before(newer) && (newerSince.IsZero() || other.First.Before(newerSince)) {
				newerSince = other.First
			}
		}
		c := client{v, where(use), use.Last}
		listed := slices.ContainsFunc(clients, func(have client) bool { return have.version == v && have.where == c.where })
		if ok && !listed && (newerSince.IsZero() || use.Last.After(newerSince)) {
			clients = append(clients, c)
		}
	}
	return clients
}
