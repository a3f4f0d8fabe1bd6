package redact

import (
	"encoding/base64"
	"strings"
	"unicode/utf8"
)

// minRun is the shortest run of token characters that is looked at for its own sake.
const minRun = 16

// runs applies the rules that go by the look of long strings.
func (v *view) runs(w span) {
	providersDone, blocksDone := 0, 0
	eachRun(v.text[:w.to], w.from, runChar, minRun, func(from, to int) {
		run := v.text[from:to]
		if !noisy(run) || isClaudeID(run) {
			return
		}
		if to > providersDone {
			providersDone = v.providerTokens(from, to)
		}
		if v.namesOnly {
			return
		}
		v.vendorKey(from, to)
		for i := max(from, blocksDone); i < to; i = max(i+1, blocksDone) {
			if at(v.text, i-1) == '\\' {
				continue
			}
			end := skip(v.text, i, base64Char)
			if blocksDone = end; end-i >= minRun && (!all(v.text[i:end], hexDigit) || strings.Contains(behind(v.text, i, 24), "--\n")) && oddness(v.text[i:end]) >= 35 {
				blocksDone = v.base64Block(i, end)
			}
		}
	})
}

// noisy tells a run that may hold a token from the usual path or identifier.
func noisy(run string) bool {
	// A token has a long stretch without punctuation, or else many short odd ones.
	for i := 0; i < len(run); i++ {
		end := skip(run, i, alnum)
		if piece := run[i:end]; len(piece) >= 12 && (has(piece, digit) || !has(piece, lower) || oddness(piece) >= 33) {
			return true
		}
		i = end
	}
	return has(run, upper) && oddness(behind(run, len(run), 20)) >= 45
}

// base64Block reads the lines of base64 that start with t[from:to], and takes
// them if they are a private key or decode to text with a secret in it.
func (v *view) base64Block(from, to int) int {
	t := v.text
	width, lines := to-from, []span{{from, to}}
	full := 40 // the least that a line in the middle holds
	if all(t[from:to], hexDigit) {
		full = 32 // OpenVPN's keys
	}
	for {
		last := &lines[len(lines)-1]
		size := last.to - last.from
		for at(t, last.to) == '=' && last.to < last.from+size+2 {
			last.to++
		}
		next := nextLine(t, last.to)
		end := skip(t, next, base64Char)
		line := t[next:end]
		if next == last.to || line == "" || t[last.to-1] == '=' || len(lines) > 1 && size < full {
			break
		}
		if len(line) < full && at(t, end) != '=' && !hasAnyPrefix(t[nextLine(t, end):], "-----END") && (size < 60 || !random(line) || is(at(t, end), blank|dot)) ||
			len(line) >= full && oddness(line) < 35 && !strings.Contains(line, "AAAA") {
			break
		}
		lines, width = append(lines, span{next, end}), max(width, len(line))
	}
	to = lines[len(lines)-1].to
	if v.privateKey(from, to, width, len(lines)) {
		// What is left of a line that was cut may come first.
		gap := skipBack(t, from, space)
		if start := skipBack(t, gap, base64Char); gap < from && random(t[start:gap]) {
			from = start
		}
		v.add(from, to, kindPrivateKey, ruleKey)
		return to
	}
	if v.depth >= maxDepth || !isText(decodeBase64(t[from:from+minRun])) {
		return to
	}
	var joined strings.Builder
	even := true
	for i, line := range lines {
		even = even && (i < 2 || i == len(lines)-1 || line.to-line.from == lines[1].to-lines[1].from)
		joined.WriteString(t[line.from:line.to])
	}
	decoded, before := decodeBase64(joined.String()), len(v.found)
	v.scan(decoded, format{})
	if inner := v.found[before:]; len(inner) > 0 && even && looksLikeScript(decoded) {
		// Of an encoded script only the secrets go, so that the rest can still be decoded.
		for i := range inner {
			f := &inner[i]
			f.span, f.quote, f.rule = span{offsetIn(lines, f.from/3*4), offsetIn(lines, (f.to+2)/3*4-1) + 1}, "", ruleEncoded
		}
	} else if len(inner) > 0 {
		f := inner[0]
		v.found = v.found[:before]
		v.report(span{from, to}, f.value, f.kind, ruleEncoded)
	} else if user, pass, ok := strings.Cut(strings.TrimSpace(decoded), ":"); ok && all(user, nameChar) && likely(pass) && isText(pass) && len(pass) < 64 && !strings.Contains(pass, ":") && pass[0] != '/' && actionIn(pass) < 0 {
		v.report(span{from, to}, pass, kindPassword, ruleEncoded)
	}
	return to
}

