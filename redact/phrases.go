package redact

import (
	"strings"
	"unicode/utf8"
)

// The ways of giving a name its value that are not assignments.

// fallbackInBraces reads ${NAME:-value}, and Spring's ${name:value}.
func (v *view) fallbackInBraces(n *site) int {
	rest := ahead(v.text, n.to, maxBack)
	value := strings.TrimPrefix(rest, ":")
	if hasAnyPrefix(value, "-", "=") {
		value = value[1:]
	}
	end := strings.IndexByte(value, '}')
	if len(value) == len(rest) || end < 0 || strings.ContainsAny(value[:end], "$`") || hasAnyPrefix(value, "?", "+", " ") || all(strings.ReplaceAll(value[:end], ":", ""), digit) {
		return n.to
	}
	from := n.to + len(rest) - len(value)
	if _, _, ok := literal(v.text, from); ok {
		return v.quotedValue(n, from, n.level)
	}
	v.take(n, span{from, from + end}, n.level)
	return from + end
}

// fallback reads the default in `env.PASSWORD || "…"` and `getenv("PASSWORD") or "…"`,
// and the text typed into a field that was found by its name.
func (v *view) fallback(n *site, i int) int {
	t := v.text
	if at(t, i) == ')' {
		i = skip(t, i+1, blank)
	}
	for _, operator := range [...]string{"||", "??", "?:", "or ", ".unwrap_or(", ".orelse(", ".fill(", ".type(", ".send_keys(", ".sendkeys(", ".equals(", "| default("} {
		if hasFold(t, i, operator) {
			return v.quotedValue(n, skip(t, i+len(operator), blank), n.level)
		}
	}
	return 0
}

// element reads <name>value</name>.
func (v *view) element(n *site) int {
	t := v.text
	open := strings.IndexByte(ahead(t, n.to, maxBack), '>')
	if open < 0 {
		return n.to
	}
	from, closing := skip(t, n.to+open+1, space), "</"
	if strings.HasPrefix(t[from:], "<![CDATA[") {
		from, closing = from+len("<![CDATA["), "]]>"
	}
	size := strings.Index(ahead(t, from, 4096), closing)
	if size <= 0 || at(t, from) == '<' || closing == "</" && !strings.Contains(ahead(t, from+size, 2*maxName), n.name) {
		return n.to
	}
	v.take(n, span{from, from + len(strings.TrimRight(t[from:from+size], " \t\r\n"))}, n.level)
	return from + size
}

var setterVerbs = &list{words: "set with"}

// setter reads setPassword("…") and builder.password("…").
func (v *view) setter(n *site, i int) int {
	method := n.name[strings.LastIndexByte(n.name, '.')+1:]
	l := min(n.level, ifRandom)
	if verb := method[:skip(method, 1, lower)]; setterVerbs.has(verb) || n.name == "PASSWORD" {
		l = n.level
	} else if n.level == always && !hasAnyPrefix(method, "get", "read", "fetch", "load", "find", "delete") {
		l = ifLikely
	}
	if inside, end, ok := literal(v.text, i); ok && at(v.text, end) != ',' {
		v.take(n, inside, l)
		return end
	}
	return i
}

// argument reports whether a quoted name and the string after it form a pair:
// define("NAME", "…"), or a flag in a list.
func (v *view) argument(n *site) bool {
	opened := strings.TrimRight(behind(v.text, n.from, 16), " \t\r\n\\\"'")
	if n.name[0] == '-' {
		next, _, ok := literal(v.text, skip(v.text, skip(v.text, n.after, blank)+1, space))
		return ok && at(v.text, next.from) != '-'
	}
	inside, end, ok := literal(v.text, skip(v.text, skip(v.text, n.after, blank)+1, space))
	value := v.text[inside.from:inside.to]
	return ok && hasAnySuffix(opened, "(", "#", "{") && (likely(value) || schemeLength(value) > 0 ||
		strings.HasSuffix(opened, "(") && at(v.text, end) == ')' && !mentionsSecret(value) && !has(value, blank) && (!plainWord(value) || !has(n.name, lower)))
}

