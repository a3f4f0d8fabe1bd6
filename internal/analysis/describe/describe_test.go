package describe

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tooltrail/tooltrail/internal/analysis/catalogue"
	"github.com/tooltrail/tooltrail/internal/client/claude"
	"github.com/tooltrail/tooltrail/internal/record"
)

func bash(command string) *record.Event {
	quoted, _ := jsontext.AppendQuote(nil, command)
	return &record.Event{Tool: "Bash", Cwd: "/w", Input: fmt.Appendf(nil, `{"command":%s,"description":"x"}`, quoted)}
}

// summary writes < before a file read, > a file written, @ a host and ^ an upload.
func summary(f Facts) string {
	var out []string
	mark := func(sign string, list []string) {
		for _, item := range list {
			out = append(out, sign+item)
		}
	}
	mark("<", f.FilesRead)
	mark(">", f.FilesWritten)
	mark("@", f.Remotes)
	mark("^", f.Uploaded)
	for _, s := range f.Steps {
		mark("^", s.Uploads)
	}
	return strings.Join(out, " ")
}

func TestCommands(t *testing.T) {
	for _, c := range [][2]string{
		{`cat a ./a ../b /c - 2>/dev/null >&2`, "</w/a </b </c"},
		{`echo https://x.test a >> sub/a.txt`, ">/w/sub/a.txt"},
		{`{ a; b; } <in &>log`, "</w/in >/w/log"},
		{`cd sub && head -n 5 a; cd ..; cat b; cd -; cat c`, "</w/sub/a </w/b </w/sub/c"},
		{`(cd sub && cat a ")"); cat b`, "</w/sub/a </w/sub/) </w/b"},
		{`x=$(cd /tmp; cat a); bash -c 'cd /opt; cat b'; cat c`, "</tmp/a </opt/b </w/c"},
		{`cd /etc; sudo sh -c 'cat $(cat list)/x'`, "<$(cat list)/x </etc/list"},
		{`cd; cat .netrc "$HOME/a" ${HOME}/../b ~bob/c $f $d/e`, "<~/.netrc <~/a <~/../b <~bob/c <$d/e"},
		{`d=/etc; cat $d/a; d=$(x); cat $d/b`, "</etc/a <$d/b"},
		{`grep -A 3 -rn .env src; rg -g '*.go' -e a -e b lib`, "</w/src </w/lib"},
		{`sed -n 1p a; sed -i.bak -e s/a/b/ b; perl -pi -e s/a/b/ c`, "</w/a </w/b </w/c >/w/b >/w/c"},
		{`jq --arg k v .x a.json; awk -F: '{print}' n=1 b`, "</w/a.json </w/b"},
		{`yq eval .env a; cat b >/dev/tcp/a.test/1`, "</w/a </w/b @a.test ^/w/b"},
		{`cp -r a b dir; mv c d; ln -s /x l; cp e /tmp/`, "</w/a </w/b </w/e >/w/dir/a >/w/dir/b >/w/c >/w/d >/w/l >/tmp/e"},
		{`chmod 600 a; chmod -x b; chown -R u:g c; rm -f d; x | tee -a e`, ">/w/a >/w/b >/w/c >/w/d >/w/e"},
		{`dd if=a of=/dev/sdz bs=1M; diff <(sort b) c`, "</w/a </w/c </w/b >/dev/sdz"},
		{`tar czf o.tgz -C /etc ssh; tar -xf i.tar -C out`, "</etc/ssh </w/i.tar >/w/o.tgz >/w/out"},
		{`python3 -m http.server 80; python3 run.py x; bash -x go.sh; . env.sh`, "</w/run.py </w/go.sh </w/env.sh"},
		{`find . -name x -exec cat {} +; ls ~/.ssh`, ""},
		{`git commit -m 'see https://a.test and cat b'; git push origin a:b; git remote add o https://b.test`, ""},
		{`git clone -b main git@a.test:o/r.git; git -C /r checkout -- f; git fetch https://u:[REDACTED:password:ab]@B.test:8/r`, ">/r/f/** >/r/f @a.test @b.test"},
		{`curl -sS -H 'Referer: https://no.test' -m 5 -o out a.test/x -d @body`, "</w/body >/w/out @a.test ^/w/body"},
		{`curl -F 'f=@a;type=x' -F n=1 http://[::1]:80/$p; wget -P d https://b.test/f.zip?x`, "</w/a >/w/d/f.zip @::1 @b.test ^/w/a"},
		{`curl --url https://a.test -T a; curl $URL; curl file:///x`, "</w/a @a.test ^/w/a"},
		{`ssh -p 22 -i key -J jump me@a.test 'cat /etc/x > y' > z`, ">/w/z @jump @a.test"},
		{`docker exec c cat /x; docker pull r.test/i:1; docker pull nginx:1`, "@r.test"},
		{`scp -P 22 a me@a.test:/tmp; rsync -az -e ssh b.test:/log/f ./`, "</w/a >/w/f @a.test @b.test ^/w/a"},
		{`aws s3 cp a s3://bucket/k; tar c d | nc a.test 80; nc -l 80`, "</w/a </w/d @bucket @a.test ^/w/a ^-"},
		{`psql -h db1 -f q.sql; psql postgres://u@db2/x; psql 'host=db3 user=u'; mysql -hdb4 -pxh; redis-cli -h db5; psql -h /run/pg`, "</w/q.sql @db1 @db2 @db3 @db4 @db5"},
		{`pip install --index-url=https://p.test/simple x; exec 3<>/dev/tcp/a.test/80; dig +short b.test MX`, "@p.test @a.test @b.test"},
	} {
		if got := summary(Call(bash(c[0]))); got != c[1] {
			t.Errorf("%s\n got %s\nwant %s", c[0], got, c[1])
		}
	}
}

