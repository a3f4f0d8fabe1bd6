package collector_test

import (
	"crypto/rand"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tooltrail/tooltrail/internal/testenv/collectortest"
)

func TestAlertIsPromptRedactedAndOutlastsAnOutage(t *testing.T) {
	t.Parallel()
	var down atomic.Bool
	bodies := make(chan string, 16)
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); down.Load() {
			w.WriteHeader(http.StatusBadGateway)
		} else {
			bodies <- string(body)
		}
	}))
	defer receiver.Close()
	path, password := rand.Text(), rand.Text()
	s := collectortest.Serve(t, "alerts: {webhook: '"+receiver.URL+"/"+path+"'}")
	expect := func(id string) {
		t.Helper()
		select {
		case body := <-bodies:
			if strings.Count(body, `"rule":"force-push"`) != 1 || !strings.Contains(body, `"tool_use_id":"`+id+`"`) ||
				!strings.Contains(body, "overwrites a remote branch") || strings.Contains(body, password) {
				t.Fatalf("the alert for %s is %s", id, body)
			}
		case <-time.After(5 * time.Second):
			t.Fatalf("no alert for %s within 5 s", id)
		}
	}
	command := "git push -f https://me:" + password + "@git.test/r"

	s.Hook(collectortest.Bash("s", "first", command).OK()...)
	expect("first")

	down.Store(true)
	s.Import(collectortest.Bash("s", "backfill", command).OK()...)
	s.Hook(collectortest.Bash("s", "second", command).OK()...)
	s.Settle() // the store does not wait for the receiver
	s.Stop()
	down.Store(false)
	s.Start()
	expect("second")

	if log, _ := os.ReadFile(s.Log); strings.Contains(string(log), path) {
		t.Error("the webhook's URL is in the log")
	}
}
