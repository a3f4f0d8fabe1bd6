package settings

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/tooltrail/tooltrail/internal/record"
)

var (
	update = flag.Bool("update", false, "write the plugin's hooks.json")
	hook   = Hook{Path: "/opt/my tools/tooltrail-hook", Args: []string{"--dir", `/srv/a "b"`}, For: Complete}
)

const lived = `{
    "z": 1.50, "a": "\u00e9 <b>",
    "hooks": {
        "Stop": [{"hooks": [{"type": "prompt", "prompt": "done?"}]}],
        "PostToolUse": [
            {"matcher": "Edit", "hooks": [{"type": "command", "command": "gofmt -w . && tooltrail-hook"}]}
        ]
    },
    "big": 12345678901234567890
}
`

var samples = map[string]string{
	"empty object":    "{}\n",
	"lived in":        lived,
	"windows":         byteOrderMark + strings.ReplaceAll(lived, "\n", "\r\n"),
	"tabs":            strings.ReplaceAll(lived, "    ", "\t"),
	"one line":        `{"model":"x","hooks":{"PreToolUse":[{"hooks":[{"type":"command","command":"x"}]}]}}`,
	"no hooks":        "{\n  \"env\": {}\n}",
	"a name twice":    `{"hooks":{"Stop":[]},"hooks":{"Stop":[]}}`,
	"not quite UTF-8": "{\"a\": \"\xe9\"}",
}

func registered(t *testing.T, text string, h Hook) string {
	t.Helper()
	after, err := Register([]byte(text), h)
	if err != nil {
		t.Fatal(err)
	}
	return string(after)
}

// requireOnce checks, with another parser, that each event runs h once.
func requireOnce(t *testing.T, text string, h Hook) {
	t.Helper()
	var file struct{ Hooks map[string][]group }
	if err := json.Unmarshal([]byte(strings.TrimPrefix(text, byteOrderMark)), &file); err != nil {
		t.Fatalf("%v in\n%s", err, text)
	}
	for _, name := range h.For.Events() {
		var got []Entry
		for _, g := range file.Hooks[name] {
			got = append(got, slices.DeleteFunc(g.Hooks, func(e Entry) bool { return !e.ours() })...)
		}
		if want := []Entry{h.entry(name)}; !reflect.DeepEqual(got, want) {
			t.Errorf("%s runs %v, want %v", name, got, want)
		}
	}
}

func TestUninstallGivesBackEveryByte(t *testing.T) {
	guarded := Hook{Path: "/usr/bin/tooltrail-hook", Guard: "--guard", For: Complete}
	for name, before := range samples {
		t.Run(name, func(t *testing.T) {
			once := registered(t, before, hook)
			requireOnce(t, once, hook)
			if twice := registered(t, once, hook); twice != once {
				t.Errorf("a second install changed it:\n%s", twice)
			}
			if strings.Contains(before, "\r\n") && strings.Count(once, "\n") != strings.Count(once, "\r\n") {
				t.Error("line endings are mixed")
			}
			changed := registered(t, once, guarded)
			requireOnce(t, changed, guarded)
			if direct := registered(t, before, guarded); direct != changed {
				t.Errorf("reinstalling gave\n%s\nand installing\n%s", changed, direct)
			}
			if after, err := Unregister([]byte(changed)); string(after) != before {
				t.Errorf("got %v and\n%s\nwant\n%s", err, after, before)
			}
		})
	}
}

func TestOnlyEventsBeforeACallAreGuarded(t *testing.T) {
	c, _ := Parse([]byte(registered(t, "", Hook{Path: "/bin/tooltrail-hook", Guard: "--guard=strict", For: Complete})))
	if len(c.Ours) != len(Complete.Events()) {
		t.Fatalf("%d entries", len(c.Ours))
	}
	for _, r := range c.Ours {
		if pre := r.Event == record.PreToolUse || r.Event == record.PreSkillShellCommand; r.Async == pre || slices.Contains(r.Args, "--guard=strict") != pre || r.Args == nil {
			t.Errorf("%s: %+v", r.Event, r.Entry)
		}
	}
}

func TestHandWrittenEntriesAreReplaced(t *testing.T) {
	after := registered(t, `{"hooks":{
		"Stop":[{"hooks":[{"type":"command","command":"tooltrail-hook"}]}],
		"PostToolUse":[{"matcher":"Bash","hooks":[
			{"type":"command","command":"'/old path/tooltrail-hook' --system"},{"type":"command","command":"fmt"}]}]}}`, hook)
	requireOnce(t, after, hook)
	if c, _ := Parse([]byte(after)); strings.Contains(after, `"Stop"`) || len(c.Others) != 1 || c.Others[0].Matcher != "Bash" {
		t.Errorf("got %s", after)
	}
}

