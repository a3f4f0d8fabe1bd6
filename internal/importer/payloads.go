package importer

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tooltrail/tooltrail/internal/wire"
)

// payloads sends each line of in as a hook payload.
func (im Importer) payloads(s *sender, in io.Reader, size int64) error {
	source := &watched{in: in, size: size, progress: im.Progress}
	if size < 0 {
		source.beforeWait = s.launch // a pipe may stay quiet for hours
	}
	lines := bufio.NewReaderSize(transform.NewReader(source, unicode.BOMOverride(transform.Nop)), 256<<10)
	// Equal lines with no call id are separate events, such as two session starts.
	repeats := map[[16]byte]uint32{}
	for first := true; ; {
		line, cut, err := readLine(lines)
		if err != nil && err != io.EOF {
			return err
		}
		if line = bytes.TrimSpace(line); len(line) > 0 {
			if first && (len(line) == 1 || line[0] == '[' || bytes.HasPrefix(line, []byte("\x1f\x8b"))) {
				return errors.New("this is not one JSON object a line; pass it through `zcat`, `jq -c .` or `jq -c '.[]'` into `tooltrail import -`")
			}
			if first = false; line[0] != '{' || line[len(line)-1] != '}' {
				s.result.BadLines++
			}
			sum := sha256.Sum256(line)
			h := wire.Header{Type: wire.Imported, ID: [16]byte(sum[:16]), Cut: cut}
			if !bytes.Contains(line, []byte(`"tool_use_id"`)) {
				n := repeats[h.ID]
				repeats[h.ID]++
				binary.BigEndian.PutUint32(h.ID[:], binary.BigEndian.Uint32(h.ID[:])+n)
			}
			if err := s.send(h, line); err != nil {
				return err
			}
		}
		if err == io.EOF {
			return nil
		}
	}
}

// readLine returns the next line. Of one over the limit it keeps the start and the end.
func readLine(r *bufio.Reader) (line []byte, cut uint32, err error) {
	if line, err = r.ReadSlice('\n'); err != bufio.ErrBufferFull {
		return line, 0, err
	}
	for line = slices.Clone(line); err == bufio.ErrBufferFull; {
		var more []byte
		more, err = r.ReadSlice('\n')
		if line = append(line, more...); len(line) > wire.MaxBody {
			cut += uint32(len(line) - wire.MaxBody)
			line = slices.Delete(line, wire.MaxBody-wire.TailBytes, len(line)-wire.TailBytes)
		}
	}
	return line, cut, err
}

// watched reports progress, and sends what is waiting before a read that may block.
type watched struct {
	in         io.Reader
	done, size int64
	progress   func(done, total int64)
	beforeWait func() error
	drained    bool // the last read got less than it asked for
}

func (w *watched) Read(b []byte) (int, error) {
	if w.drained && w.beforeWait != nil {
		if err := w.beforeWait(); err != nil {
			return 0, err
		}
	}
	n, err := w.in.Read(b)
	if w.done, w.drained = w.done+int64(n), n < len(b); w.progress != nil {
		w.progress(w.done, w.size)
	}
	return n, err
}
