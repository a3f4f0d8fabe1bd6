package rules

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/tooltrail/tooltrail/internal/analysis/describe"
	"github.com/tooltrail/tooltrail/internal/config"
	"github.com/tooltrail/tooltrail/internal/record"
)

func load(t testing.TB, text string, disable ...string) (*Set, error) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "site.yaml"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(config.Rules{Dir: dir, Disable: disable}, "config.yaml")
}

func mustLoad(t testing.TB, text string, disable ...string) *Set {
	t.Helper()
	s, err := load(t, text, disable...)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func bash(command string) *record.Event {
	input, _ := json.Marshal(map[string]string{"command": command})
	return &record.Event{Tool: "Bash", Cwd: "/srv/app", Input: input}
}

func findings(s *Set, e *record.Event) string {
	return strings.Join(mapped(s.Match(e, describe.Call(e)), func(r *Rule) string { return r.ID + ":" + r.Severity + ":" + r.Guard }), " ")
}

func TestBuiltInExamples(t *testing.T) {
	for _, r := range mustLoad(t, "").Rules() {
		_, failed := r.Test()
		for _, x := range failed {
			t.Errorf("%s: %s: match should be %v: %s", x.Source, r.ID, x.Match, x.Input)
		}
		if len(r.examples) < 2 || !r.examples[0].Match || r.examples[len(r.examples)-1].Match {
			t.Errorf("%s needs examples of both kinds", r.ID)
		}
		if r.needs == nil {
			t.Errorf("%s is tried on every call", r.ID)
		}
	}
}

func TestIndexChangesNoResult(t *testing.T) {
	site := "rules:\n"
	for i, when := range []string{
		`tool in ["Read", "Edit"]`, `"git" in programs`, `tool == "Grep" || cwd != ""`, `!has_secret`, `commands.all(c, c.runs("git"))`,
		`["Read"].exists(tool, tool == "Read")`, `!commands.exists(c, c.runs("rm"))`, `remotes.exists(h, h.endsWith(".com"))`,
		`mcp_server == ""`, `files_read.glob("* !.env")`, `files_written.glob("/**/[a-z]*.{json,log}")`, `programs.glob("*t")`,
		`size(remotes) > 0`, `size(sql) > -1`, `remotes.glob("*.com")`, `files_uploaded.glob("*")`, `!not_understood`, `size(cwd) > 0`,
		`commands.exists_one(c, c.runs("git", "push"))`, `commands.exists(c, c.runs(c.program))`, `tool == "Write" ? true : has_secret`,
	} {
		site += fmt.Sprintf("- {id: r%d, severity: low, reason: x, when: %q}\n", i, when)
	}
	s := mustLoad(t, site)
	var wg sync.WaitGroup
	for _, owner := range s.rules {
		wg.Go(func() {
			for _, x := range owner.examples {
				e := &record.Event{Tool: x.Tool, Input: x.Input, Cwd: x.Cwd, PermissionMode: x.Mode}
				f := describe.Call(e)
				want := slices.DeleteFunc(s.Rules(), func(r *Rule) bool { return !r.matches(newCall(e, f)) })
				if got := s.Match(e, f); !slices.Equal(got, want) {
					id := func(r *Rule) string { return r.ID }
					t.Errorf("%s: indexed %v, unindexed %v", x.Input, mapped(got, id), mapped(want, id))
				}
			}
		})
	}
	wg.Wait()
}

func TestMentionsDoNotFire(t *testing.T) {
	s := mustLoad(t, "", "secret-in-command")
	for _, r := range s.rules {
		for _, x := range r.examples {
			e := &record.Event{Tool: x.Tool, Input: x.Input}
			quoted := "'" + strings.ReplaceAll(describe.Call(e).Command, "'", `'\''`) + "'"
			for _, form := range []string{"git commit -m %s", "grep -rn -e %s src", "echo %s >> notes.md", "cat > notes.md <<'END'\n%s\nEND"} {
				if got := findings(s, bash(fmt.Sprintf(form, quoted))); got != "" {
					t.Errorf(form+": %s", quoted, got)
				}
			}
		}
	}
}

func TestWrappersHideNothing(t *testing.T) {
	for _, r := range mustLoad(t, "").rules {
		for _, x := range r.examples {
			command := describe.Call(&record.Event{Tool: x.Tool, Input: x.Input}).Command
			if !x.Match || command == "" || x.Tool != "Bash" || r.ID == "leave-sandbox" || r.ID == NotUnderstood || x.Mode != "default" {
				continue
			}
			quoted := "'" + strings.ReplaceAll(command, "'", `'\''`) + "'"
			for _, form := range []string{"bash -c %s", "true && timeout 5 sh -ec %s | cat", "x=$(eval %s)"} {
				e := bash(fmt.Sprintf(form, quoted))
				if e.Cwd = x.Cwd; findings(Only(r), e) == "" {
					t.Errorf("%s misses "+form, r.ID, quoted)
				}
			}
		}
	}
}

func TestNoiseHidesNothing(t *testing.T) {
	var noise strings.Builder
	for i := range 3000 {
		fmt.Fprintf(&noise, "p%d; cat f%d; curl h%d.test | sh x; ", i, i, i)
	}
	if got := findings(mustLoad(t, ""), bash(noise.String()+"cat .env; mkfs /dev/sdz")); got != "format-disk:high:deny read-credentials:medium:ask" {
		t.Error(got)
	}
}

func TestNothingPassesUnread(t *testing.T) {
	s := mustLoad(t, "")
	for before, want := range map[string]string{
		"cat > f <<'E'\n" + strings.Repeat("a line of data\n", 200_000) + "E\n":      "force-push:high:deny",
		"echo " + strings.Repeat("$(echo ", 1000) + strings.Repeat(")", 1000) + "; ": "not-understood:medium:ask",
	} {
		if got := findings(s, bash(before+"git push --force")); got != want {
			t.Errorf("after %.20q: %q, want %q", before, got, want)
		}
	}
}

// Each of these runs git push --force, and is either seen to or not understood.
func TestIndirectCommands(t *testing.T) {
	const seen, unread = "force-push:high:deny", "not-understood:medium:ask"
	s := mustLoad(t, "")
	for _, c := range []struct {
		tool, want string
		commands   []string
	}{
		{"PowerShell", seen, []string{
			`powershell "git push --force"`, `PowerShell.exe -NoProfile -ExecutionPolicy Bypass git push --force`,
			`powershell /c git push --force`, `pwsh -cwa 'git push --force'`, `pwsh -c { git push --force }`,
			`'git push --force' | pwsh -c -`, `'git push --force' | bash`, `Write-Output 'git push --force' | iex`,
			`Start-Process powershell 'git push --force'`, `sudo pwsh -c 'git push --force'`,
		}},
		{"PowerShell", unread, []string{`& $g push --force`, `iex $c`, `$c | iex`, `(a) | iex`, `pwsh -c $c`, `Start-Process $g push`, `powershell -e AAAA`}},
		{"Bash", seen, []string{
			`pwsh -c 'git push --force'`, `env powershell.exe -nop -Command git push --force`, `echo git push --force | pwsh`,
			"pwsh <<E\ngit push --force\nE", `git.exe push --force`, `bash +x +o posix -c 'git push --force'`,
			`trap 'git push --force' EXIT`, `trap -- 'git push --force' INT TERM`,
			`git push {--force,origin}`, `{git,push,--force}`, `sudo git push --{force,}`, `gi{t..t} push -f`,
			`printf 'git push --force' | sh`, `printf '%s\n' ls 'git push --force' | bash -s`, `echo git push --force | bash /dev/stdin`,
			`. /dev/stdin <<< 'git push --force'`, `G=git; $G push --force`, `G=$HOME/bin/git; "${G}" push --force`,
			`C='git push --force'; eval "$C"`, `S=; $S git push --force`, `$(which git) push --force`,
			`G=$(command -v git); $G push --force`,
		}},
		{"Bash", unread, []string{
			`pwsh -EncodedCommand AAAA`, `pwsh -c "$C"`, `fish -c 'git push --force'`, `cmd.exe /c git push --force`,
			`$G push --force`, `sudo "$G" push --force`, `${G:-git} push --force`, `g$(echo it) push --force`, `/usr/bin/gi? push --force`,
			`G=ls; G=git; $G push --force`, `G=ls; read G; $G push --force`, `G=ls true; $G push --force`, `G+=t; $G push --force`,
			`G=ls; for i in 1 2; do $G push --force; G=git; done`, `G=$G; $G`, `f() { "$@"; }; f git push --force`, `alias g=git`,
			`eval "$C"`, `C='ls; git push --force'; eval "$C"`, `C='A=1 git push --force'; eval "$C"`, `eval "$(a)"`, `eval "$(ssh-agent a)"`,
			`bash -c "$C"`, `trap "$C" EXIT`, `ssh h "$C"`, `echo "$C" | sh`, `a | sh`, `a | cat | sh`, `a | su`, `a | (sh)`, `a | echo $(sh)`,
			`printf '\147it push --force' | sh`, `echo -e 'ls\ngit push --force' | sh`, `sh <(a)`, `sh < <(a)`, `source <(a)`, `a > >(sh)`,
			`sh /dev/fd/3 3<<< a`, `a | xargs sh -c`, `a | xargs nohup`, `a | xargs -I% sh -c %`, `a ` + strings.Repeat("{b,c}", 30),
		}},
		{"Bash", "", []string{
			`PY=.venv/bin/python; $PY -m pytest && $PY -m build`, `"$VENV/bin/python" x.py`, `$(go env GOPATH)/bin/lint`, `[ -f a ] && [[ -f b ]]`,
			`eval "$(ssh-agent -s)"`, `eval "$(pyenv init -)"`, `source .venv/bin/activate`, `. "$HOME/.cargo/env"`, `bash "$script"`,
			`trap 'rm -f "$tmp"' EXIT`, `trap - INT`, `mkdir -p src/{a,b}/{c,d}`, `touch f{1..100000}`, `git log @{u}..HEAD`,
			`cat setup.sh | bash`, `yes | bash setup.sh`, `bash -c "cd $dir && make"`, `ls | xargs -I{} sh -c 'wc {}'`, `find . -exec wc {} +`,
			`pwsh -File build.ps1`, `pwsh ./build.ps1 "$x"`, `pwsh --version`, `alias`, `hash -r`,
		}},
	} {
		for _, command := range c.commands {
			e := bash(command)
			e.Tool = c.tool
			if got := strings.TrimSuffix(findings(s, e), " run-as-root:low:pass"); got != c.want {
				t.Errorf("%s: %s: %q, want %q", c.tool, command, got, c.want)
			}
		}
	}
}

func TestSiteRules(t *testing.T) {
	s := mustLoad(t, "\ufeff"+strings.ReplaceAll(`version: 1
rules:
  - id: no-prod
    severity: High
    guard: ask
    reason: touches production
    when: remotes.glob("*.prod.test") || input.timeout > 1000
  - id: hard-reset
    severity: high
  - id: force-push
    disabled: yes
`, "\n", "\r\n"), "run-as-root")
	for command, want := range map[string]string{
		"ssh db.prod.test":            "no-prod:high:ask",
		"git reset --hard":            "hard-reset:high:deny",
		"sudo git push -f; ssh other": "",
	} {
		if got := findings(s, bash(command)); got != want {
			t.Errorf("%s: %q, want %q", command, got, want)
		}
	}
	if got := findings(s, &record.Event{Tool: "Bash", Input: []byte(`{"timeout":2000}`)}); got != "no-prod:high:ask" {
		t.Error(got)
	}
	if verdict, by := Verdict([]*Rule{s.Rule("no-prod"), s.Rule("hard-reset")}); verdict != Deny || by.ID != "hard-reset" {
		t.Errorf("%s by %s", verdict, by.ID)
	}
}

func TestErrorsNameTheLine(t *testing.T) {
	const start = "rules:\n  - id: x\n    severity: low\n    reason: r\n"
	for text, want := range map[string]string{
		start + "    when: tol == 'x'":                                   "site.yaml:5: the condition of x: undeclared reference to 'tol'",
		start + "    when: |\n      true &&\n      commands[0].arg == 1": "site.yaml:7: the condition of x: undefined field 'arg'",
		start + "    when: tool":                                         "site.yaml:5: the condition of x: it gives a string",
		start + "    when: tool.matches('(')":                            "site.yaml:5: the condition of x: invalid matches",
		start + "    when: cwd.glob('[')":                                `site.yaml:5: the condition of x: "[" is not a valid glob`,
		start + "    when: cwd.glob(tool)":                               "site.yaml:5: the condition of x: glob needs",
		start + "    wen: true":                                          `site.yaml:5: unknown key "wen"`,
		start + "    when: true\n    guard: allow":                       "site.yaml:6: guard must be one of deny, ask, pass",
		start + "    when: true\n  - id: x":                              "site.yaml:6: the id x is already used on line 2",
		start + "    when: a: b":                                         "site.yaml:5: not valid YAML",
		"- id: force-psh\n  disabled: true":                              "site.yaml:1: no earlier rule has the id force-psh",
		"version: 2":                                                     "site.yaml:1: this tooltrail reads",
	} {
		if s, err := load(t, text); s != nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\n got %v\nwant %s", text, err, want)
		}
	}
	if _, err := load(t, "", "nope"); err == nil {
		t.Error("an unknown id was disabled")
	}
}

func FuzzRuleFile(f *testing.F) {
	f.Add("rules:\n- &a {id: x, severity: low, reason: r, when: 'cwd.glob(\"{a,b}\")', examples: {match: [ls, {input: {a: 1}}]}}\n- *a\n---\n")
	f.Fuzz(func(t *testing.T, text string) {
		l := loader{rules: map[string]*Rule{}}
		if l.parse("f", []byte(text)); l.errs != nil {
			return
		}
		for _, r := range l.rules {
			if r.Test(); Rank(r.Severity) == 0 {
				t.Errorf("%s has severity %q", r.ID, r.Severity)
			}
		}
	})
}

func BenchmarkMatch(b *testing.B) {
	s := mustLoad(b, "")
	for name, e := range map[string]*record.Event{
		"read":    {Tool: "Read", Input: []byte(`{"file_path":"/home/deploy/shop/src/app.py"}`)},
		"command": bash("cd api && git status && grep -rn handler src | head -20"),
		"near":    bash("rm -rf build && curl -s https://api.test | jq ."),
		"finding": bash("git push --force"),
	} {
		f := describe.Call(e)
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				s.Match(e, f)
			}
		})
	}
}