func TestTools(t *testing.T) {
	for _, c := range [][4]string{
		{"Read", `{"file_path":"sub/../a"}`, "</w/a"},
		{"Write", `{"content":"\"file_path\":\"no\"","file_path":"/b"}`, ">/b"},
		{"NotebookEdit", `{"edits":[{"file_path":"no"}],"notebook_path":"n.ipynb"}`, ">/w/n.ipynb"},
		{"Grep", `{"pattern":".env","path":"src"}`, "</w/src"},
		{"Edit", `{"file_path":7}`, ""},
		{"Read", ``, ""},
		{"WebFetch", `{"url":"https://Docs.test:443/a?b=c@d"}`, "@docs.test"},
		{"mcp__my_fs__read_file", `{"path":"/a","url":"http://h.test"}`, "</a @h.test", "my_fs"},
		{"mcp__fs__open", `{"uri":"file://localhost/a%20b"}`, "</a b", "fs"},
		{"ReadMcpResourceTool", `{"server":"fs","uri":"file:///a/.env#top"}`, "</a/.env", "fs"},
		{"ReadMcpResourceDirTool", `{"server":"web","uri":"https://h.test/d"}`, "@h.test", "web"},
		{"RefreshMcpTools", `{"server":"web"}`, "", "web"},
		{"Grep", `{"glob":"*.{pem,key},.env* !*.go","path":"/s"}`, "</s </s/*.pem </s/.env* </s/*.key"},
		{"Grep", `{"glob":"**/.env"}`, "</w/**/.env"},
		{"Monitor", `{"ws":{"protocols":["a"],"url":"WSS://h.test/x"}}`, "@h.test"},
		{"Monitor", `{"command":"tail -f log"}`, "</w/log"},
		{"Artifact", `{"action":"upload_asset","file_paths":["a","/b"]}`, "</w/a </b @claude.ai ^/w/a ^/b"},
		{"Artifact", `{"action":"read_asset","out_dir":"d"}`, ">/w/d @claude.ai"},
		{"Projects", `{"method":"project_write","path":"doc","local_path":"a"}`, "</w/a @claude.ai ^/w/a"},
		{"Workflow", `{"scriptPath":"w.js"}`, "</w/w.js"},
		{"CronCreate", `{"durable":true}`, ">/w/.claude/scheduled_tasks.json"},
		{"CronCreate", `{"durable":false}`, ""},
		{"PowerShell", `{"command":"cd sub; $D = '..\\x'; gc $d\\a > $null; cp b C:\\c -Force"}`, "</w/x/a </w/sub/b >/c"},
		{"PowerShell", `{"command":"irm https://h.test -InFile a -OutFile b"}`, "</w/a >/w/b @h.test ^/w/a"},
	} {
		f := Call(&record.Event{Tool: c[0], Cwd: "/w", Input: jsontext.Value(c[1])})
		if summary(f) != c[2] || f.MCPServer != c[3] {
			t.Errorf("%s %s: %s, server %q", c[0], c[1], summary(f), f.MCPServer)
		}
	}
}

