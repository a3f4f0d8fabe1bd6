package wire

import (
	"bytes"
	"errors"
	"testing"
)

func TestFrozenBytes(t *testing.T) {
	h := Header{Type: Hook, Flags: Guard, ID: [16]byte([]byte("0123456789abcdef")), UnixMS: 258, Length: 3}
	const header = "TTv1\x01\x02\x00\x000123456789abcdef\x00\x00\x00\x00\x00\x00\x01\x02\x00\x00\x00\x03\x00\x00\x00\x00"
	if got, err := ReadHeader(bytes.NewBufferString(header)); string(h.Append(nil)) != header || got != h || err != nil {
		t.Errorf("wrote %q, read %+v, %v", h.Append(nil), got, err)
	}
	a := Ack{Stored: true, Added: 1, Repeats: 2, WithSecrets: 3, Text: "no"}
	const ack = "K\x00\x00\x00\x01\x00\x00\x00\x02\x00\x00\x00\x03\x00\x02no"
	if got, err := ReadAck(bytes.NewBufferString(ack)); string(a.Append(nil)) != ack || got != a || err != nil {
		t.Errorf("wrote %q, read %+v, %v", a.Append(nil), got, err)
	}
	if _, err := ReadHeader(bytes.NewBufferString("TTv2" + header[4:])); !errors.Is(err, ErrProtocol) {
		t.Errorf("another version gave %v", err)
	}
}

func FuzzRead(f *testing.F) {
	f.Add((&Header{Type: Imported, Length: TailBytes, Cut: 1}).Append(nil))
	f.Add((&Ack{Text: "full"}).Append(nil))
	f.Fuzz(func(t *testing.T, b []byte) {
		if h, err := ReadHeader(bytes.NewReader(b)); err == nil {
			if again, _ := ReadHeader(bytes.NewReader(h.Append(nil))); again != h || h.Length > MaxBody {
				t.Fatalf("accepted %+v", h)
			}
			h.Split(make([]byte, min(h.Length, 2*TailBytes)))
		}
		if a, err := ReadAck(bytes.NewReader(b)); err == nil && !bytes.HasPrefix(b, a.Append(nil)) {
			t.Fatalf("accepted %+v", a)
		}
	})
}
