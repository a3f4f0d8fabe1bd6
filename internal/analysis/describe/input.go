package describe

import (
	"bytes"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

type decoder struct {
	jsontext.Decoder
	in bytes.Buffer
}

var decoders = sync.Pool{New: func() any { return new(decoder) }}

// items yields the members of an object, or with no name the items of an array.
// Both are parts of v, and are not decoded.
func items(v jsontext.Value, yield func(name []byte, value jsontext.Value)) {
	d := decoders.Get().(*decoder)
	defer decoders.Put(d)
	d.in = *bytes.NewBuffer(v) // which the decoder reads in place
	d.Reset(&d.in, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	open, err := d.ReadToken()
	if err != nil {
		return
	}
	named := open.Kind() == '{'
	next := func() jsontext.Value {
		if kind := d.PeekKind(); kind == '}' || kind == ']' {
			return nil
		}
		value, _ := d.ReadValue() // which is empty after an error
		end := int(d.InputOffset())
		return v[end-len(value) : end]
	}
	for value := next(); len(value) > 0; value = next() {
		var name []byte
		if named {
			name, value = value[1:len(value)-1], next()
		}
		yield(name, value)
	}
}

// unquote decodes a JSON string.
func unquote(v jsontext.Value) string {
	if bytes.IndexByte(v, '\\') < 0 {
		return string(v[1 : len(v)-1])
	}
	text, _ := jsontext.AppendUnquote(make([]byte, 0, len(v)), v) // it mends what is not UTF-8
	return string(text)
}

// isTrue reads a switch, which the client also takes in quotes.
func isTrue(v jsontext.Value) bool { return string(v) == "true" || string(v) == `"true"` }

// original returns the name of a member that was stored as repeatedN_name.
func original(name []byte) (_ []byte, repeated bool) {
	rest, ok := bytes.CutPrefix(name, []byte("repeated"))
	if !ok {
		return name, false
	}
	rest, ok = bytes.CutPrefix(bytes.TrimLeft(rest, "0123456789"), []byte("_"))
	if !ok {
		return name, false
	}
	return rest, true
}

// isCut reports whether a limit cut text short, which then ends in [CUT:bytes].
func isCut(text string) bool {
	rest, ok := strings.CutSuffix(text, "]")
	return ok && strings.HasSuffix(strings.TrimRight(rest, "0123456789"), "[CUT:")
}

// isHidden reports whether text is nothing but one marker, as every value is
// after redaction has failed.
func isHidden(text string) bool {
	return strings.HasPrefix(text, "[REDACTED:") && strings.IndexByte(text, ']') == len(text)-1
}
