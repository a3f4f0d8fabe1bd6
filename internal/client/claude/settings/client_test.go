package settings

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestEachClientGetsWhatItKnows(t *testing.T) {
	for text, want := range map[string]string{
		"2.1.139 (Claude Code)\n":        "DirectoryAdded PostModelSwitch PreSkillShellCommand Interrupt",
		"2.1.218":                        "DirectoryAdded PostModelSwitch PreSkillShellCommand Interrupt",
		"v2.1.219":                       "PostModelSwitch PreSkillShellCommand Interrupt",
		"a notice\r\n2.1.331-beta.1\r\n": "PreSkillShellCommand Interrupt",
		"2.1.334":                        "Interrupt",
		"2.1.335":                        "",
		"2.10.0":                         "",
	} {
		v, ok := ParseVersion(text)
		if got := strings.Join(v.Lacks(Complete.Events()), " "); !ok || got != want || v.Check() != nil {
			t.Errorf("%q is %v, which lacks %q, want %q", text, v, got, want)
		}
		c, _ := Parse([]byte(registered(t, registered(t, "", hook), Hook{Path: hook.Path, For: v})))
		if !slices.Equal(c.Events(), v.Events()) {
			t.Errorf("%v got %v", v, c.Events())
		}
	}
	for text, want := range map[string]string{"2.0.76": "permission rules", "2.1.100": "permission rules", "2.1.138": "arguments"} {
		if v, _ := ParseVersion(text); v.Check() == nil || !strings.Contains(v.Check().Error(), want) {
			t.Errorf("%s: got %v", text, v.Check())
		}
	}
	for _, text := range []string{"", "2.1", "latest", "node 20.1.1", "2.1.3.4"} {
		if v, ok := ParseVersion(text); ok {
			t.Errorf("%q was read as %v", text, v)
		}
	}
}

func TestARegistrationIsReadBack(t *testing.T) {
	for _, h := range []Hook{
		hook,
		{Path: "/bin/tooltrail-hook", Args: []string{"--system"}, Guard: "--guard=strict", For: Oldest},
		{Path: "/bin/tooltrail-hook", Args: []string{"--via", "journald"}, Guard: "--guard", Sync: true, For: Version{2, 1, 332}},
	} {
		c, _ := Parse([]byte(registered(t, lived, h)))
		if got, _ := c.Hook(); !reflect.DeepEqual(got, h) {
			t.Errorf("got %+v, want %+v", got, h)
		}
	}
}

func TestTheDropInLeavesAHostsPolicyAsItWas(t *testing.T) {
	for name, c := range map[string]struct{ file, text, want string }{
		"alone":                 {"", "", "merge"},
		"beside an empty file":  {"managed-settings.json", `{"$schema":"x"}`, "merge"},
		"the admin's choice":    {"managed-settings.json", `{"parentSettingsBehavior":"first-wins"}`, ""},
		"in an earlier drop-in": {"managed-settings.d/10-site.json", `{"parentSettingsBehavior":"first-wins"}`, ""},
		"the admin's default":   {"managed-settings.json", `{"permissions":{"deny":["WebFetch"]}}`, ""},
		"a file that is broken": {"managed-settings.json", `{`, ""},
	} {
		f := Folders{Managed: t.TempDir()}
		apply(t, f, Managed)
		if c.file != "" {
			_ = os.WriteFile(filepath.Join(f.Managed, c.file), []byte(c.text), 0o644)
		}
		text, _ := os.ReadFile(apply(t, f, Managed))
		if got, _ := Parse(text); got.HostPolicy != c.want {
			t.Errorf("%s: got %q, want %q", name, got.HostPolicy, c.want)
		}
	}
}

func TestTheSwitchForSkillsCommands(t *testing.T) {
	const own, main, later = "managed-settings.d/50-tooltrail.json", "managed-settings.json", "managed-settings.d/90-site.json"
	const off, on = `{"disableSkillShellExecution":true}`, `{"disableSkillShellExecution":false}`
	plain := Hook{Path: hook.Path, For: Oldest}
	strict, checks := Hook{Path: hook.Path, For: Oldest, Guard: "--guard=strict"}, Hook{Path: hook.Path, For: Complete, Guard: "--guard=strict"}
	for name, c := range map[string]struct {
		file, text          string
		installs            []Hook
		off                 bool
		decides, overridden string
	}{
		"ours":                    {main, "{}", []Hook{strict, strict}, true, own, ""},
		"ours, no longer needed":  {main, "{}", []Hook{strict, checks}, false, "", ""},
		"the admin's in our file": {own, off, []Hook{plain, plain, checks}, true, own, ""},
		"refused in our file":     {own, on, []Hook{strict}, false, own, ""},
		"refused by a later file": {later, on, []Hook{strict}, false, later, own},
		"over an earlier file":    {main, on, []Hook{strict}, true, own, main},
	} {
		f := Folders{Managed: t.TempDir()}
		err := errors.Join(os.Mkdir(f.dropIns(), 0o755), os.WriteFile(filepath.Join(f.Managed, c.file), []byte(c.text), 0o644))
		for _, h := range c.installs {
			change, planned := f.Install(Managed, h)
			err = errors.Join(err, planned, change.Apply())
		}
		off, decides, overridden := SkillSwitch(f.Read(Managed))
		short := func(file File) string { return strings.TrimPrefix(file.Path, f.Managed+"/") }
		if err != nil || off != c.off || short(decides) != c.decides || short(overridden) != c.overridden {
			t.Errorf("%s: off is %v by %q over %q: %v", name, off, short(decides), short(overridden), err)
		}
	}
}

