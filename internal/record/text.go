package record

import "unicode/utf8"

// Head returns the start of s in at most limit bytes, cut between characters.
func Head(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	for limit > 0 && !utf8.RuneStart(s[limit]) {
		limit--
	}
	return s[:limit]
}

// Tail returns the end of s in at most limit bytes, cut between characters.
func Tail(s string, limit int) string {
	start := max(0, len(s)-limit)
	for start > 0 && start < len(s) && !utf8.RuneStart(s[start]) {
		start++
	}
	return s[start:]
}
