package store

import (
	"regexp"
	"strings"
	"testing"

	"github.com/tooltrail/tooltrail/internal/testenv/enginetest"
)

func FuzzTextStaysText(f *testing.F) {
	for _, seed := range []string{"a'b\\", "{a,[b", "[!]", "**/?", "\xff$1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if quoted := literal(text); strings.ContainsAny(quoted[1:len(quoted)-1], "'?$@{\n") {
			t.Errorf("%q is quoted as %s", text, quoted)
		}
		if _, err := regexp.Compile(pathPattern(text)); err != nil && len(text) < 500 {
			t.Errorf("%q: %v", text, err)
		}
	})
}

func TestAParameterArrivesByteForByte(t *testing.T) {
	db := &DB{Conn: enginetest.Open(t, enginetest.Start(t).Admin())}
	var every []byte
	for c := range 256 {
		every = append(every, byte(c))
	}
	for _, text := range []string{"", string(every), `\N`, `a\`, "' OR 1 --", "{p0:String} ? $1 @a", "中文\r\n"} {
		var alone, listed, tabled string
		query := sql("SELECT ?, ?[1], (SELECT value FROM ?)", text, []string{text}, set[string]{text})
		err := db.rows(t.Context(), query, []any{&alone, &listed, &tabled}, func() error { return nil })
		if err != nil || alone != text || listed != text || tabled != text {
			t.Errorf("%q came back as %q, %q and %q: %v", text, alone, listed, tabled, err)
		}
	}
}