var (
	nameFields  = &list{words: "name key id for parameterkey optionname variable header field element label selector placeholder setting property type"}
	valueFields = &list{words: "value text parametervalue default defaultvalue string val values"}
)

// paired reads a name that is itself a value, with the secret beside it:
// "name: PASSWORD" then "value: …", or key="Password" value="…".
func (v *view) paired(n *site) int {
	t := v.text
	lead := strings.TrimRight(behind(t, n.from, 32), " \\\"'")
	field := strings.TrimRight(lead, " \\\"':=>")
	field = field[skipBack(field, len(field), letter):]
	if field == "variable" && n.quoted {
		return v.variable(n)
	}
	if !hasAnySuffix(lead, ":", "=", ">") || !nameFields.has(field) {
		return 0
	}
	i := n.after
	if hasFold(t, i, "</") {
		i += 2 + len(field)
	}
	next := until(ahead(t, i, 80), 0, letter) + i
	end := skip(t, next, letter)
	if next == end && at(t, i) == '>' && n.quoted || at(t, i) == '>' && n.quoted && !strings.Contains(t[i:next], "<") {
		l := min(n.level, ifLikely)
		if strings.Contains(n.name, ".") { // a setting, and not a translation
			l = n.level
		}
		if size := strings.Index(ahead(t, i+1, maxBack), "</"); size > 0 && field != "for" && field != "id" {
			v.take(n, span{i + 1, i + 1 + size}, l)
		}
		return i
	}
	if !valueFields.has(t[next:end]) || strings.ContainsAny(t[i:next], "-}") {
		// The value may be the first member of a YAML item.
		above := skipBack(t, n.from-len(lineBefore(t, n.from)), newline)
		next = skip(t, above-len(lineBefore(t, above)), blank) + len("- ")
		if end = next + len("value"); !hasFold(t, next-len("- "), "- value:") || strings.Contains(lineBefore(t, n.from), "-") || next > n.from {
			return 0
		}
	}
	value := *n
	value.span, value.quoted = span{next, end}, true
	switch i = skip(t, end+len(quoteAt(t, end)), blank); at(t, i) {
	case ':', '=':
		return max(n.after, v.assigned(&value, i+1, t[i]))
	case '>':
		value.name = t[next:end]
		return v.element(&value)
	}
	return 0
}

// variable reads the default in Terraform's variable "name" { … }.
func (v *view) variable(n *site) int {
	body, _, _ := strings.Cut(ahead(v.text, n.after, maxBack), "}")
	i := strings.Index(body, " default ")
	if i < 0 {
		return 0
	}
	i = skip(v.text, n.after+i+len(" default "), blank)
	return v.quotedValue(n, skip(v.text, min(i+1, len(v.text)), blank), n.level)
}

var (
	directives = &list{words: "env arg set setx setenv define export"}
	linkWords  = &list{words: "is was to as be now reads"}
	// subjectWords may stand between a name and its link: "password for the staging db is …".
	subjectWords = &list{words: "for of on"}
	plainClaims  = &list{words: `incorrect incomplete encrypted compromised generated configured available necessary
		case-sensitive something different unchanged authenticate everything sufficient deprecated unavailable`}
)

