package redact

import (
	"cmp"
	"slices"
	"sort"
	"strconv"
	"strings"
)

// edit replaces a span of a part, as it was given, with a marker.
type edit struct {
	span
	marker, kind, rule string
}

// guarded is together, and releases s. Should a rule panic, every value goes:
// the event is then neither leaked nor lost, and Findings names the rule "fault".
func (s *scanner) guarded(parts []Part) (result Result) {
	defer func() {
		if recover() != nil {
			result = (&scanner{Redactor: s.Redactor}).everything(parts)
		}
	}()
	result = s.together(parts)
	s.release()
	return result
}

func (s *scanner) everything(parts []Part) Result {
	result := Result{Parts: make([]string, len(parts))}
	marker := markerOpen + kindSecret + "]"
	for i, part := range parts {
		var edits []edit
		if s.nodes = nil; part.JSON && s.readJSON(part.Data) {
			for _, n := range s.nodes {
				if where := (span{int(n.from), int(n.to)}); n.shape == '"' || n.shape == ':' && noisy(n.raw(part.Data)) {
					edits = append(edits, edit{span: where, marker: marker})
				} else if n.shape == '0' {
					edits = append(edits, edit{span: where, marker: `"` + marker + `"`})
				}
			}
		} else if part.Data != "" {
			edits = []edit{{span: span{0, len(part.Data)}, marker: marker + lineEnds(part.Data)}}
		}
		result.Parts[i] = rewritten(part.Data, edits)
		for _, e := range edits {
			result.Findings = append(result.Findings, Finding{i, e.from, e.to, kindSecret, ruleFault})
		}
	}
	result.Found = len(result.Findings)
	return result
}

// together scans and rewrites the parts until they no longer change.
func (s *scanner) together(parts []Part) Result {
	result := Result{Parts: make([]string, len(parts))}
	for i, part := range parts {
		result.Parts[i] = part.Data
	}
	var edits [][]edit
	for pass, changed := 0, true; changed && pass < maxPasses; pass++ {
		changed, s.again, s.inputRead = false, pass > 0, 0
		for i, part := range parts {
			text, markers := s.masked(result.Parts[i])
			s.found = s.found[:0]
			if !part.JSON && i > 0 && text != "" {
				s.scan(text, s.outputFormat())
			} else if !part.JSON || !s.json(text, format{}) {
				s.scan(text, format{})
			}
			found := outside(merged(s.found), markers, text)
			if found == nil {
				continue
			}
			if changed = true; edits == nil {
				edits = make([][]edit, len(parts))
			}
			edits[i] = s.record(edits[i], found, text)
			result.Parts[i] = rewritten(part.Data, edits[i])
		}
	}
	for i := range edits {
		for _, e := range edits[i] {
			result.Findings = append(result.Findings, Finding{i, e.from, e.to, e.kind, e.rule})
		}
	}
	result.Found, result.Secrets = len(result.Findings), s.secrets()
	return result
}

// merged sorts findings and joins those that overlap. The widest gives the
// kind and value, and among equals the one that knows the provider.
func merged(found []finding) []finding {
	slices.SortStableFunc(found, func(a, b finding) int { return cmp.Compare(a.from, b.from) })
	out := found[:0]
	widest := 0
	for _, f := range found {
		if len(out) == 0 || f.from >= out[len(out)-1].to {
			out, widest = append(out, f), f.to-f.from
			continue
		}
		last := &out[len(out)-1]
		union := span{last.from, max(last.to, f.to)}
		if width := f.to - f.from; width > widest || width == widest && f.rule == ruleProvider {
			*last, widest = f, width
		}
		last.span = union
	}
	return out
}

// outside cuts the markers already in text out of sorted findings.
func outside(found []finding, markers []span, text string) (out []finding) {
	for _, f := range found {
		i := sort.Search(len(markers), func(i int) bool { return markers[i].to > f.from })
		if i == len(markers) || markers[i].from >= f.to {
			out = append(out, f)
			continue
		}
		for from, end := f.from, f.to; from < end; i++ {
			next := span{end, end}
			if i < len(markers) && markers[i].from < end {
				next = markers[i]
			}
			if from < next.from && worded(text[from:next.from]) {
				f.span, f.value, f.quote, f.isName = span{from, next.from}, text[from:next.from], "", false
				out = append(out, f)
			}
			from = next.to
		}
	}
	return out
}

// record adds findings, whose offsets are in the text as edits left it, to edits.
func (s *scanner) record(edits []edit, found []finding, text string) []edit {
	out := make([]edit, 0, len(edits)+len(found))
	grown, names, taken := 0, 0, 0
	for _, f := range found {
		for len(edits) > 0 && edits[0].from+grown < f.from {
			grown += len(edits[0].marker) - (edits[0].to - edits[0].from)
			taken = edits[0].to + grown
			out, edits = append(out, edits[0]), edits[1:]
		}
		// An edit may have written more than a marker: line ends, quotes, a count.
		if f.from = max(f.from, taken); len(edits) > 0 {
			f.to = min(f.to, edits[0].from+grown)
		}
		if f.from >= f.to {
			continue
		}
		marker := s.marker(f.kind, f.value)
		// Without fingerprints, two secrets used as names would become one name.
		if f.isName && len(s.key) == 0 {
			if names++; names > 1 {
				marker += "#" + strconv.Itoa(names)
			}
		}
		marker += lineEnds(text[f.from:f.to])
		out = append(out, edit{span{f.from - grown, f.to - grown}, f.quote + marker + f.quote, f.kind, f.rule})
		s.known.add(f.value, f.kind)
		s.note(f)
	}
	return append(out, edits...)
}

// lineEnds is the line ends in a secret, which stay so that text keeps its line numbers.
func lineEnds(secret string) string {
	end := "\n"
	if strings.Contains(secret, "\r\n") {
		end = "\r\n"
	}
	return strings.Repeat(end, strings.Count(secret, "\n"))
}

func rewritten(text string, edits []edit) string {
	var b strings.Builder
	b.Grow(len(text) + 32*len(edits))
	at := 0
	for _, e := range edits {
		b.WriteString(text[at:max(at, e.from)])
		b.WriteString(e.marker)
		at = min(len(text), max(at, e.to))
	}
	b.WriteString(text[at:])
	return b.String()
}
