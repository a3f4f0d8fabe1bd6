package drafts

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/tooltrail/tooltrail/internal/analysis/describe"
	"github.com/tooltrail/tooltrail/internal/analysis/rules"
	"github.com/tooltrail/tooltrail/internal/config"
	"github.com/tooltrail/tooltrail/internal/record"
)

func call(tool string, members ...any) record.Record {
	input := map[string]any{}
	for i := 0; i < len(members); i += 2 {
		input[members[i].(string)] = members[i+1]
	}
	text, _ := json.Marshal(input)
	return record.Record{Route: record.RouteSocket, Event: record.Event{Kind: record.PreToolUse, Session: "s", Tool: tool, Cwd: "/home/ann/shop", Input: text}}
}

func bash(command string) record.Record     { return call("Bash", "command", command) }
func write(path, text string) record.Record { return call("Write", "file_path", path, "content", text) }
func edit(path, old, text string) record.Record {
	return call("Edit", "file_path", path, "old_string", old, "new_string", text)
}

func with(r record.Record, change func(*record.Record)) record.Record {
	change(&r)
	return r
}

func TestARunIsJudgedByWhatWasWritten(t *testing.T) {
	set, err := rules.Load(config.Rules{Dir: t.TempDir()}, "")
	if err != nil {
		t.Fatal(err)
	}
	drop, run := write("fix.sql", "DROP TABLE orders;\n"), bash("psql -f fix.sql")
	for name, c := range map[string]struct {
		calls []record.Record
		want  string // of the last
	}{
		"writing alone":   {[]record.Record{drop}, ""},
		"reading it":      {[]record.Record{drop, bash("cat fix.sql")}, ""},
		"an option":       {[]record.Record{drop, run}, "drop-data by 0"},
		"a redirect":      {[]record.Record{drop, bash("docker exec -i db mysql shop < fix.sql")}, "drop-data by 0"},
		"a pipe":          {[]record.Record{drop, bash("cd .. && cat shop/fix.sql | sqlite3 a.db")}, "drop-data by 0"},
		"an include":      {[]record.Record{drop, bash(`psql -c '\i fix.sql'`)}, "drop-data by 0"},
		"a heredoc":       {[]record.Record{bash("cat > fix.sql <<'E'\nTRUNCATE a;\nE"), run}, "drop-data by 0"},
		"tee":             {[]record.Record{bash("echo 'TRUNCATE a;' | tee -a fix.sql"), bash("echo 'SELECT 1;' >> fix.sql"), run}, "drop-data by 1"},
		"a copy":          {[]record.Record{drop, bash("mv fix.sql b.sql"), bash("psql -f b.sql")}, "drop-data by 1"},
		"an edit in":      {[]record.Record{write("fix.sql", "SELECT * FROM a;"), edit("fix.sql", "SELECT *", "DELETE"), run}, "change-every-row by 1"},
		"an edit out":     {[]record.Record{drop, edit("fix.sql", "DROP TABLE", "SELECT 1 FROM"), run}, "by 1"},
		"an unknown file": {[]record.Record{edit("fix.sql", "-- here", "DROP TABLE a;"), run}, "drop-data by 0"},
		"overwritten":     {[]record.Record{drop, bash("pg_dump -a shop > fix.sql"), run}, ""},
		"a script":        {[]record.Record{write("go.sh", "#!/bin/sh\ncd /srv\nrm -rf www\n"), bash("./go.sh")}, "remove-data remove-outside-project by 0"},
		"two deep":        {[]record.Record{drop, write("bin/fix", "psql -f fix.sql"), bash("bash bin/fix")}, "drop-data by 1 by 0"},
		"itself":          {[]record.Record{write("a.sh", "sh a.sh"), bash("sh a.sh")}, "not-understood by 0"},
		"over ssh":        {[]record.Record{write("a.sh", "git push -f"), bash("ssh web1 bash -s < a.sh")}, "force-push upload-file by 0"},
		"only checked":    {[]record.Record{write("a.sh", "git push -f"), bash("bash -n a.sh; shellcheck a.sh")}, ""},
		"python":          {[]record.Record{write("a.py", "cur.execute(\n  f\"\"\"DROP TABLE {t}\"\"\")"), bash("uv run python a.py")}, "drop-data by 0"},
		"its comments":    {[]record.Record{write("a.py", "# os.system('git push -f')\nprint(\"execute('DROP TABLE a')\")"), bash("python a.py")}, "by 0"},
		"too long":        {[]record.Record{write("fix.sql", strings.Repeat("SELECT 1;\n", 200_000)), run}, "not-understood by 0"},
		"another session": {[]record.Record{with(drop, func(r *record.Record) { r.Session = "t" }), run}, ""},
		"another user":    {[]record.Record{with(drop, func(r *record.Record) { r.UID = 7 }), run}, ""},
		"a denied rewrite": {[]record.Record{drop, write("fix.sql", ""), with(write("fix.sql", ""), func(r *record.Record) {
			r.ToolUseID, r.Outcome = "1", record.Denied
		}), run}, "drop-data by 0"},
		"a late import": {[]record.Record{drop, with(write("fix.sql", "SELECT 1"), func(r *record.Record) { r.Route = record.RouteTranscript }), run}, "drop-data by 0"},
	} {
		m, got := New(never), []string{}
		for i, r := range c.calls {
			if r.ToolUseID == "" {
				r.ToolUseID = fmt.Sprint(i)
			}
			for range 2 { // a call has several events
				f := describe.CallAfter(&r.Event, m.Before(&r))
				m.Note(&r, f.Drafts)
				got = got[:0]
				for _, rule := range set.Match(&r.Event, f) {
					got = append(got, rule.ID)
				}
				for _, script := range f.Activity.Scripts {
					got = append(got, "by "+script.WrittenBy)
				}
			}
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: %q, want %q", name, got, c.want)
		}
	}
}

