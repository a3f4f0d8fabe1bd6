package alert

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/tooltrail/tooltrail/internal/analysis/rules"
	"github.com/tooltrail/tooltrail/internal/config"
	"github.com/tooltrail/tooltrail/internal/ledger"
	"github.com/tooltrail/tooltrail/internal/recent"
	"github.com/tooltrail/tooltrail/internal/record"

	"github.com/tooltrail/tooltrail/internal/pace"
)

const (
	tick = 250 * time.Millisecond // how long alerts gather

	// A topic that has just been told of gets messages at this rate. A new one does not wait.
	floodEvery = 30 * time.Second
	floodBurst = 10
	quiet      = 10 * time.Minute // after which a topic is new again

	maxBackoff = 10 * time.Second
	saveEvery  = 5 * time.Second
	lastTry    = 2 * time.Second // at a stop
	// How many records before the cursor tell which calls were alerted on before a restart.
	warmUp = 16384
)

// Options connect a sink. The functions are called often, so a reload takes effect.
type Options struct {
	Ledger   *ledger.Ledger
	Log      *slog.Logger
	Host     string
	Settings func() config.Alerts
	Reason   func(rule string) string
}

// A Sink follows the ledger once for each receiver, so a dead one delays no
// other. A cursor passes an alert only once it is delivered, but holds no
// segment back: records deleted during an outage become one alert that says so.
type Sink struct{ followers []*follower }

// NewSink returns a sink that delivers nothing until Run.
func NewSink(o Options) *Sink {
	s := &Sink{}
	for _, r := range receivers {
		s.followers = append(s.followers, &follower{
			Options: o, receiver: r, raised: make(chan Alert, 256),
			seen: recent.New[string, struct{}](1 << 15), told: recent.New[topic, time.Time](1 << 12),
			backoff: pace.Doubling(tick, maxBackoff), flood: rate.NewLimiter(rate.Every(floodEvery), floodBurst),
		})
	}
	return s
}

// Raise sends a pipeline alert without the ledger, so it works on a full disk.
// Only Rule and Reason are needed; alerts.severity does not apply. It never
// blocks and is safe for concurrent use. The alert is retried until the process
// ends: for one that must outlive that, write an record.Alert record.
func (s *Sink) Raise(a Alert) {
	if a.Time.IsZero() {
		a.Time = time.Now()
	}
	a.ID, a.Kind, a.Severity = cmp.Or(a.ID, rand.Text()), Pipeline, cmp.Or(a.Severity, rules.High)
	for _, f := range s.followers {
		select {
		case f.raised <- a:
		default:
			f.Log.Error("too many alerts wait; this log line stands for one", "receiver", f.name, "alert", a.Rule)
		}
	}
}

// Run delivers until ctx ends, and then tries once more.
func (s *Sink) Run(ctx context.Context) {
	var wg sync.WaitGroup
	for _, f := range s.followers {
		wg.Go(func() { f.run(ctx) })
	}
	wg.Wait()
}

type follower struct {
	Options
	receiver
	raised chan Alert
	reader *ledger.Reader
	seen   *recent.Map[string, struct{}] // ids of alerts
	told   *recent.Map[topic, time.Time]
	flood  *rate.Limiter

	waiting   message
	fresh     bool // a new topic is among the waiting
	notBefore time.Time
	failing   bool
	backoff   pace.Backoff
	saved     ledger.Position
	savedAt   time.Time
}

func (f *follower) cursor() string { return "alert-" + f.name }

