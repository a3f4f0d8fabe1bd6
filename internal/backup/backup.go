// Package backup writes and reads a collector's backup: a tar file in Zstandard
// that holds records in the leaf format, and so needs no particular engine.
package backup

import (
	"archive/tar"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/klauspost/compress/zstd"

	"github.com/tooltrail/tooltrail/internal/ledger"
	"github.com/tooltrail/tooltrail/internal/record"

	"github.com/tooltrail/tooltrail/internal/store"

	"github.com/tooltrail/tooltrail/internal/durable"
	"github.com/tooltrail/tooltrail/internal/host/state"
)

const (
	format     = 2 // laid out as 1 is, but its records may be of format 2
	chunkBytes = 8 << 20
	maxEntry   = 64 << 20
)

// Files are the patterns of the state folder's files that a backup holds.
var Files = []string{"keys/*", state.BookFile, state.JournalFile, "refused/*"}

// A Manifest is a backup's first entry.
type Manifest struct {
	Format int             `json:"format"`
	Host   string          `json:"host"`
	Time   time.Time       `json:"time"`
	Link   record.LinkNote `json:"link"` // the log that was open, and how much of it is here
}

// Write writes the files, by their paths in the state folder, and the store's records.
func Write(ctx context.Context, out io.Writer, m Manifest, files map[string][]byte, db *store.DB) error {
	packed, err := zstd.NewWriter(out, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
	if err != nil {
		return err
	}
	archive := tar.NewWriter(packed)
	add := func(name string, content []byte) { // the archive keeps its first error for Flush and Close
		_ = archive.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: int64(len(content)), ModTime: m.Time})
		_, _ = archive.Write(content)
	}
	m.Format = format
	manifest, err := json.Marshal(m)
	if err != nil {
		return err
	}
	add("backup.json", manifest)
	for name, content := range files {
		add("state/"+name, content)
	}
	var log string
	var chunk, body []byte
	var chunks int
	flush := func() error {
		if len(chunk) > 0 {
			add(fmt.Sprintf("records/%08d.%s", chunks, log), chunk)
			chunks, chunk = chunks+1, chunk[:0]
		}
		return archive.Flush()
	}
	take := func(r *record.Stored) (err error) {
		if r.Log != log || len(chunk) >= chunkBytes {
			err = flush()
		}
		log, body = r.Log, r.Draft(body).Body
		chunk = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(chunk, r.Seq), r.Check)
		chunk = append(binary.BigEndian.AppendUint32(chunk, uint32(len(body))), body...)
		return err
	}
	signed := record.Any(record.Not(record.Is("log", m.Link.Parent)), record.Below("seq", m.Link.Agreed))
	logs, err := db.LogNames(ctx, signed)
	for i := 0; i < len(logs) && err == nil; i++ {
		err = db.Records(ctx, logs[i], signed, take)
	}
	if err := errors.Join(err, flush()); err != nil {
		return err
	}
	add("end", nil)
	return errors.Join(archive.Close(), packed.Close())
}

// ErrDamaged means that a backup cannot be read to its end.
var ErrDamaged = errors.New("it is not a whole backup from `tooltrail backup`")

// A Reader reads a backup.
type Reader struct {
	Manifest
	packed  *zstd.Decoder
	archive *tar.Reader
}

// Open reads a backup's manifest.
func Open(in io.Reader) (*Reader, error) {
	packed, err := zstd.NewReader(in, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxEntry))
	if err != nil {
		return nil, err
	}
	r := &Reader{packed: packed, archive: tar.NewReader(packed)}
	name, content, err := r.next()
	if err == nil && (name != "backup.json" || json.Unmarshal(content, &r.Manifest) != nil) {
		err = ErrDamaged
	} else if err == nil && (r.Format < 1 || r.Format > format) {
		err = fmt.Errorf("the backup has format %d and this tooltrail reads format %d; upgrade tooltrail", r.Format, format)
	}
	return r, err
}

func (r *Reader) next() (name string, content []byte, err error) {
	header, err := r.archive.Next()
	if err != nil || header.Size < 0 || header.Size > maxEntry {
		return "", nil, ErrDamaged
	}
	content = make([]byte, header.Size)
	if _, err := io.ReadFull(r.archive, content); err != nil {
		return "", nil, ErrDamaged
	}
	return header.Name, content, nil
}

// Unpack puts the files under dir and passes the records on, a batch of one log
// at a time. Only when it returns nil is the backup known to be whole.
func (r *Reader) Unpack(dir string, take func(log string, frames []ledger.Frame) error) error {
	for {
		name, content, err := r.next()
		folder, rest, _ := strings.Cut(name, "/")
		switch {
		case err != nil:
		case name == "end":
			if _, err := io.Copy(io.Discard, r.packed); err != nil { // the checksum comes last
				return ErrDamaged
			}
			return nil
		case folder == "state" && slices.ContainsFunc(Files, func(pattern string) bool { ok, _ := path.Match(pattern, rest); return ok && fs.ValidPath(rest) }):
			err = durable.WriteFile(filepath.Join(dir, rest), content, 0o600)
		case folder == "records":
			var frames []ledger.Frame
			if frames, err = split(content); err == nil {
				_, log, _ := strings.Cut(rest, ".")
				err = take(log, frames)
			}
		default:
			err = ErrDamaged
		}
		if err != nil {
			return err
		}
	}
}

// split returns a chunk's records. Of each leaf they have only leaf_check, as it was stored.
func split(chunk []byte) (frames []ledger.Frame, err error) {
	const fixed = 8 + 4 + 4
	for len(chunk) > 0 {
		if len(chunk) < fixed || int(binary.BigEndian.Uint32(chunk[12:])) > len(chunk)-fixed {
			return nil, ErrDamaged
		}
		end := fixed + int(binary.BigEndian.Uint32(chunk[12:]))
		f := ledger.Frame{Seq: binary.BigEndian.Uint64(chunk), Body: chunk[fixed:end]}
		copy(f.Leaf[:], chunk[8:12])
		frames, chunk = append(frames, f), chunk[end:]
	}
	return frames, nil
}
