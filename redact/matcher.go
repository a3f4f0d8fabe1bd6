package redact

import "strings"

const (
	minKeyword = 3
	slotBits   = 14
)

// matcher finds many short keywords at once, ignoring case. It hashes three
// bytes at each offset and tests a bit for the fourth. No step depends on the
// last, which makes it faster than an automaton, and it takes no time to build.
type matcher[T any] struct {
	fourth   [1 << slotBits]uint8
	first    [1 << slotBits]uint16 // 1 + an index into keywords
	keywords []keyword[T]
}

type keyword[T any] struct {
	text   string
	anchor int // where the hashed bytes start
	next   uint16
	value  T
}

func slot(gram uint32) uint32 { return (gram | 0x202020) << 8 * 0x9E3779B1 >> (32 - slotBits) }

func gram(s string) uint32 {
	_ = s[3]
	return uint32(s[0]) | uint32(s[1])<<8 | uint32(s[2])<<16 | uint32(s[3])<<24
}

// add takes a lower-case keyword of at least minKeyword bytes.
func (m *matcher[T]) add(text string, value T) {
	const commonFirst = " etaoinsrlcdhpum-_.fgbywvkxjqz"
	k := keyword[T]{text: text, value: value}
	for i, rarest := 0, -1; i+4 <= len(text); i++ {
		rarity := 0
		for _, c := range []byte(text[i : i+4]) {
			rarity += int(min(uint(strings.IndexByte(commonFirst, c)), 20))
		}
		if rarity > rarest {
			k.anchor, rarest = i, rarity
		}
	}
	h := slot(gram(text[k.anchor:] + " "))
	if len(text) == minKeyword {
		m.fourth[h] = 0xff
	} else {
		m.fourth[h] |= 1 << (text[k.anchor+3] & 7)
	}
	k.next = m.first[h]
	m.keywords = append(m.keywords, k)
	m.first[h] = uint16(len(m.keywords))
}

// each visits every match, from left to right unless two overlap.
func (m *matcher[T]) each(text string, visit func(from, to int, value T)) {
	for i := m.candidate(text, 0); i+minKeyword <= len(text); i = m.candidate(text, i+1) {
		h := slot(uint32(text[i]) | uint32(text[i+1])<<8 | uint32(text[i+2])<<16)
		for n := m.first[h]; n != 0; {
			k := &m.keywords[n-1]
			if from := i - k.anchor; hasFold(text, from, k.text) {
				visit(from, from+len(k.text), k.value)
			}
			n = k.next
		}
	}
}

func (m *matcher[T]) candidate(text string, i int) int {
	for ; i < len(text)-3; i++ {
		if g := gram(text[i : i+4]); m.fourth[slot(g)]>>(g>>24&7)&1 != 0 {
			break
		}
	}
	return i
}

// eachRun visits every longest run of at least n bytes in c, looking at few of the others.
func eachRun(text string, from int, c class, n int, visit func(from, to int)) {
	for from+n <= len(text) {
		i := from + n - 1
		for i >= from && is(text[i], c) {
			i--
		}
		if i >= from {
			from = i + 1
			continue
		}
		to := skip(text, from+n, c)
		visit(from, to)
		from = to
	}
}