func TestErrorsNameThePlace(t *testing.T) {
	for text, want := range map[string]string{
		"{\n  \"é\": 1 2\n}":              "line 2, column 10",
		"{\n  // note\n}":                 "line 2, column 3",
		"{\r\n\"a\": 1,\r\n}":             "line 2, column 7",
		byteOrderMark + "{x":              "line 1, column 2",
		"{\n\"a\": [":                     "line 2, column 7",
		"{}\n{}":                          "line 2, column 1",
		"[]":                              "must be an object",
		`{"hooks": []}`:                   `column 11: "hooks" must be an object`,
		`{"hooks": {"PostToolUse": "x"}}`: `column 27: "PostToolUse" must be a list`,
	} {
		if _, err := Register([]byte(text), hook); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func apply(t *testing.T, f Folders, s Scope) string {
	t.Helper()
	change, err := f.Install(s, hook)
	if err == nil {
		err = change.Apply()
	}
	if err != nil {
		t.Fatal(err)
	}
	text, _ := os.ReadFile(change.Path)
	requireOnce(t, string(text), hook)
	return change.Path
}

func TestApplyKeepsLinkAndMode(t *testing.T) {
	for _, exists := range []bool{true, false} {
		f := Folders{User: t.TempDir()}
		real, want := filepath.Join(f.User, "..", "dotfiles.json"), os.FileMode(0o600)
		_ = os.Remove(real)
		if exists {
			want = 0o660
			_ = os.WriteFile(real, []byte(lived), 0)
			_ = os.Chmod(real, want)
		}
		_ = os.Symlink("../dotfiles.json", filepath.Join(f.User, "settings.json"))
		if link, _ := os.Readlink(apply(t, f, User)); link != "../dotfiles.json" {
			t.Errorf("the link is now %q", link)
		}
		if info, _ := os.Stat(real); info.Mode() != want {
			t.Errorf("the mode is %v, want %v", info.Mode(), want)
		}
	}
}

func TestApplyYieldsToAnotherWriter(t *testing.T) {
	f := Folders{User: t.TempDir()}
	change, _ := f.Install(User, hook)
	_ = os.WriteFile(change.Path, []byte(lived), 0o600)
	err := change.Apply()
	if now, _ := os.ReadFile(change.Path); err == nil || string(now) != lived {
		t.Errorf("got %v and %s", err, now)
	}
}

func TestManagedDropInIsReadableWhateverTheUmask(t *testing.T) {
	f := Folders{Managed: filepath.Join(t.TempDir(), "claude-code")}
	defer syscall.Umask(syscall.Umask(0o077))
	path := apply(t, f, Managed)
	for path, want := range map[string]os.FileMode{path: 0o644, filepath.Dir(path): 0o755, f.Managed: 0o755} {
		if info, _ := os.Stat(path); info.Mode().Perm() != want {
			t.Errorf("%s is %v", path, info.Mode())
		}
	}
	_ = os.WriteFile(path, []byte("{broken"), 0)
	apply(t, f, Managed)
	change, _ := f.Uninstall(Managed)
	if err := change.Apply(); err != nil || len(f.Read(Managed)) != 0 {
		t.Errorf("got %v and %v", err, f.Read(Managed))
	}
}

func TestPluginHasTheSubscribedEvents(t *testing.T) {
	const path = "../../../../deploy/plugin/hooks/hooks.json"
	want := registered(t, "", Plugin)
	if *update {
		_ = os.WriteFile(path, []byte(want), 0o644)
	}
	if got, _ := os.ReadFile(path); string(got) != want {
		t.Errorf("%s is out of date: run this test with -update", path)
	}
}

func FuzzRegister(f *testing.F) {
	for _, text := range samples {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		once, err := Register(text, hook)
		if err != nil {
			return
		}
		before, _ := Parse(text)
		after, err := Parse(once)
		if err != nil || len(after.Ours) != len(Complete.Events()) || len(after.Others) != len(before.Others) {
			t.Fatalf("%v in %s", err, once)
		}
		gone, err := Unregister(once)
		if c, _ := Parse(gone); err != nil || len(c.Ours) != 0 || len(c.Others) != len(before.Others) {
			t.Fatalf("%v in %s", err, gone)
		}
	})
}
