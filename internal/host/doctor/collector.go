package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/tooltrail/tooltrail/internal/api"
	"github.com/tooltrail/tooltrail/internal/config"
	"github.com/tooltrail/tooltrail/internal/store/engine"
)

const tolerableLag = time.Minute

func (e *exam) checkConfig() {
	var err error
	switch e.config, err = config.Load(e.Places.Config, nil); {
	case errors.Is(err, fs.ErrPermission):
		e.warn("config", "config-unreadable", err.Error(), "make it readable: without it, hooks use the default redaction while the collector is away")
	case err != nil:
		e.fail("config", "bad-config", err.Error(), "correct it; the collector does not start with it")
	default:
		e.ok("config", "%s is valid, or absent", e.Places.Config)
	}
}

func (e *exam) checkCollector(ctx context.Context) {
	start, restart := e.command("serve")+" (or "+e.command("install --service")+")", "restart tooltrail serve"
	if e.Places.IsSystem() {
		start, restart = "sudo systemctl enable --now tooltrail", "run: sudo systemctl restart tooltrail-events.socket tooltrail-query.socket tooltrail"
	}
	status, err := e.askStatus(ctx)
	for err == nil && (status.StoreError != "" || status.CallsError != "") && status.Now.Sub(status.Started).Abs() < patience {
		time.Sleep(100 * time.Millisecond) // it has only just started, and its store may be about to
		status, err = e.askStatus(ctx)
	}
	switch {
	case err == nil:
		e.status = &status
	case errors.Is(err, api.ErrNoCollector) && e.hook != nil && e.hook.journald && !e.hook.guard:
		e.warn("collector", "journal-only", "no collector is running, so calls are in the journal but not sealed or searchable", "run: "+start)
	case errors.Is(err, api.ErrNoCollector):
		e.fail("collector", "collector-down", "no collector is running at "+e.Places.QuerySocket()+"; events wait in the spool", "run: "+start)
	case errors.Is(err, context.DeadlineExceeded):
		e.fail("collector", "collector-stuck", "the collector's socket is open, but nothing answers", "see "+e.collectorLog()+", then "+restart)
	default:
		e.fail("collector", "socket-unusable", fmt.Sprintf("cannot ask the collector: %v", err), restart+"; a personal collector serves its owner alone")
	}
	if e.status == nil {
		e.checkEngine()
		return
	}
	if conn, err := api.Dial(ctx, e.Places, e.Places.EventSocket()); err != nil {
		e.fail("collector", "socket-unusable", fmt.Sprintf("hooks cannot reach %s: %v", e.Places.EventSocket(), errors.Unwrap(err)), restart)
	} else if conn.Close(); status.WriteError != "" {
		e.fail("collector", "ledger-unwritable", "the collector takes no events: "+status.WriteError, "free space under "+e.Places.State+", or bring ClickHouse back")
	} else if status.Version != e.Version {
		e.warn("collector", "version-differs", fmt.Sprintf("the collector is version %s, and this program %s", status.Version, e.Version), restart)
	} else {
		e.ok("collector", "running on %s since %s", status.Host, status.Started.Local().Format(time.DateTime))
	}
	e.checkStore(status)
}

func (e *exam) askStatus(ctx context.Context) (status api.Status, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err = e.client.Get(ctx, "/v1/status", nil, &status)
	return status, err
}

// checkEngine finds one reason for a collector not to start.
func (e *exam) checkEngine() {
	if e.config.ClickHouse.DSN != "" || e.config.ClickHouse.Memory == 0 || e.hook != nil && e.hook.journald {
		return // a server is used, the config is unknown, or no store is needed
	}
	path, err := engine.Find()
	remedy := "tooltrail engine install"
	if e.Places.IsSystem() {
		remedy = "sudo tooltrail engine install --system"
		if cached, _ := engine.CachePath(); path == cached {
			_, err = os.Stat(engine.SystemPath) // the service cannot see the caller's cache
		}
	}
	if err != nil {
		e.fail("engine", "engine-missing", "the embedded ClickHouse is not where the collector looks for it", "run: "+remedy+", or set clickhouse.dsn")
	}
}

func (e *exam) checkStore(s api.Status) {
	store, remedy := "the ClickHouse server", "check clickhouse.dsn, the password and the server; records wait in the ledger meanwhile"
	if s.Embedded {
		store, remedy = "the embedded ClickHouse", "see "+e.collectorLog()+"; records wait in the ledger meanwhile"
	}
	lag := time.Duration(s.LagSeconds * float64(time.Second)).Round(time.Second)
	switch {
	case s.StoreError != "":
		e.fail("store", "store-down", store+" takes no records: "+s.StoreError, remedy)
	case lag > tolerableLag:
		e.fail("store", "store-lags", fmt.Sprintf("%s is %v behind", store, lag), remedy)
	case s.CallsError != "":
		e.fail("store", "calls-not-ready", "records are stored, and questions about calls must wait: "+s.CallsError, "run doctor again in a while, or see "+e.collectorLog())
	case s.Lost > 0:
		e.warn("store", "records-lost", fmt.Sprintf("%s has lost %d records, and the ledger no longer has them", store, s.Lost), "see "+e.command("records gap")+"; only a backup has them")
	case s.SetAside > 0:
		e.warn("store", "records-refused", fmt.Sprintf("%s refused %d records, which are set aside under %s", store, s.SetAside, e.Places.State), "see "+e.collectorLog())
	default:
		e.ok("store", "%s is up to date", store)
	}
}
