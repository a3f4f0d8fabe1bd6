package derive_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	ct "github.com/tooltrail/tooltrail/internal/testenv/collectortest"
	"github.com/tooltrail/tooltrail/internal/testenv/enginetest"

	"github.com/tooltrail/tooltrail/internal/store"
)

func TestMain(m *testing.M) { ct.Main(m) }

func value(s *ct.Setup, query string) string {
	_, v, _ := strings.Cut(strings.TrimSpace(s.Run("sql", "--format", "csv", query)), "\n")
	return v
}

func calls(session string, n int) (payloads []string) {
	for i := range n {
		payloads = append(payloads, ct.Bash(session, fmt.Sprint(session, i), fmt.Sprint("make step-", i)).OK()...)
	}
	return payloads
}

const everything = "SELECT (SELECT sum(cityHash64(*)) FROM calls), (SELECT sum(cityHash64(*)) FROM sessions)"

func TestVerifyFindsAWrongRowAndRebuilds(t *testing.T) {
	server := enginetest.Outside(t)
	s := ct.Serve(t, "clickhouse: {dsn: '"+server.DSN()+"'}")
	s.Import(append(calls("a", 20), calls("b", 20)...)...)
	s.Run("verify")
	want, conn := value(s, everything), enginetest.Open(t, server.Admin())
	const calls, sessions, now = "tooltrail.call_rows", "tooltrail.session_rows", " SETTINGS mutations_sync = 2"
	for i, statement := range []string{
		"ALTER TABLE " + calls + " UPDATE input = '{}' WHERE tool_use_id = 'a3'" + now,
		"ALTER TABLE " + calls + " UPDATE hidden = true WHERE tool_use_id = 'b19'" + now,
		"ALTER TABLE " + calls + " DELETE WHERE tool_use_id = 'a0'" + now,
		"ALTER TABLE " + calls + " DELETE WHERE session = 'b'" + now,
		"INSERT INTO " + calls + " SELECT * REPLACE (seq + 1 AS seq, 'new' AS tool_use_id) FROM " + calls + " LIMIT 1",
		"INSERT INTO " + calls + " SELECT * REPLACE (seq + 100000 AS seq) FROM " + calls + " WHERE tool_use_id = 'a5'",
		"INSERT INTO " + calls + " SELECT * REPLACE (version + 1 AS version, 'failed' AS outcome) FROM " + calls + " WHERE tool_use_id = 'a5'",
		"INSERT INTO " + calls + " SELECT * REPLACE ('other' AS log) FROM " + calls + " WHERE tool_use_id = 'a5'",
		"INSERT INTO " + calls + " SELECT * REPLACE ((SELECT max(version) FROM " + sessions + ") + 1048576 AS version, true AS hidden) FROM " + calls + " LIMIT 1",
		"INSERT INTO " + calls + " SELECT * REPLACE (host || ' ' AS host, true AS hidden, [] AS seqs, '{}' AS input) FROM " + calls + " LIMIT 1",
		"ALTER TABLE " + sessions + " UPDATE cwd = '/' WHERE session = 'a'" + now,
		"ALTER TABLE " + sessions + " DELETE WHERE session = 'a'" + now,
		"INSERT INTO " + sessions + " SELECT * REPLACE ('c' AS session) FROM " + sessions + " LIMIT 1",
	} {
		if err := conn.Exec(t.Context(), statement); err != nil {
			t.Fatal(err)
		}
		verify := [][]string{{"verify"}, {"verify", "--dsn", server.DSN()}}[i%2]
		if out, err := s.Command(verify...).CombinedOutput(); err == nil || !strings.Contains(string(out), "--rebuild") {
			t.Errorf("%s: %v: %s", statement, err, out)
		}
		if s.Run(append(verify, "--rebuild")...); value(s, everything) != want {
			t.Fatalf("%s: the rebuilt tables differ", statement)
		}
	}
}

