package record

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestWithoutAgreesWithSets(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 6))
	for range 2000 {
		var ranges, others, want []Range
		for range random.IntN(5) {
			from := random.Uint64N(40)
			others = append(others, Range{from, from + 1 + random.Uint64N(15)})
		}
		for seq := range uint64(40) {
			if random.IntN(4) == 0 {
				continue
			}
			if ranges = Extend(ranges, seq); !slices.ContainsFunc(others, func(r Range) bool { return r.From <= seq && seq < r.To }) {
				want = Extend(want, seq)
			}
		}
		if got := Without(ranges, others); !slices.Equal(got, want) {
			t.Fatalf("%v without %v: got %v, want %v", ranges, others, got, want)
		}
	}
}
