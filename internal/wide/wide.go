// Package wide reads UTF-16 and UTF-32, as Windows programs write them, with or without a byte order mark.
package wide

import (
	"bytes"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

// Telling is how many bytes Of needs.
const Telling = 4

// Of returns the encoding of text that starts with a byte order mark or with ASCII, or nil if it is not wide.
func Of(start []byte) encoding.Encoding {
	if len(start) < Telling {
		return nil
	}
	nuls := [Telling]byte{'x', 'x', 'x', 'x'}
	for i := range nuls {
		if start[i] == 0 {
			nuls[i] = '0'
		}
	}
	switch pattern := string(nuls[:]); {
	case pattern == "x000", bytes.HasPrefix(start, []byte("\xff\xfe\x00\x00")):
		return utf32.UTF32(utf32.LittleEndian, utf32.UseBOM)
	case pattern == "000x", bytes.HasPrefix(start, []byte("\x00\x00\xfe\xff")):
		return utf32.UTF32(utf32.BigEndian, utf32.UseBOM)
	case pattern == "x0x0", bytes.HasPrefix(start, []byte("\xff\xfe")):
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case pattern == "0x0x", bytes.HasPrefix(start, []byte("\xfe\xff")):
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	}
	return nil
}