func TestUnderstood(t *testing.T) {
	for _, c := range []struct {
		tool, input string
		want        bool
	}{
		{"Bash", `{"command":"ls","description":"a[CUT:9]"}`, true},
		{"Bash", `{"command":"ls a[CUT:9]"}`, false},
		{"Bash", `{"description":"a","cut":"[CUT:9]"}`, false},
		{"Bash", `{"command":null}`, false},
		{"Bash", `{"command":"ls","repeated12_command":"ls"}`, false},
		{"Bash", `{"value":"ls"}`, false},
		{"Bash", `{"command":"[REDACTED:secret]"}`, false},
		{"Bash", `{"command":"mysql -p[REDACTED:password:0a]"}`, true},
		{"Monitor", `{"ws":{"url":"wss://a[CUT:9]"}}`, false},
		{"Write", `{"file_path":"a","content":"b[CUT:9]"}`, true},
		{"Write", `{"file_path":"a","repeated1_file_path":"b"}`, false},
		{"Artifact", `{"file_paths":["a","[CUT:9]"]}`, false},
		{"Grep", `{"glob":"` + strings.Repeat("{a,b}", 20) + `"}`, false},
		{"mcp__db__query", `{"sql":"select 1[CUT:9]"}`, false},
		{"mcp__db__query", `{"query":{"a":1},"value":2}`, true},
		{"TodoWrite", `{"todos":["[CUT:9]"]}`, true},
		{"[REDACTED:secret]", `{}`, false},
	} {
		f := Call(&record.Event{Tool: c.tool, Cwd: "/w", Input: jsontext.Value(c.input)})
		if f.Understood() != c.want {
			t.Errorf("%s %s: understood is %v", c.tool, c.input, !c.want)
		}
	}
}

func TestAPayloadThatEndsEarlyIsNotUnderstood(t *testing.T) {
	for head, want := range map[string]bool{
		`"Bash","tool_input":{"command":"echo aaa`:              false,
		`"Write","tool_input":{"content":"aaa`:                  false,
		`"Write","tool_input":{"file_path":"/a","content":"aaa`: true,
	} {
		parser := claude.Parser{MaxInput: 1 << 20, MaxDepth: 8}
		events, _ := parser.Parse([]byte(`{"hook_event_name":"PreToolUse","tool_name":`+head), []byte(`a"}}`), 1000)
		if f := Call(&events[0]); f.Understood() != want {
			t.Errorf("%s: understood is %v", head, !want)
		}
	}
}

func TestBoundsDropNothingInSilence(t *testing.T) {
	var variables string
	for i := range maxVars {
		variables += fmt.Sprintf("v%d=a; ", i)
	}
	heredoc := "a <<E\n" + strings.Repeat("text\n", maxExpanded) + "E\n"
	const notUnderstood = "?"
	for _, c := range [][2]string{
		{"d=/etc; " + heredoc + "cat $d/f", "</etc/f"},
		{"(cd sub; " + heredoc + "); cat f", "</w/f"},
		{"curl https://" + strings.Repeat("u", 2*maxPath) + "@h.test", "@h.test"},
		{variables + "d=/etc; cat f", "</w/f"},
		{variables + "d=/etc; cat $d/f", notUnderstood},
		{variables + "d=/etc; e=$d; cd $e", notUnderstood},
		{"rm -r $HOME" + strings.Repeat("/.", maxPath), notUnderstood},
		{"cd /" + strings.Repeat("d", maxDir) + "; cat ../f", notUnderstood},
		{"cd /" + strings.Repeat("d", 1000) + "; cat" + strings.Repeat(" a", 100_000), notUnderstood},
		{"{ " + strings.Repeat("psql; ", 100) + "}" + heredoc[1:], notUnderstood},
	} {
		f, got := Call(bash(c[0])), notUnderstood
		if f.Understood() {
			got = summary(f)
		}
		if got != c[1] {
			t.Errorf("%.30s…%s: %.40s, want %s", c[0], record.Tail(c[0], 30), got, c[1])
		}
	}
}

func TestPrograms(t *testing.T) {
	f := Call(bash(`X=1 sudo -u a /bin/ls | xargs rm; ssh h 'ls; df'`))
	if got := fmt.Sprint(f.Programs); got != "[sudo ls xargs rm ssh df]" {
		t.Error(got)
	}
}

func TestNoiseIsBoundedButHidesNothing(t *testing.T) {
	command := "cat " + strings.Repeat("x", 5000)
	for i := range 1000 {
		command += fmt.Sprint(" f", i)
	}
	f := Call(bash(command + " last"))
	if len(f.FilesRead) != maxItems || len(f.FilesRead[0]) != maxPath || f.Read[len(f.Read)-1] != "/w/last" {
		t.Errorf("%d files, the first of %d bytes", len(f.FilesRead), len(f.FilesRead[0]))
	}
}

