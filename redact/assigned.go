package redact

import "strings"

// site is a name that says secret, in text.
type site struct {
	span
	meaning
	name   string
	quoted bool // the name is a string of its own
	after  int  // where what follows the name and its quotes starts
}

// named reads the name around a keyword, and the value that goes with it. Like
// every rule it returns the offset up to which it need not be called again.
func (v *view) named(from, to int) int {
	t := v.text
	if !is(t[to-1], nameChar) {
		to--
	}
	if !is(t[from], nameChar) {
		from++
	}
	from, to = skipBack(t, from+1, nameChar), skip(t, to, nameChar)
	if at(t, from-1) == '\\' && strings.IndexByte("nrt", t[from]) >= 0 {
		from++
	}
	for to > from && !is(t[to-1], identChar) {
		to--
	}
	// A command's own flags are read with the rest of its arguments.
	if to-from > 2*maxName || v.syntax == word && from == 0 && t[0] == '-' && !has(t, space) && !strings.ContainsAny(t, "&;,") {
		return to
	}
	n := site{span: span{from, to}, name: t[from:to], after: to}
	n.meaning = v.classify(n.name)
	if word := skipBack(t, max(0, from-1), letter); at(t, from-1) == ' ' && word < from-1 && strings.EqualFold(n.name, "key") {
		n.meaning = v.classify(t[word:to]) // "API key"
		n.level = min(n.level, ifLikely)
	}
	switch {
	case (n.name == "code" || n.name == "appid" || n.name == "ak") && strings.IndexByte("?&", at(t, from-1)) >= 0: // OAuth's, and Azure's function key
		n.meaning = meaning{ifRandom, kindSecret}
	case n.level == ifLikely && n.kind == kindToken && strings.IndexByte("?&", at(t, from-1)) >= 0:
		n.level = always
	case hasFold(t, from-len("pragma "), "pragma ") && hasAnySuffix(n.name, "key"):
		n.meaning = secret
	}
	if at(t, to) == '(' && speaksOf(n.name, namesSecret) && !v.namesIdentifier(n.name) {
		v.positional(to+1, 0)
	}
	if n.name == "pass" && at(t, from-1) == ' ' && passWords.has(t[skipBack(t, from-1, letter):from-1]) {
		return to // a verb
	}
	if n.level == never {
		return to
	}
	if q := quoteAt(t, to); q != "" && strings.HasSuffix(t[:from], q) {
		n.quoted, n.after = true, to+len(q)
	} else if q != "" && strings.IndexByte(":,]", at(t, to+len(q))) >= 0 {
		n.after = to + len(q) // the end of a longer label
	}
	before := len(v.found)
	end := v.valueOf(&n)
	if len(v.found) == before {
		v.nested(&n)
		v.tableColumn(from, n.meaning)
	}
	if len(v.found) == before && strings.IndexByte(ahead(t, to, max(0, end-to)), mask) < 0 {
		v.nearby(&n)
	}
	// A value that was let stand may hold other names, within a budget.
	if len(v.found) > before || v.spent(end-to) {
		return max(to, end)
	}
	return to
}

// valueOf tells the ways of giving a name its value apart.
func (v *view) valueOf(n *site) (end int) {
	t := v.text
	i := n.after
	for strings.IndexByte("]*", at(t, i)) >= 0 && i < n.after+2 {
		i++
	}
	if size := skip(t, min(i+1, len(t)), digit); at(t, i) == '[' && at(t, size) == ']' {
		i = size + 1 // char password[16]
	}
	tight := i
	i = skip(t, i, blank)
	prev := at(t, n.from-1)
	switch c := at(t, i); {
	case prev == '{' && at(t, n.from-2) == '$' && i == n.to:
		return v.fallbackInBraces(n)
	case prev == '$' && v.syntax != code && i == tight && c != '=', prev == '/' && c != '=' && (at(t, n.from-2) != '/' || at(t, n.from-3) == ':'):
		return i
	case hasAnyPrefix(t[i:], "==", "!="):
		return v.quotedValue(n, skip(t, i+2+strings.Count(ahead(t, i+2, 1), "="), blank), min(n.level, ifLikely))
	case hasAnyPrefix(t[i:], "||=", "??="):
		return v.assigned(n, i+3, '=')
	case hasAnyPrefix(t[i:], ":=", "=>", "?=", "+=", "<-"):
		return v.assigned(n, i+2, '=')
	case c == '=':
		return v.assigned(n, i+1, '=')
	case hasAnyPrefix(t[i:], "：", "是", "为"):
		return v.assigned(n, i+len("："), ':')
	case c == ':' && at(t, i+1) != ':' && (i == tight || !strings.Contains(lineBefore(t, n.from), "? ")):
		return v.assigned(n, i+1, ':')
	case prev == '<' || prev == ':' && i == tight && c == '>':
		return v.element(n)
	case c == '{' && i == tight && v.syntax == code: // C++
		return v.quotedValue(n, i+1, n.level)
	case c == '(' && i == tight:
		return v.setter(n, i+1)
	case c == ',' && n.quoted && v.argument(n):
		return v.quotedValue(n, skip(t, i+1, space), n.level)
	}
	if end := v.column(n, i); end > 0 {
		return end
	}
	if end := v.fallback(n, i); end > 0 {
		return end
	}
	if end := v.paired(n); end > 0 {
		return end
	}
	if i > tight || is(at(t, i), newline) {
		return v.spaced(n, i)
	}
	return i
}

