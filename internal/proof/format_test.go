package proof_test

import (
	"bytes"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/tooltrail/tooltrail/internal/proof"
	"github.com/tooltrail/tooltrail/internal/record"
	ct "github.com/tooltrail/tooltrail/internal/testenv/collectortest"
)

func marshal(t *testing.T, v any) string {
	b, err := json.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return string(b)
}

// A memoryTree is tlog's own way of storing a tree.
type memoryTree []tlog.Hash

func (m memoryTree) ReadHashes(indexes []int64) (hashes []tlog.Hash, err error) {
	for _, i := range indexes {
		hashes = append(hashes, m[i])
	}
	return hashes, nil
}

func (m *memoryTree) add(t *testing.T, r record.Record) {
	hashes, err := tlog.StoredHashesForRecordHash(int64(r.Seq), r.Leaf(), m)
	if err != nil {
		t.Fatal(err)
	}
	*m = append(*m, hashes...)
}

func vectorSigner(t testing.TB) proof.Signer {
	signer, _, err := proof.NewSigner(bytes.NewReader(make([]byte, 32)), "example")
	if err != nil {
		t.Fatal(err)
	}
	return signer
}

func TestRootsAgreeWithTlog(t *testing.T) {
	var tree memoryTree
	for seq := range uint64(70) {
		tree.add(t, record.Record{Log: "a", Seq: seq})
		want, _ := tlog.TreeHash(int64(seq+1), tree)
		c, _, err := vectorSigner(t).Sign("a", seq+1, tree, time.Now())
		if opened, bad := proof.OpenCheckpoint(c.Text, c.Key); err != nil || bad != nil || opened != c || c.Root != want {
			t.Fatalf("size %d: %+v, opened as %+v: %v, %v", seq+1, c, opened, err, bad)
		}
	}
}

// The file was written by release 0.1.0 with the all-zero seed, and must never be made again.
func frozenEvidence(t testing.TB) string {
	b, err := os.ReadFile("testdata/evidence-1.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	return string(b)
}

func check(t testing.TB, file string) *proof.EvidenceReport {
	r, err := proof.CheckEvidence(strings.NewReader(file), []string{vectorSigner(t).Key})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestFrozenEvidence(t *testing.T) {
	r := check(t, frozenEvidence(t))
	if !r.OK || r.Records != 2 || r.Erased != 1 {
		t.Fatalf("%+v", r)
	}
	manual, err := os.ReadFile("../../docs/format.md")
	if err != nil || !strings.Contains(string(manual), r.Checkpoints[0].Text) || !strings.Contains(string(manual), r.Key) {
		t.Error("docs/format.md does not give this vector's key and checkpoint:", err)
	}
}

func TestAnyChangeFailsEvidence(t *testing.T) {
	file := frozenEvidence(t)
	for i := range len(file) {
		changed := []byte(file)
		if changed[i] ^= 1; check(t, string(changed)).OK {
			t.Errorf("a flipped bit at the end of %q goes unnoticed", changed[max(0, i-40):i+1])
		}
	}
	for _, at := range regexp.MustCompile(`""|\[\]|false|:0\b`).FindAllStringIndex(file, -1) {
		if check(t, file[:at[0]]+strings.Repeat(":", strings.Count(file[at[0]:at[1]], ":"))+"null"+file[at[1]:]).OK {
			t.Errorf("null after %q goes unnoticed", file[at[0]-20:at[0]])
		}
	}
	lines := strings.SplitAfter(file, "\n")
	for i, line := range lines[:len(lines)-1] {
		before, after := strings.Join(lines[:i], ""), strings.Join(lines[i+1:], "")
		if check(t, before+after).OK || check(t, before+line+line+after).OK {
			t.Errorf("line %d can be dropped or repeated", i+1)
		}
	}
}

func TestEvidenceIsOfTheCallersRecordsOnly(t *testing.T) {
	ct.NeedOtherUIDs(t)
	s := ct.Serve(t)
	s.Hook(ct.Bash("s", "1", "echo theirs").Pre())
	s.Output(ct.As(s.HookCommand(ct.Bash("s", "2", "echo mine \u2028 \x01 é").Pre()), 61001))
	file := s.Output(ct.As(s.Command("export", "--evidence", "--session", "s"), 61001))
	key := strings.TrimSpace(s.Output(ct.As(s.Command("checkpoint", "--public-key"), 61001)))
	if r, err := proof.CheckEvidence(strings.NewReader(file), []string{key}); err != nil || !r.OK || r.Records != 1 || strings.Contains(file, "theirs") {
		t.Errorf("%+v, %v:\n%s", r, err, file)
	}
	for _, args := range [][]string{
		{"verify"}, {"checkpoint"}, {"hold"}, {"backup", "-"}, {"export", "--evidence", "--user", "0"},
		{"hold", "--user", "61001", "--reason", "x"}, {"erase", "--user", "61001", "--reason", "x", "--yes"},
	} {
		if out, err := ct.As(s.Command(args...), 61001).CombinedOutput(); err == nil || !regexp.MustCompile("for root|only").Match(out) {
			t.Errorf("%q by an ordinary user: %v: %s", args, err, out)
		}
	}
}

func FuzzEvidence(f *testing.F) {
	f.Add(frozenEvidence(f))
	want := check(f, frozenEvidence(f))
	f.Fuzz(func(t *testing.T, file string) {
		if got := check(t, file); got.OK && marshal(t, got) != marshal(t, want) {
			t.Errorf("accepted %+v", got)
		}
		_, _ = proof.FindCheckpoints(file)
		_, _ = proof.FindKeys(file)
	})
}
