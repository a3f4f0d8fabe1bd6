package redact

import (
	"slices"
	"strings"
)

const (
	minSpread = 6
	// spreadEffort bounds the bytes compared for each byte scanned.
	spreadEffort = 64
)

// known holds the secrets found so far in an event.
type known struct {
	kinds   map[string]string
	lengths map[uint32][]int // by the first four bytes
	starts  *[1 << slotBits]bool
}

func (k *known) add(value, kind string) {
	// A value that could be a host or an option would hide an action.
	if len(value) < minSpread || len(value) > maxToken || value[0] == '-' && !random(value) || isHost(value) || strings.IndexByte(value, mask) >= 0 {
		return
	}
	if k.kinds == nil {
		*k = known{map[string]string{}, map[uint32][]int{}, new([1 << slotBits]bool)}
	}
	g := gram(value)
	if k.kinds[value], k.starts[slot(g)] = kind, true; !slices.Contains(k.lengths[g], len(value)) {
		k.lengths[g] = append(k.lengths[g], len(value))
	}
}

// each visits the known secrets in text.
func (k *known) each(text string, visit func(from, to int, kind string)) {
	if k.kinds == nil {
		return
	}
	budget := spreadEffort*len(text) + 1<<16
	for i := 0; i+minSpread <= len(text) && budget > 0; i++ {
		for i+minSpread < len(text) && !k.starts[slot(gram(text[i:i+4]))] {
			i++
		}
		g := gram(text[i:])
		longest := 0
		for _, n := range k.lengths[g] {
			if budget -= n; n > longest && i+n <= len(text) && k.kinds[text[i:i+n]] != "" {
				longest = n
			}
		}
		if longest > 0 {
			visit(i, i+longest, k.kinds[text[i:i+longest]])
			i += longest - 1
		}
	}
}

// spread takes the secrets that were found elsewhere in the event, but for where they act.
func (v *view) spread() {
	v.known.each(v.text, func(from, to int, kind string) {
		if !v.inUse(from, to) {
			v.add(from, to, kind, ruleSpread)
		}
	})
}

// inUse reports whether a known secret is, in this place, a word that acts. The less
// random it is, the more places there are in which it may be a name like any other.
func (v *view) inUse(from, to int) bool {
	t := v.text
	value, before, after := t[from:to], at(t, from-1), at(t, to)
	if !v.output && (v.target && !has(t, blank) && after != '@' || inAction(t, from, to, v.syntax)) {
		return true
	}
	if len(value) >= 12 && oddness(value) >= 50 && !has(value, blank) {
		return false
	}
	inName := is(before, nameChar) && !hasAnySuffix(t[:from], " -p", `\n`) || is(after, tokenChar) || after == '.' && is(at(t, to+1), alnum) || after == '('
	inPlace := before == '/' || before == '@' || after == '/' || after == ':' && !is(at(t, to+1), space) || after == '='
	quoted, whole := is(before, quote) && (after == before || after == '\\'), len(strings.TrimSpace(t)) == len(value)
	switch {
	case v.target, inName, inPlace, plainWord(value) && mentionsSecret(value):
		return true
	case v.syntax == code:
		return !quoted || !glaring(value)
	case v.output:
		return plainWord(value) && !quoted && !whole
	case slices.ContainsFunc(strings.Fields(lineBefore(t, from)), func(w string) bool { return destructiveVerbs.has(w) || strings.EqualFold(w, "where") }):
		return true
	}
	return !likely(value) || technical(value)
}