func looksLikeScript(text string) bool {
	return actionIn(text) >= 0 || isWide(text, "\x00") || strings.HasPrefix(text, "#!") || strings.Contains(text, "; ") || strings.Contains(text, "| ") || strings.Contains(text, "&& ")
}

// offsetIn is where byte n of the joined lines lies. All but the first and last have one width.
func offsetIn(lines []span, n int) int {
	if first := lines[0].to - lines[0].from; n >= first && len(lines) > 1 {
		width := lines[1].to - lines[1].from
		i := min(1+(n-first)/width, len(lines)-1)
		return min(lines[i].from+n-first-(i-1)*width, lines[i].to-1)
	}
	return min(lines[0].from+n, lines[0].to-1)
}

// nextLine skips what can lie between two lines of base64: white space, escaped
// line ends, the quotes of joined strings, comment marks and line numbers.
func nextLine(t string, i int) int {
	for stop := i + maxBack; i < min(stop, len(t)); {
		switch c := t[i]; {
		case c == '\n':
			i = skip(t, i+1, blank)
			if n := skip(t, i, digit); n > i && n < i+7 && hasAnyPrefix(t[n:], "\t", "→", ":") {
				i = until(t, n, base64Char|newline|dash)
			}
		case c == '\\' && (at(t, i+1) == 'n' || at(t, i+1) == 'r'):
			i += 2
		case is(c, space|quote), c == '\\', c == '#', c == ',', c == '+' && is(at(t, i+1), space):
			i++
		default:
			return i
		}
	}
	return i
}

// privateKey decides on a block of base64 by its PEM labels, its first bytes, its file, or its shape.
func (v *view) privateKey(from, to, width, lines int) bool {
	t := v.text
	before, after := behind(t, from, maxBack), ahead(t, nextLine(t, to), 64)
	if i := strings.LastIndex(before, "BEGIN "); i > 0 && strings.Contains(before[i:], "--") {
		label, gap, _ := strings.Cut(before[i:], "--")
		if gap = strings.TrimLeft(gap, "-"); nextLine(gap, 0) >= len(gap)-1 || strings.Contains(gap, ": ") && !strings.Contains(gap, "END ") {
			return secretLabel(label)
		}
	}
	if label, ok := strings.CutPrefix(strings.TrimLeft(after, "-+ "), "END "); ok && strings.Contains(label, "--") {
		return secretLabel(label)
	}
	block := t[from:to]
	switch {
	case hasAnyPrefix(block, "b3blbnnzac1rzxk", "mhccaqee", "mc4caqaw", "mighagea", "migkageb"),
		strings.HasPrefix(block, "MII") && (strings.HasPrefix(block[6:], "IBAAK") || strings.HasPrefix(block[6:], "IBADAN")):
		return true
	case strings.Contains(behind(t, from, 24), "Private-Lines:"):
		return true
	case hasAnyPrefix(block, "mii", "aaaa") && v.holds != keyFile, v.holds == publicFile:
		return false
	}
	return v.holds == keyFile && width >= 32 || lines > 2 && (width == 64 || width == 70) && !isText(decodeBase64(block[:minRun]))
}

func secretLabel(label string) bool {
	return strings.Contains(label, "PRIVATE") || strings.Contains(label, "Static key") || strings.Contains(label, "SECRET")
}

// decodeBase64 decodes as much as it can.
func decodeBase64(text string) string {
	out, _ := base64.RawStdEncoding.AppendDecode(nil, []byte(strings.TrimRight(text, "=")))
	return string(out)
}

func isText(s string) bool {
	wide := isWide(s, "\x00")
	for i, c := range s {
		if c < ' ' && !is(byte(c), space) && (c != 0 || !wide) || c == utf8.RuneError && i < len(s)-3 {
			return false
		}
	}
	return s != ""
}

// cryptHash reads a password hash in the form of crypt(3), which can be cracked offline.
func (v *view) cryptHash(from int) int {
	to := from
	for to < len(v.text) && (is(v.text[to], base64Char|dot) || strings.IndexByte("$=,", v.text[to]) >= 0) {
		to++
	}
	hash := strings.TrimRight(v.text[from:to], ",")
	if digest := hash[strings.LastIndexByte(hash, '$')+1:]; len(digest) >= 22 && random(digest) {
		v.add(from, from+len(hash), kindPassword, ruleHash)
	}
	return to
}
