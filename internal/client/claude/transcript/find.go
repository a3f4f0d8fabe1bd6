package transcript

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sys/unix"
)

// Root returns the caller's own projects folder, which need not exist.
func Root() (string, error) {
	if dir := os.Getenv("CLAUDE_CONFIG_DIR"); dir != "" {
		return filepath.Join(dir, "projects"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", errors.New("cannot find Claude Code's transcripts: set HOME or CLAUDE_CONFIG_DIR, or name their folder")
	}
	return filepath.Join(home, ".claude", "projects"), nil
}

// Find returns the .jsonl files under root by their real paths, or root itself
// if it is a file. Beside an error it returns the files that it could reach.
func Find(root string) ([]string, error) {
	root, err := filepath.Abs(root)
	if err == nil {
		root, err = filepath.EvalSymlinks(root)
	}
	if err != nil {
		return nil, err
	}
	var paths []string
	var errs []error
	err = filepath.WalkDir(root, func(path string, d fs.DirEntry, err error) error {
		if err != nil {
			errs = append(errs, err)
		} else if d.Type().IsRegular() && (path == root || strings.HasSuffix(path, ".jsonl")) {
			paths = append(paths, path)
		}
		return nil
	})
	return paths, errors.Join(append(errs, err)...)
}

// A Format is what a file of JSON lines holds.
type Format int

// The formats.
const (
	Unknown  Format = iota // empty, half-written or something else
	Rows                   // a transcript
	Payloads               // hook payloads, or lines of the jq | logger recipe
)

// sniffRows is how many rows are read to learn what a file is and when it began.
const sniffRows = 200

// Sniff tells a file's format by its first rows. It consumes some of r.
func Sniff(r io.Reader) (format Format) {
	new(lines).firstRows(r, func(h *head) bool {
		switch {
		case h.Hook != nil, h.ToolName != nil, h.Tool != nil && h.Type == nil:
			format = Payloads
		case h.Type != nil && (h.Session != nil || h.UUID != nil || h.Leaf != nil || h.Snapshot != nil):
			format = Rows
		}
		return format != Unknown
	})
	return format
}

// A head holds the members that tell a row from a payload.
type head struct {
	Timestamp stamp          `json:"timestamp"`
	Type      jsontext.Value `json:"type"`
	Session   jsontext.Value `json:"sessionId"`
	UUID      jsontext.Value `json:"uuid"`
	Leaf      jsontext.Value `json:"leafUuid"`
	Snapshot  jsontext.Value `json:"isSnapshotUpdate"`
	Hook      jsontext.Value `json:"hook_event_name"`
	ToolName  jsontext.Value `json:"tool_name"`
	Tool      jsontext.Value `json:"tool"`
}

func (l *lines) firstRows(r io.Reader, done func(*head) bool) {
	l.reset(r, 0)
	for range sniffRows {
		ln, err := l.next()
		if err != nil {
			return
		}
		var h head
		_ = decode(ln.text, &h) // the members before a flaw still count
		if done(&h) {
			return
		}
	}
}

// began returns the time of a file's first dated row, when the file was made, and its
// first message's uuid. By the times a fork sorts after its original, whichever was written to last.
func (l *lines) began(path string) (first, made time.Time, root string) {
	f, err := os.Open(path)
	if err != nil {
		return first, made, root // reading it will report this
	}
	defer f.Close()
	l.firstRows(f, func(h *head) bool {
		if first.IsZero() {
			first = h.Timestamp.Time
		}
		root = label(h.UUID)
		return !first.IsZero() && root != ""
	})
	var st unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_BTIME|unix.STATX_MTIME, &st) == nil {
		// A restored file is older than its inode.
		made = time.Unix(st.Mtime.Sec, int64(st.Mtime.Nsec))
		if born := time.Unix(st.Btime.Sec, int64(st.Btime.Nsec)); st.Mask&unix.STATX_BTIME != 0 && born.Before(made) {
			made = born
		}
	}
	return first, made, root
}

// Latest returns up to n of the caller's own transcripts under root, the last written first.
func Latest(root string, n int) (files []Written) {
	paths, _ := Find(root) // what cannot be read is no evidence
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid() {
			files = append(files, Written{path, info.ModTime()})
		}
	}
	slices.SortFunc(files, func(a, b Written) int { return b.At.Compare(a.At) })
	return files[:min(len(files), n)]
}

// Written is a file and when it was last written.
type Written struct {
	Path string
	At   time.Time
}

// A Use is the client's version at the end of one transcript.
type Use struct {
	Version string
	At      time.Time
}

// Versions returns the uses that the caller's n latest transcripts show, the last first.
func Versions(root string, n int) (uses []Use) {
	const endBytes = 4 << 20 // a resumed session may have begun under another client
	var l lines
	for _, file := range Latest(root, n+10) { // some hold no message
		f, err := os.Open(file.Path)
		if err != nil {
			continue
		}
		size, _ := f.Seek(0, io.SeekEnd)
		l.reset(io.NewSectionReader(f, max(0, size-endBytes), endBytes), 0)
		use := Use{At: file.At}
		for ln, err := l.next(); err == nil; ln, err = l.next() {
			var r struct {
				Version string `json:"version"`
			}
			_ = decode(ln.text, &r) // a row that is cut or of another form has none
			use.Version = cmp.Or(r.Version, use.Version)
		}
		f.Close()
		if use.Version != "" {
			uses = append(uses, use)
		}
		if len(uses) == n {
			break
		}
	}
	return uses
}
