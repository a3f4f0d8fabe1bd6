package collector_test

import (
	"crypto/rand"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	ct "github.com/tooltrail/tooltrail/internal/testenv/collectortest"
)

func TestMain(m *testing.M) { ct.Main(m) }

// column returns the one column, named v, that an SQL query selects.
func column(t *testing.T, s *ct.Setup, query string) (values []string) {
	t.Helper()
	for line := range strings.Lines(s.Run("sql", "--format", "jsonl", "--limit", "0", query)) {
		var row struct {
			V string `json:"v"`
		}
		if err := json.Unmarshal([]byte(line), &row); err != nil {
			t.Fatalf("%s: %v in %s", query, err, line)
		}
		values = append(values, row.V)
	}
	return values
}

// await waits until a query gives the wanted values.
func await(t *testing.T, s *ct.Setup, query string, want ...string) {
	t.Helper()
	var got []string
	defer func() {
		if t.Failed() {
			t.Logf("%s\ngot  %.500q\nwant %.500q", query, got, want)
		}
	}()
	ct.Eventually(t, "the query's result", func() bool {
		s.Settle()
		got = column(t, s, query)
		return slices.Equal(got, want)
	})
}

func awaitGap(t *testing.T, s *ct.Setup, cause string) {
	t.Helper()
	await(t, s, "SELECT DISTINCT kind AS v FROM events WHERE route = 'collector' AND JSONExtractString(note, 'cause') = '"+cause+"'", "tooltrail.gap")
}

// token returns a new secret in the shape of a provider's.
func token() string {
	return "ghp_" + (rand.Text()[:12] + strings.ToLower(rand.Text()))[:36]
}

// quietly runs a hook, which must print nothing and exit 0 within a second.
func quietly(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	started := time.Now()
	out, err := cmd.CombinedOutput()
	// The hook's own deadline is 0.85 s; the rest is for a loaded machine to start it.
	if took := time.Since(started); err != nil || len(out) > 0 || took > 3*time.Second {
		t.Errorf("the hook took %v, printed %q and gave %v", took, out, err)
	}
}

// inParallel calls each with 0 to n-1, from so many goroutines.
func inParallel(n, goroutines int, each func(int)) {
	var group sync.WaitGroup
	for g := range goroutines {
		group.Go(func() {
			for i := g; i < n; i += goroutines {
				each(i)
			}
		})
	}
	group.Wait()
}

func post(session string, n int) string {
	return ct.Bash(session, fmt.Sprint("toolu_", n), fmt.Sprint("make step-", n)).Post("done")
}

// awaitOnce waits for n calls of a session to have exactly one record each.
func awaitOnce(t *testing.T, s *ct.Setup, session string, n int) {
	t.Helper()
	await(t, s, "SELECT format('{} records of {} calls', count(), uniqExact(tool_use_id)) AS v FROM events WHERE session = '"+session+"'",
		fmt.Sprintf("%d records of %d calls", n, n))
}