// quotedValue takes the string at i, if there is one.
func (v *view) quotedValue(n *site, i int, l level) int {
	inside, end, ok := literal(v.text, i)
	if !ok {
		return i
	}
	// In print("password: " + p + "!") the quote ends a string.
	value := v.text[inside.from:inside.to]
	if is(at(v.text, i), quote) && !n.quoted && n.after == n.to && openQuote(lineBefore(v.text, n.from)) == v.text[i] &&
		(inside.to == end || strings.IndexByte(" ,)+.;", at(value, 0)) >= 0) {
		return i
	}
	v.take(n, inside, l)
	return end
}

// take reports the value of a name, if it is a secret.
func (v *view) take(n *site, value span, l level) {
	v.member(n.name, meaning{l, n.kind}, value, ruleName)
}

// member reports the secret part of the value of name.
func (v *view) member(name string, m meaning, value span, rule string) {
	text := v.text[value.from:value.to]
	if v.syntax == code && strings.Contains(text, `:"`) {
		return // a struct's tag
	}
	if m.kind == kindCookie && strings.Contains(strings.TrimRight(text, "="), "=") {
		v.cookies(value)
		return
	}
	// A substitution is an action, even where we cannot tell that a shell will read it.
	for _, pair := range [...][2]string{{"$(", ")"}, {"`", "`"}} {
		if open, end := strings.Index(text, pair[0]), strings.LastIndex(text, pair[1]); open >= 0 && (end > open+2 || has(text[open:], blank) && pair[0] == "$(") {
			if m.level = min(m.level, ifLikely); open > 0 {
				v.member(name, m, span{value.from, value.from + open}, rule)
			}
			if rest := text[end+1:]; end > open && all(rest, runChar) && likely(rest) {
				v.member(name, m, span{value.to - len(rest), value.to}, rule)
			}
			return
		}
	}
	if n := schemeLength(text); n > 0 && m.kind != kindPassword {
		value.from, text, m, rule = value.from+n, text[n:], meaning{ifLikely, kindToken}, ruleHeader
		if !plainWord(text) && !has(text, blank) {
			m.level = always
		} else if strings.Contains(text, "=") {
			return // parameters, which have names of their own
		}
	}
	if user, _, ok := strings.Cut(text, ":"); ok && m.level == ifLikely && len(user) < 16 && user != "" && all(user, nameChar) && !random(user) && !placeholder(text) &&
		!all(text[len(user)+1:], digit) && !plainWord(text[len(user)+1:]) && hasAnySuffix(name, "auth", "cred", "creds", "credential", "credentials") {
		value.from, text, m = value.from+len(user)+1, text[len(user)+1:], password
	}
	// Variables are named with care: FOO_AUTH holds a credential unless it is a short word.
	if m.level == ifLikely && len(text) >= 11 && !has(name, lower) && v.syntax != code && hasAnySuffix(name, "auth", "cred", "creds", "credential", "credentials", "token", "key") && !isHost(text) {
		m.level = always
	}
	if v.labels {
		m.level = min(m.level, ifLikely)
	}
	if v.syntax == code && !inCode(name, m, text) {
		return
	}
	// PASSWORD_KEY = "db_password" gives a name, and no secret.
	if m.admits(text) && (len(text) > len(name) || !strings.Contains(fold(name), fold(text)) || !mentionsSecret(text) || text == "secret") {
		v.add(value.from, value.to, m.kind, rule)
	}
}

// assigned reads what follows "name =" or "name:".
func (v *view) assigned(n *site, i int, operator byte) int {
	t := v.text
	if operator == ':' && strings.HasPrefix(t[i:], "** ") {
		i += 2
	}
	start := skip(t, i, blank)
	spaced := start > i
	if operator == '=' && spaced && i == n.after+1 && v.syntax != config && quoteAt(t, start) == "" {
		return i // "PASSWORD= command"
	}
	if n.kind == kindCookie && operator == ':' && quoteAt(t, start) == "" {
		end := until(t, start, newline|quote)
		v.take(n, span{start, end}, n.level)
		return end
	}
	if end, ok := v.block(n, start, operator); ok {
		return end
	}
	if _, _, ok := literal(t, start); ok {
		return v.quotedValue(n, start, n.level)
	}
	if end := v.wrapped(n, start, operator); end > 0 {
		return end
	}
	return v.unquoted(n, start, operator, spaced)
}

