package importer

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tooltrail/tooltrail/internal/capture/wire"
	"github.com/tooltrail/tooltrail/internal/wide"

	"github.com/go-json-experiment/json"

	"github.com/tooltrail/tooltrail/internal/client/claude/transcript"
)

var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// payloads sends each line of in as a hook payload.
func (im Importer) payloads(s *sender, name string, in io.Reader, size int64) error {
	source := &watched{in: in, size: size, progress: im.Progress}
	if size < 0 {
		source.beforeWait = s.launch // a pipe may stay quiet for hours
	}
	lines := bufio.NewReaderSize(&lineFeeds{Reader: asUTF8(source)}, 256<<10)
	// Equal lines with no call id are separate events, such as two session starts.
	repeats := map[[16]byte]uint32{}
	for first, number := true, 1; ; number++ {
		line, cut, readErr := readLine(lines)
		if readErr != nil && !errors.Is(readErr, io.EOF) {
			return readErr
		}
		for line = bytes.TrimSpace(line); len(line) > 0; first = false {
			if first && (len(line) == 1 || line[0] == '[' || bytes.HasPrefix(line, []byte("\x1f\x8b"))) {
				return errors.New("this is not one JSON object a line; pass it through `zcat`, `jq -c .` or `jq -c '.[]'` into `tooltrail import -`")
			}
			payload := line
			if cut == 0 {
				payload = firstObject(line)
			}
			if line = line[len(payload):]; payload[0] != '{' || cut == 0 && !jsontext.Value(payload).IsValid(lenient) {
				bad := &s.result.Malformed
				if bad.Count++; len(bad.Named) < transcript.MostUnread {
					bad.Named = append(bad.Named, fmt.Sprintf("%s:%d", name, number))
				}
			}
			sum := sha256.Sum256(payload)
			h := wire.Header{Type: wire.Imported, ID: [16]byte(sum[:16])}
			if len(payload) >= wire.TailBytes {
				h.Cut = cut
			}
			if !bytes.Contains(payload, []byte(`"tool_use_id"`)) {
				n := repeats[h.ID]
				repeats[h.ID]++
				binary.BigEndian.PutUint32(h.ID[:], binary.BigEndian.Uint32(h.ID[:])+n)
			}
			if err := s.send(h, payload); err != nil {
				return err
			}
		}
		if errors.Is(readErr, io.EOF) {
			return nil
		}
	}
}

// asUTF8 decodes wide text, and drops a byte order mark.
func asUTF8(in io.Reader) io.Reader {
	buffered := bufio.NewReader(in)
	start, _ := buffered.Peek(wide.Telling) // a failed read fails again
	if encoding := wide.Of(start); encoding != nil {
		return encoding.NewDecoder().Reader(buffered)
	}
	return transform.NewReader(buffered, unicode.BOMOverride(transform.Nop))
}

// firstObject parts payloads that two hooks appended at once, with no line end between.
func firstObject(line []byte) []byte {
	if bytes.Contains(line, []byte(`}{"`)) {
		object, err := jsontext.NewDecoder(bytes.NewBuffer(line), lenient).ReadValue()
		if err == nil && bytes.HasPrefix(line[len(object):], []byte("{")) {
			return line[:len(object)]
		}
	}
	return line
}

// lineFeeds makes a carriage return, which no JSON string holds, a line end. With a line feed after it, the two are one.
type lineFeeds struct {
	io.Reader
	afterReturn bool
}

func (r *lineFeeds) Read(b []byte) (int, error) {
	n, err := r.Reader.Read(b)
	for rest := b[:n]; len(rest) > 0; {
		if r.afterReturn && rest[0] == '\n' {
			rest[0] = ' '
		}
		i := bytes.IndexByte(rest, '\r')
		if r.afterReturn = i >= 0; i < 0 {
			break
		}
		rest[i], rest = '\n', rest[i+1:]
	}
	return n, err
}

// readLine returns the next line. Of one over the limit it keeps the start and the end.
func readLine(r *bufio.Reader) (line []byte, cut uint32, err error) {
	if line, err = r.ReadSlice('\n'); !errors.Is(err, bufio.ErrBufferFull) {
		return line, 0, err
	}
	for line = slices.Clone(line); errors.Is(err, bufio.ErrBufferFull); {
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
