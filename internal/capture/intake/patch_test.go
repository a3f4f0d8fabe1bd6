package intake

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/tooltrail/tooltrail/internal/config"
	"github.com/tooltrail/tooltrail/internal/record"
)

func cleanPatch(t *testing.T, path string, lines ...string) record.Event {
	c, err := New(config.Default(), nil)
	if err != nil {
		t.Fatal(err)
	}
	quoted, _ := json.Marshal(lines)
	events, _ := c.Parse(fmt.Appendf(nil, `{"hook_event_name":"PostToolUse","tool_name":"Write","tool_input":{"file_path":%q},
		"tool_response":{"type":"update","filePath":%[1]q,"structuredPatch":[{"lines":%s}]}}`, path, quoted), nil, 0)
	c.Clean(&events[0])
	return events[0]
}

func TestAPatchIsRedactedAsItsFile(t *testing.T) {
	raw := make([]byte, 48)
	rand.Read(raw)
	password, key := "k7"+strings.ToLower(rand.Text()[:12]), base64.StdEncoding.EncodeToString(raw)
	for path, lines := range map[string][]string{
		"/a/.env":        {"-DB_PASSWORD=" + password},
		"/a/settings.py": {` PASSWORD = "` + password + `"`},
		"/a/app.yml":     {"-db:", "-  password: " + password},
		"/a/.pgpass":     {"-db:5432:shop:app:" + password},
		"/a/deploy.sh":   {"-mysql -u app -p" + password},
		"/a/notes.md":    {"------BEGIN PRIVATE KEY-----", "-" + key},
		"/a/tls.yml":     {"     " + key, "     " + key[1:] + "A", "     -----END PRIVATE KEY-----"},
		"/a/server.key":  {" " + key, " " + key[1:] + "A"},
	} {
		patch := cleanPatch(t, path, append(lines, "+kept")...).AddedContent.Patch
		if bytes.Contains(patch, []byte(password[2:10])) || bytes.Contains(patch, []byte(key[20:32])) || !bytes.Contains(patch, []byte("kept")) {
			t.Errorf("%s: %s", path, patch)
		}
	}
}

func TestALongPatchIsCutAndStillCounted(t *testing.T) {
	e := cleanPatch(t, "/a/b.txt", append(slices.Repeat([]string{"-a line of text"}, 100_000), `\ No newline at end of file`, "+new")...)
	var patch record.Patch
	if err := json.Unmarshal(e.AddedContent.Patch, &patch); err != nil || !patch.Cut || len(e.AddedContent.Patch) > record.MaxPatch+1024 {
		t.Errorf("%d bytes, cut %v: %v", len(e.AddedContent.Patch), patch.Cut, err)
	}
	if want := (record.FileChange{Change: record.Modified, Counted: true, LinesAdded: 1, LinesRemoved: 100_000}); e.AddedFacts.FileChange != want {
		t.Errorf("%+v", e.AddedFacts.FileChange)
	}
}