func TestMemoryIsBounded(t *testing.T) {
	m, r := New(never), bash("")
	for i := range 400 {
		r.ToolUseID = fmt.Sprint(i)
		m.Note(&r, []describe.Draft{{Path: fmt.Sprint("/f", i%100), New: strings.Repeat("x", 500_000)}})
	}
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	if r.ToolUseID = "next"; stats.HeapAlloc > 30<<20 || !m.Knows(&r, []string{"/f99"}) {
		t.Errorf("%d bytes are held, or the last file is not among them", stats.HeapAlloc)
	}
}

func never(*record.Record) bool { return false }

func TestTextFromAnErasedCallIsForgotten(t *testing.T) {
	erased := ""
	m := New(func(r *record.Record) bool { return r.ToolUseID == erased })
	for i, r := range []record.Record{
		write("a.sh", "private-tool\n"), bash("echo ls >> a.sh"), bash("cp a.sh copy.sh; cp a.sh anew.sh"), write("anew.sh", "pwd\n"), write("other.sh", "id\n"),
	} {
		r.ToolUseID = fmt.Sprint(i)
		m.Note(&r, describe.Call(&r.Event).Drafts)
	}
	check := func(when, want string) {
		t.Helper()
		var got string
		for _, name := range []string{"a", "copy", "anew", "other"} {
			text, _, _ := m.Before(new(bash("")))("/home/ann/shop/" + name + ".sh")
			got += strings.Join(strings.Fields(text), " ") + ";"
		}
		if got != want {
			t.Errorf("%s: %s, want %s", when, got, want)
		}
	}
	check("at first", "private-tool ls;private-tool ls;pwd;id;")
	erased = "0"
	check("once erased", ";;pwd;id;")
	m.Sweep()
	erased = ""
	check("once swept", ";;pwd;id;")
	denied := with(write("anew.sh", "pwd\n"), func(r *record.Record) { r.ToolUseID, r.Outcome = "3", record.Denied })
	m.Note(&denied, describe.Call(&denied.Event).Drafts)
	check("once the rewrite is undone", ";;;id;")
}
