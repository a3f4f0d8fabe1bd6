package jsonscan

import (
	"bytes"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"
)

func TestShorten(t *testing.T) {
	var value func(depth int) *rapid.Generator[any]
	value = func(depth int) *rapid.Generator[any] {
		choices := []*rapid.Generator[any]{rapid.StringN(0, 300, -1).AsAny(), rapid.Int().AsAny(), rapid.Bool().AsAny()}
		if depth > 0 {
			choices = append(choices, rapid.SliceOfN(value(depth-1), 0, 6).AsAny(), rapid.MapOfN(rapid.String(), value(depth-1), 0, 6).AsAny())
		}
		return rapid.OneOf(choices...)
	}
	rapid.Check(t, func(t *rapid.T) {
		whole, _ := json.Marshal(value(3).Draw(t, "value"))
		limit := rapid.IntRange(64, 2000).Draw(t, "limit")
		short, cut := Shorten(whole, limit, 16)
		if !short.IsValid() || !utf8.Valid(short) || len(short) > limit || (cut == 0) != bytes.Equal(short, whole) || len(whole) <= limit && cut > 0 {
			t.Fatalf("%s in %d gave %s, cut %d", whole, limit, short, cut)
		}
	})
}
