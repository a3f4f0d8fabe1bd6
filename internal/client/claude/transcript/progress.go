package transcript

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tooltrail/tooltrail/internal/durable"
)

const (
	progressName    = "transcripts.json"
	progressVersion = 3 // raise it whenever more can be read from the same files
)

// forgetAfter is how long the mark of a file that no run meets is kept. The client deletes it sooner.
const forgetAfter = 90 * 24 * time.Hour

// progress says how far each file has been acknowledged. It holds positions and ids, never a
// transcript's text or path, in which a secret may be. Losing it costs only the time to read again.
type progress struct {
	Version int             `json:"version"`
	Files   map[string]mark `json:"files"` // by keyOf

	paths map[string]string // of this run, by keyOf
}

func keyOf(path string) string {
	hash := sha256.Sum256([]byte(path))
	return hex.EncodeToString(hash[:12])
}

// A mark is the position in one file.
type mark struct {
	Seen    identity `json:"seen"`
	Offset  int64    `json:"offset"`
	Partial bool     `json:"partial,omitzero"` // reading stopped before the file's end
	Sum     string   `json:"sum"`
	Turn    turn     `json:"turn,omitzero"`
	Root    string   `json:"root,omitzero"`     // the uuid of its first message
	Origins []string `json:"origins,omitempty"` // the keys of the files that it is a fork of
	Open    []place  `json:"open,omitempty"`
}

// identity changes whenever a file does.
type identity struct {
	Inode    uint64 `json:"inode"`
	Size     int64  `json:"size"`
	Modified int64  `json:"modified"`
}

func identify(info fs.FileInfo) identity {
	return identity{info.Sys().(*syscall.Stat_t).Ino, info.Size(), info.ModTime().UnixNano()}
}

// continues reports whether the file is the one marked, with at most rows added.
func (m *mark) continues(f io.ReaderAt, now identity) bool {
	return now == m.Seen || now.Inode == m.Seen.Inode && now.Size > m.Seen.Size && m.Sum == sum(f, m.Offset)
}

// sum hashes both ends of a file's first size bytes.
func sum(f io.ReaderAt, size int64) string {
	n := min(size, 4096)
	h := sha256.New()
	// A failed read gives another sum, and so a fresh start.
	_, _ = io.CopyBuffer(h, io.MultiReader(io.NewSectionReader(f, 0, n), io.NewSectionReader(f, size-n, n)), make([]byte, 4096))
	return hex.EncodeToString(h.Sum(nil)[:8])
}

// DropOldProgress removes the progress file in dir if an earlier release wrote it. Those have paths in them.
func DropOldProgress(dir string) {
	f, err := os.Open(filepath.Join(dir, progressName))
	if err != nil {
		return
	}
	defer f.Close()
	var version int
	if _, err := fmt.Fscanf(f, `{"version":%d`, &version); err != nil || version < progressVersion {
		os.Remove(f.Name())
	}
}

func loadProgress(dir string, paths []string) (*progress, error) {
	fresh := &progress{Version: progressVersion, Files: map[string]mark{}, paths: map[string]string{}}
	for _, path := range paths {
		fresh.paths[keyOf(path)] = path
	}
	if dir == "" {
		return fresh, nil
	}
	data, err := os.ReadFile(filepath.Join(dir, progressName))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("read the import's progress: %w", err)
	}
	var p progress
	if decode(data, &p) != nil || p.Version != progressVersion || p.Files == nil {
		return fresh, nil
	}
	p.paths = fresh.paths
	maps.DeleteFunc(p.Files, func(key string, m mark) bool {
		return p.paths[key] == "" && time.Since(time.Unix(0, m.Seen.Modified)) > forgetAfter
	})
	return &p, nil
}

func (p *progress) save(dir string) error {
	if dir == "" {
		return nil
	}
	data, err := json.Marshal(p, jsontext.AllowInvalidUTF8(true))
	if err == nil {
		err = durable.WriteFile(filepath.Join(dir, progressName), data, 0o600)
	}
	if err != nil {
		return fmt.Errorf("save the import's progress: %w", err)
	}
	return nil
}