func (f *follower) run(ctx context.Context) {
	c := f.Settings()
	f.reader = f.Ledger.Resume(f.cursor(), warmUp, func(r *record.Record) {
		if f.enabled(c) {
			f.take(c, r)
		}
	})
	f.saved, f.waiting, f.fresh = f.reader.Position(), message{}, false
	defer func() { f.reader.Close() }()

	// A stop lets a delivery finish, or it would be sent again.
	sending, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	context.AfterFunc(ctx, func() { time.AfterFunc(lastTry, cancel) })

	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for ctx.Err() == nil {
		f.step(sending, false)
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
	f.step(sending, true)
}

func (f *follower) seek(to ledger.Position) {
	f.reader.Close()
	f.reader = f.Ledger.NewReader(to)
}

func (f *follower) step(ctx context.Context, last bool) {
	head := f.Ledger.Head() // before the settings, so that nothing after a reload is skipped
	c := f.Settings()
	for range len(f.raised) {
		f.add(<-f.raised)
	}
	if !f.enabled(c) {
		f.waiting = message{}
		f.seek(head)
	}
	f.reader.SkipBackfill()
	if err := f.reader.Records(head, func(r *record.Record) bool { f.take(c, r); return true }); err != nil {
		f.Log.Warn("the alert sink cannot read the ledger", "error", err)
		time.Sleep(time.Second)
	}
	for _, lost := range f.reader.Lost() {
		f.add(Alert{
			ID: fmt.Sprintf("%s-%d", head.Log, lost.From), Time: time.Now(), Kind: Pipeline, Rule: "alerts-missed", Severity: rules.High,
			Reason: fmt.Sprintf("%d records left the ledger before they were checked for alerts; see tooltrail findings", lost.To-lost.From),
		})
	}
	if f.waiting.Count > 0 && (last || time.Now().After(f.notBefore) && (f.failing || f.flood.Allow() || f.fresh)) {
		f.deliver(ctx, c)
	}
	if at := f.reader.Position(); f.waiting.Count == 0 && at != f.saved && (last || time.Since(f.savedAt) > saveEvery) {
		_ = f.Ledger.SaveCursor(f.cursor(), at) // at worst, alerts repeat after a restart
		f.saved, f.savedAt = at, time.Now()
	}
}

func (f *follower) deliver(ctx context.Context, c config.Alerts) {
	m := &f.waiting
	m.Version, m.Host = 1, f.Host
	m.Text = m.title() + "\n" + m.body()
	if err := f.send(ctx, c, m); err != nil {
		if !f.failing {
			f.Log.Warn("alerts are not getting through, and will be retried", "receiver", f.name, "error", err)
		}
		f.failing, f.notBefore = true, time.Now().Add(f.backoff.NextBackOff())
		return
	}
	if f.failing {
		f.Log.Info("alerts get through again", "receiver", f.name)
	}
	now := time.Now()
	for t := range m.topics {
		f.told.Put(t, now, 1)
	}
	// Slack takes a message a second.
	f.waiting, f.fresh, f.failing, f.notBefore, f.savedAt = message{}, false, false, now.Add(time.Second), time.Time{}
	f.backoff.Reset()
}

func (f *follower) take(c config.Alerts, r *record.Record) {
	switch {
	case r.Route == record.RouteCollector && (r.Kind == record.Gap || r.Kind == record.Alert):
		f.add(Of(r))
	// PermissionRequest has no tool_use_id, and always follows the call's PreToolUse.
	case len(r.Rules) > 0 && r.Live() && r.Kind != record.PermissionRequest:
		f.findings(r, rules.Rank(strings.ToLower(c.Severity)))
	}
}

func (f *follower) findings(r *record.Record, least int) {
	for i, rule := range r.Rules[:min(len(r.Rules), len(r.Severities))] {
		if rules.Rank(r.Severities[i]) < least {
			continue
		}
		sum := sha256.Sum256(fmt.Appendf(nil, "%d %q %q %s", r.UID, r.Session, cmp.Or(r.ToolUseID, string(r.ID[:])), rule))
		f.add(Alert{
			ID: hex.EncodeToString(sum[:16]), Time: r.Received, Kind: Finding,
			Rule: strings.Clone(rule), Severity: strings.Clone(r.Severities[i]), Reason: f.Reason(rule), Call: callOf(r),
		})
	}
}

func (f *follower) add(a Alert) {
	if _, seen := f.seen.Get(a.ID); seen {
		return
	}
	f.seen.Put(a.ID, struct{}{}, 1)
	f.waiting.add(a)
	if told, _ := f.told.Get(a.topic()); time.Since(told) > quiet {
		f.fresh = true
	}
}
