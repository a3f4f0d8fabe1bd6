package backup

import (
	"archive/tar"
	"bytes"
	"encoding/binary"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/tooltrail/tooltrail/internal/testenv/damagetest"

	"github.com/tooltrail/tooltrail/internal/ledger"
	"github.com/tooltrail/tooltrail/internal/record"
)

func packed(entries ...string) []byte {
	var b bytes.Buffer
	archive := tar.NewWriter(&b)
	for i := 0; i < len(entries); i += 2 {
		_ = archive.WriteHeader(&tar.Header{Name: entries[i], Size: int64(len(entries[i+1]))})
		_, _ = archive.Write([]byte(entries[i+1]))
	}
	_ = archive.Close()
	return b.Bytes()
}

// Whatever a backup holds, reading it writes only the files that a backup may have, and gives no record that is not there.
func FuzzReader(f *testing.F) {
	const manifest = `{"format":2}`
	body := ledger.Seal(&record.Record{Event: record.Event{Tool: "Bash"}}, nil).Body
	chunk := string(append(binary.BigEndian.AppendUint32(make([]byte, 12), uint32(len(body))), body...))
	f.Add(packed("backup.json", manifest, "state/keys/id", "00", "records/0.log", chunk+chunk, "end", ""), true)
	f.Add(packed("backup.json", manifest, "records/0.log", chunk[:20], "end", ""), true)
	for _, name := range []string{"state/../escaped", "state/keys/..", "state/clickhouse/users.xml", "state/."} {
		f.Add(packed("backup.json", manifest, name, "x", "end", ""), true)
	}
	f.Add([]byte("\x28\xb5\x2f\xfd\x00\xf8"), false)
	encoder, _ := zstd.NewWriter(nil)
	f.Fuzz(func(t *testing.T, data []byte, compress bool) {
		size := len(data)
		if compress {
			data = encoder.EncodeAll(data, nil)
		}
		r, err := Open(bytes.NewReader(data))
		if err != nil {
			return
		}
		root := t.TempDir()
		_ = r.Unpack(filepath.Join(root, "state"), func(_ string, frames []ledger.Frame) error {
			for _, frame := range frames {
				if size -= len(frame.Body); size < 0 && compress {
					t.Fatal("more records than the backup has")
				}
				_ = new(record.Record).Decode(frame.Body)
			}
			return nil
		})
		for _, path := range damagetest.Files(root) {
			if !regexp.MustCompile(`^state/((keys|refused)/[^/]+|removals\.json|journal\.json)$`).MatchString(path) {
				t.Fatal("it wrote", path)
			}
		}
	})
}
