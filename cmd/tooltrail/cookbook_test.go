package main

import (
	"crypto/sha256"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tooltrail/tooltrail/internal/host/identity"
	"github.com/tooltrail/tooltrail/internal/testenv/collectortest"
)

// TestCookbook runs each example of the manual on a small history. Where the page
// shows output, it must be the command's, but for spacing and the user's name.
func TestCookbook(t *testing.T) {
	read := func(path string) string {
		b, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return string(b)
	}
	s, work := collectortest.New(t, "host: web1"), t.TempDir()
	secret := fmt.Sprintf("%.9x", sha256.Sum256([]byte("cookbook")))
	for path, text := range map[string]string{filepath.Join(s.State, "keys", "fingerprint"): strings.Repeat("ab", 32), filepath.Join(work, "leaked.txt"): secret + "\r\n"} {
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	s.Start()
	s.Import(strings.ReplaceAll(read("testdata/cookbook/payloads.jsonl"), "@SECRET@", secret))
	projects, _ := filepath.Abs("testdata/cookbook/projects")
	s.Run("import", projects)
	s.Settle()

	me := regexp.MustCompile(`\b` + regexp.QuoteMeta(identity.Name(uint32(os.Getuid()))) + `\b`)
	examples := regexp.MustCompile("(?m)^\\$ (.*)\n((?:(?:[^$`\n].*)?\n)*)").FindAllStringSubmatch(read("../../docs/queries.md"), -1)
	if len(examples) < 20 {
		t.Fatalf("found only %d examples", len(examples))
	}
	for _, example := range examples {
		cmd := exec.Command("sh", "-c", `exec tooltrail --dir "$0"`+strings.TrimPrefix(example[1], "tooltrail"), s.Dir)
		cmd.Env, cmd.Dir = s.Env, work
		out, err := cmd.CombinedOutput()
		got := me.ReplaceAllString(string(out), "deploy")
		if (err != nil) != (example[1] == "tooltrail coverage") || example[2] != "" && !slices.Equal(strings.Fields(got), strings.Fields(example[2])) {
			t.Errorf("$ %s\n%s(%v)", example[1], got, err)
		}
	}
	if files := s.FilesWith(secret); len(files) > 0 {
		t.Errorf("the secret that was looked for is in %v", files)
	}
	checkOCSF(t, read(filepath.Join(work, "calls.ocsf.jsonl")))
	if rows, err := csv.NewReader(strings.NewReader(read(filepath.Join(work, "march.csv")))).ReadAll(); err != nil || len(rows) != 11 {
		t.Errorf("the CSV has %d rows: %v", len(rows), err)
	}
}

// checkOCSF looks for what OCSF 1.3.0 requires of an API Activity and of the objects in it.
func checkOCSF(t *testing.T, lines string) {
	required := strings.Fields(`activity_id category_uid class_uid type_uid severity_id time metadata.version
		metadata.product.name metadata.product.vendor_name actor.user.uid api.operation src_endpoint.hostname device.type_id`)
	for line := range strings.SplitSeq(strings.TrimSpace(lines), "\n") {
		var activity map[string]any
		if err := json.Unmarshal([]byte(line), &activity); err != nil {
			t.Fatal(err)
		}
		for _, path := range required {
			var v any = activity
			for name := range strings.SplitSeq(path, ".") {
				object, _ := v.(map[string]any)
				v = object[name]
			}
			if v == nil || v == "" {
				t.Fatalf("%s is missing from %s", path, line)
			}
		}
		if activity["type_uid"] != 600300+activity["activity_id"].(float64) {
			t.Errorf("type_uid is wrong in %s", line)
		}
	}
}
