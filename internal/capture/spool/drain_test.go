package spool

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestAFileIsNotSkippedForItsInode(t *testing.T) {
	dir := t.TempDir()
	path, drain, taken := filepath.Join(dir, "event.json"), NewDrain(dir), 0
	defer drain.Close()
	for _, content := range []string{`{"format":99}`, `{"format":1}`} {
		time.Sleep(20 * time.Millisecond) // file times are coarse
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := drain.Round(func(b Batch) error { taken += len(b.Envelopes); return nil }); err != nil {
			t.Fatal(err)
		}
	}
	if taken != 1 {
		t.Errorf("took %d events", taken)
	}
}