var wrapperCalls = &list{words: "byte bytes string from secretstr secret some str encode getbytes new securestring crypt md sha password hash"}

// wrapped reads a string behind a type or a conversion: `key: &str = "…"`, `[]byte("…")`.
func (v *view) wrapped(n *site, i int, operator byte) int {
	rest := ahead(v.text, i, 48)
	q := until(rest, 0, quote|newline)
	if !is(at(rest, q), quote) {
		return 0
	}
	lead := strings.TrimRight(rest[:q], " b")
	typed := operator == ':' && strings.HasSuffix(lead, " =") && !strings.ContainsAny(lead, ",(;")
	if typed || strings.HasSuffix(lead, "(") && !has(lead, blank) && wrapperCalls.has(lastWord(lead)) || lead == "[" && n.level == always {
		return v.quotedValue(n, i+q, n.level)
	}
	return 0
}

// block reads a value on the lines below: a YAML block, or a string after a line break.
func (v *view) block(n *site, i int, operator byte) (end int, ok bool) {
	t := v.text
	end = i
	if c := at(t, i); operator == ':' && (c == '|' || c == '>') {
		end = skip(t, i+1, dash|plusSlash|digit)
	} else if c == '(' || c == '\\' {
		end++
	}
	if !is(at(t, end), newline) {
		return 0, false
	}
	first := skip(t, end, space)
	indent := len(lineBefore(t, n.from))
	if len(lineBefore(t, first)) <= skip(lineBefore(t, n.from), 0, blank) {
		return end, true
	}
	if end == i || at(t, i) == '(' || at(t, i) == '\\' {
		if inside, after, ok := literal(t, first); ok && at(t, after) != ':' {
			v.take(n, inside, n.level)
			return after, true
		}
		if last := until(t, first, space); v.syntax != code && is(at(t, last), newline) && at(t, last-1) != ':' && !expression(t[first:last]) {
			v.take(n, span{first, last}, min(n.level, ifLikely))
		}
		return end, true
	}
	for next := first; next < len(t) && len(lineBefore(t, next)) > indent; next = skip(t, end, space) {
		end = until(t, next, newline)
	}
	// Keys, manifests and scripts in a block are left to their own rules.
	if value := t[first:max(first, end)]; !strings.Contains(value, "-----") && !strings.Contains(value, ": ") {
		v.take(n, span{first, max(first, end)}, n.level)
	}
	return end, true
}

// unquoted reads a value without quotes, whose end depends on what surrounds it.
func (v *view) unquoted(n *site, from int, operator byte, spaced bool) int {
	t := v.text
	before := lineBefore(t, n.from)
	open := openQuote(before)
	leads := startsLine(before)
	l := n.level
	if v.syntax == code && open == 0 && !hasAnyPrefix(strings.TrimSpace(before), "#", "//", "* ", "--") {
		// Only markup, and the lines of a string that spans several, can hold a value.
		end := valueEnd(ahead(t, 0, from+maxBack), from, 0)
		alone := leads && is(at(t, end), newline) || at(t, end) == '<'
		if !alone || !glaring(t[from:end]) {
			return from
		}
	}
	start := from + schemeLength(ahead(t, from, 32))
	if first := t[start:until(ahead(t, 0, start+maxName), start, space)]; (launches(first) || destructiveVerbs.has(first)) && startsAction(t[start:v.lineEnd(start)], true) {
		return from
	}
	to := valueEnd(t, start, at(t, n.from-1))
	value := t[start:to]
	if line := v.lineEnd(to); leads && v.syntax == config && open == 0 {
		if root, _, dotted := strings.Cut(value, "."); dotted && roots.has(root) || operator == ':' && strings.IndexByte("&*![{", at(t, from)) >= 0 && !likely(value) {
			return to
		}
		if (!nextPair(t, to) || spaced && at(t, to) != ' ') && !strings.Contains(t[to:line], "&&") {
			to = line
		}
		v.take(n, span{from, to}, l)
		return to
	} else if end := strings.IndexByte(t[to:line], ';'); at(t, n.from-1) == ';' && end > 0 && !strings.ContainsAny(t[to:to+end], "=\"'") {
		to += end // connection strings allow spaces
	} else if operator == ':' && start == from && (!spaced || !leads && !n.quoted || line > to && is(t[to], blank)) {
		if l = min(l, ifLikely); !plainWord(value) && n.kind == kindPassword && n.level == always && (line == to || !spaced || t[to] == ',' || t[to] == '}') {
			l = always
		}
	}
	if expression(value) || strings.IndexByte(",);", at(t, to)) >= 0 && open == 0 && at(t, n.from-1) != ';' && v.syntax != word && v.syntax != config && (!nextPair(t, to) || at(t, to+1) == ' ') &&
		all(value, letter|underscore) && !random(value) {
		return to
	}
	if v.syntax == code && (spaced || operator == ':') {
		l = min(l, ifLikely)
	}
	v.take(n, span{from, to}, l)
	return to
}