func TestLateEventsAndKillsGiveTheSameTables(t *testing.T) {
	s, random := ct.Serve(t), rand.New(rand.NewPCG(1, 2))
	payloads := append(calls("a", 300), calls("b", 300)...)
	open := ct.Bash("a", "open", "sleep 99")
	open.Prompt = "p"
	payloads = append(payloads, open.Pre(), open.Interrupt("user_interrupt"))
	random.Shuffle(len(payloads), func(i, j int) { payloads[i], payloads[j] = payloads[j], payloads[i] })
	for chunk := range slices.Chunk(payloads, 300) {
		s.Import(chunk...)
		time.Sleep(time.Duration(random.IntN(300)) * time.Millisecond)
		s.Kill()
		s.Start()
	}
	s.Run("verify")
	if got := value(s, "SELECT count(), countIf(outcome = 'ok'), countIf(outcome = 'interrupted'), (SELECT sum(calls) FROM sessions) FROM calls"); got != "601,600,1,601" {
		t.Error("got", got)
	}
	want := value(s, everything)
	if s.Run("verify", "--rebuild"); value(s, everything) != want {
		t.Error("the tables differ from those made at once")
	}
}

func TestAPathThatALaterWitnessCorrectsIsNotFound(t *testing.T) {
	s := ct.Serve(t)
	c := ct.Bash("s", "c", "cd sub && cat .env")
	c.Cwd = "/srv/sub"
	s.Hook(c.Post(""))
	s.Run("calls")
	c.Cwd = "/srv"
	s.Hook(c.Pre())
	if wrong, right := s.Run("export", "--file", "/srv/sub/sub/.env"), s.Run("export", "--file", "/srv/sub/.env"); wrong != "" || right == "" {
		t.Errorf("got %q and %q", wrong, right)
	}
}

func TestLargeInputsStayReadable(t *testing.T) {
	s := ct.Serve(t)
	var payloads []string
	for i, text := range []string{"one", "two", "three", "four"} {
		c := ct.Call{Session: "s", ID: "same", Tool: "Write", Input: map[string]string{"file_path": "/a", "content": strings.Repeat(text+" ", 150_000)}}
		payloads = append(payloads, []string{c.Pre(), c.Post("done"), c.Batch("done"), c.Failure("no")}[i])
	}
	s.Import(payloads...)
	for _, args := range [][]string{{"calls", "--format", "jsonl"}, {"export"}, {"calls", "--grep", "three", "--format", "jsonl"}} {
		if out := s.Run(args...); strings.Count(out, "\n") != 1 || !strings.Contains(out, `"disputed":true`) {
			t.Errorf("%v: %.200s", args, out)
		}
	}
	s.Run("verify")
}

func TestASubagentsCallStandsUnderItsOwnAgent(t *testing.T) {
	s := ct.Serve(t)
	agent := func(id string) ct.Call {
		return ct.Call{Session: "s", ID: "start-" + id, Tool: "Agent", Prompt: "p", Input: map[string]string{"description": "agent " + id}}
	}
	drop, list := ct.Bash("s", "drop", "dropdb shop"), ct.Bash("s", "list", "ls /srv")
	drop.Agent, drop.Prompt, list.Agent, list.Prompt = "A", "p", "B", "p"
	ended := strings.Replace(agent("B").Post(""), `{"stdout":""}`, `{"status":"completed","agentId":"B"}`, 1)
	s.Hook(agent("A").Pre(), agent("B").Pre(), drop.Pre(), list.Pre(), list.Post(""), ended, drop.Interrupt("user_interrupt"))
	out := s.Run("show", "s")
	if !regexp.MustCompile(`agent B.*\n.*ls /srv`).MatchString(out) || !regexp.MustCompile(`parent not known.*\n.*dropdb shop`).MatchString(out) {
		t.Error(out)
	}
}

func TestAnAuditorWhoMayChangeNoSetting(t *testing.T) {
	server := enginetest.Outside(t)
	auditor := ct.Account("auditor", store.Layout{}.FleetRoles(store.Database)[1])
	auditor.ReadOnly = true
	server.SetAccounts(auditor)
	s := ct.Serve(t, "clickhouse: {dsn: '"+server.DSN()+"'}")
	s.Import(calls("a", 3)...)
	s.Run("verify")
	for want, args := range map[string][]string{
		"step-2": {"calls", "--grep", "step-2"}, "step-1": {"show", "a"}, "step-0": {"export"}, "/srv/app": {"sessions"}, "3": {"coverage"},
		"Bash": {"calls", "--group-by", "tool"}, "seven": {"sql", "SELECT 7 AS seven"}, `"ok":true`: {"verify", "--format", "jsonl"},
	} {
		if out := s.Run(append(args, "--dsn", server.DSNFor(auditor.Name, auditor.Password))...); !strings.Contains(out, want) {
			t.Errorf("%v: %s", args, out)
		}
	}
}
