package claude

import (
	"reflect"
	"testing"

	"github.com/tooltrail/tooltrail/internal/record"
)

func TestCommitsAreReadFromGitToo(t *testing.T) {
	for _, c := range []struct {
		command, result, failure string
		want                     record.Git
	}{
		{"git commit", `{"stdout":"[main (root-commit) 4f1c2a9] a\n[main 77aa001] b"}`, "", record.Git{Commits: []string{"4f1c2a9", "77aa001"}, Branch: "main"}},
		{"git commit", `{"stdout":"[main 4f1c2a9] a","gitOperation":{"commit":{"sha":"4f1c2a9d"}}}`, "", record.Git{Commits: []string{"4f1c2a9d"}, Branch: "main"}},
		{"git commit && git push", "", "Exit code 1\n[detached HEAD 4f1c2a9] a\nrejected", record.Git{Commits: []string{"4f1c2a9"}}},
		{"./release.sh", `{"gitOperation":{"push":{"branch":"main"}}}`, "", record.Git{Pushed: "main"}},
		{"git log", `{"stdout":"[main 4f1c2a9] a"}`, "", record.Git{}},
	} {
		e := record.Event{Tool: "Bash", Input: []byte(`{"command":"` + c.command + `"}`), Error: c.failure}
		if Changes(&e, []byte(c.result), true); !reflect.DeepEqual(e.AddedContent.Git, c.want) {
			t.Errorf("%s: %+v", c.command, e.AddedContent.Git)
		}
	}
}

func FuzzChanges(f *testing.F) {
	f.Add(`{"type":"update","filePath":"/a","structuredPatch":[{"oldStart":1,"lines":["-a\u00e9"," b","+","\\ x"]}]}`)
	f.Add(`{"notebook_path":"/n","edit_mode":"delete","old_source":"a\n","gitOperation":{"commit":{"sha":"4f1c"}}}`)
	f.Fuzz(func(t *testing.T, result string) {
		for _, tool := range []string{"Write", "Bash"} {
			e := record.Event{Tool: tool, Input: []byte(`{"command":"git commit"}`)}
			if Changes(&e, []byte(result), true); len(e.AddedContent.Patch) > 0 && !e.AddedContent.Patch.IsValid() {
				t.Errorf("%q", e.AddedContent.Patch)
			}
		}
	})
}