func TestTheOldestClientInUse(t *testing.T) {
	for history, want := range map[string]string{ // one session every ten days, the latest last
		"2.1.240 2.1.300":                 "2.1.300",
		"2.1.300 2.1.240":                 "2.1.240",
		"2.1.300 2.1.240 2.1.300":         "2.1.240",
		"2.1.300 2.1.240 2.1.300 2.1.300": "2.1.300",
	} {
		f := Folders{User: t.TempDir()}
		dir, versions := filepath.Join(f.User, "projects", "p"), strings.Fields(history)
		err := os.MkdirAll(dir, 0o755)
		for i, v := range versions {
			path, at := filepath.Join(dir, strconv.Itoa(i)+".jsonl"), time.Now().AddDate(0, 0, 10*(i-len(versions))+1)
			err = errors.Join(err, os.WriteFile(path, []byte(`{"version":"`+v+`"}`+"\n"), 0o600), os.Chtimes(path, at, at))
		}
		if got := f.oldestInUse(false); err != nil || got.String() != want {
			t.Errorf("%s: got %v, %v", history, got, err)
		}
	}
}

func TestSilencers(t *testing.T) {
	for _, c := range []struct {
		managed []string
		scope   Scope
		plugin  bool
		want    string
	}{
		{[]string{`{"strictPluginOnlyCustomization":true}`}, User, false, "strictPluginOnlyCustomization"},
		{[]string{`{"strictPluginOnlyCustomization":["hooks"]}`, `{"strictPluginOnlyCustomization":["mcp"]}`}, Local, false, "strictPluginOnlyCustomization"},
		{[]string{`{"strictPluginOnlyCustomization":["skills"]}`}, User, false, ""},
		{[]string{`{"strictPluginOnlyCustomization":true}`, `{"strictPluginOnlyCustomization":false}`}, User, false, ""},
		{[]string{`{"strictPluginOnlyCustomization":true}`}, User, true, ""},
		{[]string{`{"strictPluginOnlyCustomization":true,"allowManagedHooksOnly":true}`}, Managed, false, ""},
		{[]string{`{"allowManagedHooksOnly":true}`}, User, true, "allowManagedHooksOnly"},
		{[]string{`{"disableAllHooks":true}`}, Managed, false, "disableAllHooks"},
	} {
		var files []File
		for _, text := range c.managed {
			contents, _ := Parse([]byte(text))
			files = append(files, File{Scope: Managed, Contents: contents})
		}
		if got, _ := Silenced(files, c.scope, c.plugin); got.Setting != c.want {
			t.Errorf("%+v: got %q", c, got.Setting)
		}
	}
}

func TestRootRunsOnlyItsOwnPrograms(t *testing.T) {
	if os.Geteuid() != 0 && os.Getenv("CI") == "" {
		t.Skip("this test needs root")
	}
	for name, spoil := range map[string]func(own, other string) error{
		"":                 func(string, string) error { return nil },
		"another's file":   func(own, _ string) error { return os.Chown(own+"/claude", 61000, 0) },
		"a writable file":  func(own, _ string) error { return os.Chmod(own+"/claude", 0o757|os.ModeSticky) },
		"another's folder": func(own, _ string) error { return os.Chown(own, 61000, 0) },
		"a link to another's file": func(own, other string) error {
			return errors.Join(os.Rename(own+"/claude", other+"/real"), os.Symlink(other+"/real", own+"/claude"))
		},
		"another's interpreter":   func(own, _ string) error { return os.Chown(own+"/runner", 61000, 0) },
		"one in another's folder": func(own, other string) error { return os.Rename(own+"/runner", other+"/runner") },
	} {
		own, other := t.TempDir(), t.TempDir()
		t.Setenv("PATH", other+":"+own)
		if err := errors.Join(
			os.WriteFile(own+"/claude", []byte("#!/usr/bin/env runner\n"), 0o755),
			os.WriteFile(own+"/runner", []byte("#!/bin/sh\n: >"+other+"/ran; echo '2.1.300 (Claude Code)'\n"), 0o755),
			os.Chown(other, 61000, 0), spoil(own, other),
		); err != nil {
			t.Fatal(err)
		}
		v, err := AskClient(t.Context())
		_, notRun := os.Stat(other + "/ran")
		if name == "" && (v != Version{2, 1, 300} || err != nil) || name != "" && (!errors.Is(err, ErrUntrustedClient) || notRun == nil) {
			t.Errorf("%q: got %v, %v; it ran: %v", name, v, err, notRun == nil)
		}
		for _, scope := range []Scope{User, Managed} {
			_, err := Folders{User: own}.ChooseVersion(t.Context(), scope, Version{}, Version{}, false)
			if asks := err != nil && strings.Contains(err.Error(), "pass --client-version"); asks != (name != "" && scope == User) {
				t.Errorf("%q in the %s scope: got %v", name, scope, err)
			}
		}
	}
}
