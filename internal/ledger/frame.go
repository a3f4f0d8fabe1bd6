package ledger

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"

	"golang.org/x/mod/sumdb/tlog"
)

// A frame on disk is: marker(4) length(4) crc32c(4) seq(8) leaf(32) body. The
// length and checksum cover what follows the checksum. No text holds the marker,
// since it is not UTF-8, so a reader finds the next frame after damage.
const (
	marker     = "\xffTL\x01"
	frameStart = 12
	frameFixed = 8 + tlog.HashSize
	maxFrame   = 32 << 20
	readBytes  = 256 << 10
)

// A Frame is a record as the ledger holds it.
type Frame struct {
	Seq  uint64
	Leaf tlog.Hash
	Body []byte // for record.Record.Decode; it may be kept
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(b []byte) uint32 { return crc32.Checksum(b, castagnoli) }

func appendFrame(b []byte, f Frame) []byte {
	b = binary.BigEndian.AppendUint32(append(b, marker...), uint32(frameFixed+len(f.Body)))
	sum := len(b)
	b = binary.BigEndian.AppendUint64(append(b, 0, 0, 0, 0), f.Seq)
	b = append(append(b, f.Leaf[:]...), f.Body...)
	binary.BigEndian.PutUint32(b[sum:], checksum(b[sum+4:]))
	return b
}

// A frameScanner reads the whole frames of one segment and passes over the rest.
type frameScanner struct {
	file   io.ReaderAt
	offset int64  // of buf in the file
	buf    []byte // read and not yet used
}

// fill reads until buf holds n bytes, and reports whether there are that many before end.
func (s *frameScanner) fill(n int, end int64) (bool, error) {
	if len(s.buf) >= n {
		return true, nil
	}
	if int64(n) > end-s.offset {
		return false, nil
	}
	buf := make([]byte, min(int64(max(n, readBytes)), end-s.offset))
	kept := copy(buf, s.buf)
	got, err := s.file.ReadAt(buf[kept:], s.offset+int64(kept))
	if s.buf = buf[:kept+got]; err == io.EOF {
		err = nil
	}
	return len(s.buf) >= n, err
}

func (s *frameScanner) skip(n int) { s.buf, s.offset = s.buf[n:], s.offset+int64(n) }

// next returns the next frame before end, which must be the end of a write.
func (s *frameScanner) next(end int64) (f Frame, ok bool, err error) {
	for {
		if ok, err := s.fill(frameStart+frameFixed, end); !ok || err != nil {
			return f, false, err
		}
		size := frameStart + int(binary.BigEndian.Uint32(s.buf[4:]))
		if string(s.buf[:4]) == marker && size >= frameStart+frameFixed && size <= maxFrame {
			whole, err := s.fill(size, end)
			if err != nil {
				return f, false, err
			}
			if whole && checksum(s.buf[frameStart:size]) == binary.BigEndian.Uint32(s.buf[8:]) {
				b := s.buf[frameStart:size:size]
				s.skip(size)
				return Frame{binary.BigEndian.Uint64(b), tlog.Hash(b[8:frameFixed]), b[frameFixed:]}, true, nil
			}
		}
		if n := bytes.IndexByte(s.buf[1:], marker[0]); n >= 0 {
			s.skip(1 + n)
		} else {
			s.skip(len(s.buf))
		}
	}
}