// spaced reads "name value", as in flags, directives, SQL and sentences.
func (v *view) spaced(n *site, i int) int {
	t := v.text
	before := lineBefore(t, n.from)
	flag := n.name[0] == '-' && !is(at(t, n.from-1), alnum)
	if next := skip(t, i, space); flag && at(t, next) == '-' && at(t, next+1) == ' ' && strings.HasSuffix(strings.TrimRight(before, "\"'"), "- ") {
		i = next + 2 // the next item of a YAML list
	} else if hasFold(t, i, "for ") && strings.HasSuffix(strings.ToLower(before), "set ") {
		if eq := strings.IndexByte(ahead(t, i, 128), '='); eq > 0 {
			return v.quotedValue(n, skip(t, i+eq+1, blank), n.level)
		}
	} else if at(t, i) == '|' && strings.HasSuffix(before, "| ") {
		i = skip(t, i+1, blank) // a table row
	}
	if is(at(t, i), newline) || n.quoted && !flag && v.syntax == code {
		return i
	}
	previous := strings.TrimRight(before, " \t")
	previous = previous[skipBack(previous, len(previous), letter):]
	l := min(n.level, ifLikely)
	word := t[i:skip(t, i, letter)]
	if flag || directives.has(previous) && !has(n.name, lower) {
		l = n.level
	}
	if inside, end, ok := literal(t, i); ok {
		if n.kind == kindPassword && (t[i] != '`' && (!has(n.name, lower) || !plainWord(t[inside.from:inside.to])) || v.syntax == config) || n.name == "SECRET" {
			l = n.level
		}
		if inside.to < end {
			return v.quotedValue(n, i, l)
		}
		return i
	}
	if word == "As" { // Dim password As String = "…"
		i = skip(t, i+len(word), blank)
		word = t[i:skip(t, i, letter)]
	}
	if eq := skip(t, i+len(word), blank); at(t, eq) == '=' && types.has(word) {
		return v.quotedValue(n, skip(t, eq+1, blank), n.level) // var password string = "…"
	}
	if !flag && is(at(t, i+len(word)), blank) && (linkWords.has(word) || subjectWords.has(word)) {
		if v.syntax == code && word == "as" {
			return i
		}
		return v.claim(n, i)
	}
	if n.level == always && len(word) == 0 && is(at(t, i), digit) && at(t, i+1) == ' ' {
		i += 2 // routers write "password 7 …"
	}
	to := valueEnd(t, i, 0)
	value := t[i:to]
	if strings.HasSuffix(value, "**:") || strings.HasSuffix(value, "**") && strings.Contains(before, "**") {
		return to // bold text
	}
	last := v.lineEnd(to) == to || at(t, to) == ';'
	switch {
	case value == "" || value[0] == '-' || expression(value) || v.syntax == code && !flag && openQuote(before) == 0 && (!opaque(value) || !glaring(value) || !all(value, base64Char)):
		return to
	case flag:
		if plainWord(value) && (!last || v.syntax == code) && at(t, skip(t, to, blank)) != '-' {
			return to
		}
	case n.kind == kindPassword && (strings.Contains(before, "login ") && strings.Contains(before, "machine ") || v.syntax == config && last && !strings.Contains(before, "#") && (startsLine(before) || !plainWord(value))):
		l = n.level
	case n.kind == kindPassword && last && startsLine(before) && !plainWord(value):
		l = n.level
	case n.kind == kindPassword && last && hasAnySuffix(before, "password ", "password_again "): // debconf
		l = n.level
	case l < always && !strings.Contains(value, ":") && n.kind != kindPassword && (!last || !startsLine(before)):
		l = ifRandom
	}
	if l == ifRandom && v.syntax == config && last && n.level == always && glaring(value) {
		l = always
	}
	if !flag && l < always {
		to = i + len(strings.TrimRight(value, ".,:"))
	}
	v.take(n, span{i, to}, l)
	return to
}

// claim reads a sentence: "the password (for the staging db) is …".
func (v *view) claim(n *site, i int) int {
	t := v.text
	linked := false
	for range 8 {
		to := until(ahead(t, i, maxBack), 0, space) + i
		word := t[i:to]
		if link := linkWords.has(strings.TrimSuffix(word, ":")); link || !linked || word == "set" || word == "still" {
			if linked = linked || link || strings.HasSuffix(word, ":"); word == "" || strings.HasSuffix(word, ".") {
				break
			}
			i = skip(t, to, blank)
			continue
		}
		value, l := span{i, i + len(strings.TrimRight(t[i:valueEnd(t, i, 0)], ".,:"))}, min(n.level, ifLikely)
		inside, _, quoted := literal(t, i)
		if quoted {
			value = inside
		}
		text := t[value.from:value.to]
		if n.kind == kindPassword && n.level == always && (quoted && t[i] != '`' || v.syntax != code && !plainWord(text) && !plainClaims.has(text) &&
			!hasAnySuffix(text, "ed", "ing", "ly", "able", "tion", "-") && n.name != "pass" && v.lineEnd(to) == to) {
			l = always
		}
		if !expression(text) {
			v.member(n.name, meaning{l, n.kind}, value, ruleProse)
		}
		return value.to
	}
	return n.to
}