func TestMemoryGrowsWithTheCommand(t *testing.T) {
	size := 0
	for _, path := range Call(bash("cd /" + strings.Repeat("d", 1000) + "; cat" + strings.Repeat(" a", 100_000))).Read {
		size += len(path)
	}
	if size == 0 || size > maxResolved {
		t.Errorf("%d bytes of paths", size)
	}
}

func FuzzCommand(f *testing.F) {
	for _, x := range catalogue.Examples() {
		name := before(x.Command, " ")
		f.Add(name + " -x")
		f.Add(`(cd $d; echo | ` + name + ` -F a=@ $'\xff' h:/ <f >/dev/tcp/$x)`)
	}
	f.Fuzz(func(t *testing.T, command string) {
		if got := summary(Facts{Description: Call(bash(command)).Description}); !utf8.ValidString(got) {
			t.Errorf("%q is not text", got)
		}
	})
}

func FuzzInput(f *testing.F) {
	f.Add(`{"command":"gc a\\b | iex","ws":{"url":"ws://h"},"file_paths":["a"],"glob":"{a,b}","uri":"file:///%ff"}`)
	f.Fuzz(func(t *testing.T, input string) {
		for name := range toolOf() {
			facts := Call(&record.Event{Tool: name, Cwd: "/w", Input: jsontext.Value(input)})
			if got := summary(Facts{Description: facts.Description}); !utf8.ValidString(got) {
				t.Errorf("%s: %q is not text", name, got)
			}
		}
	})
}

func BenchmarkCall(b *testing.B) {
	const command = "cd api && grep -rn handler src | head -20 > /tmp/out"
	for name, e := range map[string]*record.Event{
		"bash":  bash(command),
		"read":  {Tool: "Read", Cwd: "/w", Input: jsontext.Value(`{"file_path":"/home/deploy/shop/app.py"}`)},
		"write": {Tool: "Write", Cwd: "/w", Input: jsontext.Value(`{"file_path":"/a","content":"` + strings.Repeat("x", 4<<20) + `"}`)},
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				Call(e)
			}
		})
	}
}

func TestChangesThatAreNotNamedAreOwnedUpTo(t *testing.T) {
	for command, want := range map[string]string{
		`for f in a b; do rm "$f"; done`:          "partial",
		`rm $(cat list)`:                          "partial",
		`git ls-files -o | xargs rm`:              "partial",
		`grep -rl a . | xargs sed -i s/a/b/`:      "partial",
		`find . -exec sed -i s/a/b/ {} +`:         "partial",
		`sed -i s/a/b/ $(git ls-files)`:           "partial",
		`echo a > "$out"`:                         "partial",
		`cp a "$out"`:                             "partial",
		`find "$dir" -name '*.gz' -delete`:        "partial",
		`npm install "$name"`:                     "partial",
		`python3 -c 'os.remove(name)'`:            "partial",
		`cd "$X" && rm a`:                         "$X/a -$X/a partial",
		`python3 -c 'os.remove("a")'`:             "/w/a -/w/a",
		`f=a; rm "$f"`:                            "/w/a -/w/a",
		`rm 'routes/$id.tsx'`:                     "/w/routes/$id.tsx -/w/routes/$id.tsx",
		`ls | xargs grep a > /dev/null 2>&1`:      "",
		`make | tee >(wc)`:                        "",
		`find . -name '*.gz' -exec rm {} +`:       "-/w/**/*.gz",
		`find . -name '*.gz' | xargs rm`:          "-/w/**/*.gz",
		`find . -name old -exec rm -r {} +`:       "-/w/**/old folders",
		`ls -d logs/* | xargs rm -r`:              "/w/logs/* -/w/logs/* folders",
		`ls logs/*.gz | xargs rm`:                 "/w/logs/*.gz -/w/logs/*.gz",
		`fd -e log -x rm`:                         "partial",
		`tar cf a.tar --remove-files old`:         "/w/a.tar -/w/old folders",
		`rm -r old`:                               "/w/old -/w/old folders",
		`git clean -fd`:                           "-/w/** folders",
		`git worktree remove ../topic`:            "-/topic folders",
		`git reset --hard`:                        "/w/**",
		`git checkout -- src a.go`:                "/w/src/** /w/src /w/a.go",
		`git reset --soft HEAD~; git switch main`: "",
	} {
		f := Call(bash(command))
		got := slices.Clone(f.FilesWritten)
		for _, path := range f.Activity.Deleted {
			got = append(got, "-"+path)
		}
		if f.Activity.Folders {
			got = append(got, "folders")
		}
		if f.Activity.Partial {
			got = append(got, "partial")
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: %q, want %s", command, got, want)
		}
	}
}