// nearby takes what looks like a secret by itself, later on the line of a name
// or alone on the next, whatever the syntax between them.
func (v *view) nearby(n *site) {
	t := v.text
	if n.level < ifLikely && n.kind != kindKey || at(t, n.from-1) == '/' || at(t, n.to) == '/' || v.labels || v.spent(96) {
		return
	}
	end := n.after + until(ahead(t, n.after, 96), 0, newline)
	if next := skip(t, end, space|quote); at(t, end-1) == ':' && v.syntax != code && n.level >= ifLikely {
		if last := next + until(ahead(t, next, maxBack), 0, space); is(at(t, last), newline) && glaring(t[next:last]) {
			v.add(next, last, n.kind, ruleNearby)
		}
	}
	open := openQuote(lineBefore(t, n.after))
	for i := n.after; i < end; i++ {
		value, after, quoted := literal(t, i)
		if quoted = quoted && t[i] != open && after-i < maxBack; !quoted {
			if !is(t[i], alnum|high) || !utf8.RuneStart(t[i]) {
				continue
			}
			after = valueEnd(ahead(t, 0, i+maxBack), i, 0)
			if value = (span{i, after}); strings.ContainsAny(strings.TrimRight(t[i:after], "="), "(=") || v.syntax == code && open == 0 {
				i = skip(t, i+1, nameChar|high) - 1
				continue
			}
		}
		if user, _, ok := strings.Cut(t[value.from:value.to], ":"); ok && all(user, nameChar) && n.kind != kindKey {
			value.from += len(user) + 1
		}
		text := t[value.from:value.to]
		given := quoted && hasAnySuffix(t[:i], "default=", "default = ", "default: ", "} = ", ", <<", "password from ", "' to ")
		if (striking(text) && (n.kind != kindKey || len(text) >= 24 && n.level > ifRandom) || given && n.level == always && password.admits(text) ||
			(n.kind == kindPassword || n.level == always && (quoted || v.syntax == config)) && glaring(text) && (quoted || after >= end-1)) && (v.syntax != code || !technical(text)) && !v.identifierAt(i) && (quoted || !expression(text)) {
			v.add(value.from, value.to, n.kind, ruleNearby)
		}
		i = max(i, after-1)
	}
}

// identified reads SQL's IDENTIFIED [WITH plugin] BY '…'.
func (v *view) identified(i int) int {
	t := v.text
	for range 5 {
		i = skip(t, i, space)
		end := skip(t, i, identChar)
		word := t[i:end]
		if i = end; !strings.EqualFold(word, "by") && !strings.EqualFold(word, "as") {
			continue
		}
		i = skip(t, i, space)
		value, end, quoted := literal(t, i)
		if !quoted {
			end = valueEnd(t, i, 0)
			value = span{i, end}
		}
		text := t[value.from:value.to]
		statement := behind(t, i, maxBack)
		if password.admits(text) && (containsFold(statement, "user ") || containsFold(statement, "grant ") || containsFold(statement, "role ") || word == "BY") &&
			(quoted || word == "BY" && text != "RANDOM" || likely(text)) {
			v.add(value.from, value.to, kindPassword, ruleSQL)
		}
		if next := skip(t, end, space); hasFold(t, next, "replace ") {
			if old, _, ok := literal(t, next+len("replace ")); ok {
				v.add(old.from, old.to, kindPassword, ruleSQL)
			}
		}
		return end
	}
	return i
}
