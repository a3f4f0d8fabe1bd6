package redact

import "strings"

// column reads the values under a name in the header of a CSV file or an INSERT.
func (v *view) column(n *site, i int) int {
	t := v.text
	if c := at(t, i); n.level < always || c != ',' && c != ')' && (!is(c, newline) || !strings.HasSuffix(strings.TrimRight(t[:n.from], `"`), ",")) {
		return 0
	}
	before, after := lineBefore(t, n.from), ahead(t, i, maxBack)
	if open := strings.LastIndexByte(before, '('); open >= 0 && containsFold(before[:open], "insert into") {
		closing := strings.IndexByte(after, ')')
		values := skip(t, i+closing+1, space)
		if closing < 0 || !hasFold(t, values, "values") {
			return 0
		}
		for i = skip(t, values+len("values"), space); at(t, i) == '('; {
			i = v.row(n, i+1, strings.Count(before[open:], ","), ')')
			i = skip(t, min(i+1, len(t)), space)
			if at(t, i) == ',' {
				i = skip(t, i+1, space)
			}
		}
		return i
	}
	after = after[:until(after, 0, newline)]
	if v.syntax == code || len(before) < n.from && at(t, n.from-len(before)-2) != '\n' || strings.Trim(strings.Map(headerRune, before+after), ",") != "" {
		return 0
	}
	commas := strings.Count(before+after, ",")
	for i = skip(t, i+len(after), newline); i < len(t); i = skip(t, i, newline) {
		if strings.Count(t[i:until(t, i, newline)], ",") < commas {
			break
		}
		i = v.row(n, i, strings.Count(before, ","), '\n')
	}
	return i
}

// headerRune drops what a column's name is made of.
func headerRune(c rune) rune {
	if c < 128 && is(byte(c), tokenChar) || c == '"' || c == '\ufeff' {
		return -1
	}
	return c
}

// row takes one field of a list that ends at closing, and returns where that is.
func (v *view) row(n *site, i, wanted int, closing byte) int {
	t := v.text
	for field, depth := 0, 0; i < len(t) && (t[i] != closing || depth > 0) && (closing == ')' || t[i] != '\r'); {
		inside, end, quoted := literal(t, i)
		switch {
		case quoted && (closing == ')' || t[i] == '"'):
		case closing == ')' || t[i] == ',':
			if t[i] == ',' && depth == 0 {
				field++
			}
			depth += strings.Count(t[i:i+1], "(") - strings.Count(t[i:i+1], ")")
			i++
			continue
		default:
			for end = i; end < len(t) && t[end] != ',' && !is(t[end], newline); {
				end++
			}
			inside = span{i, end}
		}
		if i = end; field == wanted && depth <= 1 && end-inside.from > 3 {
			v.take(n, inside, n.level)
		}
	}
	return i
}

// answer reads what a script sends when a password is asked for, and cloud-init's list of them.
func (v *view) answer(from, to int) int {
	t := v.text
	rest := ahead(t, to, 64)
	if t[to-1] == ':' {
		i := strings.Index(rest, "list: |")
		if i < 0 {
			return to
		}
		for i = skip(t, to+i+len("list: |"), space); ; i = skip(t, to, space) {
			colon := skip(t, i, nameChar)
			if to = until(t, colon, newline); at(t, colon) != ':' || is(at(t, colon+1), space) {
				return colon
			}
			if value := t[colon+1 : to]; value != "RANDOM" && password.admits(value) {
				v.add(colon+1, to, kindPassword, ruleFile)
			}
		}
	}
	i := strings.Index(rest, "send")
	if i < 0 || !containsFold(behind(t, from, 48), "expect") {
		return to
	}
	i += to
	inside, end, ok := literal(t, i+len(t[i:])-len(strings.TrimLeft(t[skip(t, i, letter):], " -(")))
	value := strings.TrimSuffix(strings.TrimSuffix(t[inside.from:inside.to], `\n`), `\r`)
	if ok && password.admits(value) {
		v.add(inside.from, inside.from+len(value), kindPassword, ruleStdin)
	}
	return end
}

// nested takes the values in the block, list or map that a name opens.
func (v *view) nested(n *site) {
	t := v.text
	plural := hasAnySuffix(n.name, "keys", "tokens")
	i := skip(t, n.after, blank)
	open := len(t) - len(strings.TrimLeft(t[i:], ":=> "))
	section := at(t, n.from-1) == '[' && at(t, n.to) == ']' && is(at(t, n.to+1), newline)
	if n.level < ifLikely && !plural || open == i && !section || v.labels || hasAnySuffix(n.name, "auth", "authorization") && v.syntax == code {
		return
	}
	body := ahead(t, open, 4*maxBack)
	switch c := at(t, open); {
	case section:
		body, _, _ = strings.Cut(body, "\n[")
	case c == '[' || c == '{':
		body, _, _ = strings.Cut(body, string(c+2))
	case is(c, newline) && t[i] == ':' && v.syntax != code:
		indent := skip(lineBefore(t, n.from), 0, blank)
		for end := 0; end < len(body); end = until(body, end, newline) {
			end = skip(body, end, space)
			if depth := len(lineBefore(body, end)); depth < indent || depth == indent && at(body, end) != '-' {
				body = body[:end]
			}
		}
	default:
		return
	}
	if v.spent(len(body)) {
		return
	}
	for i := open + 1; i < open+len(body); i++ {
		value, end, quoted := literal(t, i)
		if !quoted {
			if v.syntax == code || is(t[i], space) || !hasAnySuffix(t[:i], ": ", "- ", "= ") && t[i-1] != '=' {
				continue
			}
			end = i + until(ahead(t, i, maxBack), 0, space)
			value = span{i, end}
		}
		text, name := t[value.from:value.to], holderOf(t, i)
		if (glaring(text) || opaque(text) && !plural) && at(t, end) != ':' && (name == "" || v.isSetting(name) && !settingNames.has(name)) && !placeholder(text) && (quoted || !expression(text)) {
			v.add(value.from, value.to, n.kind, ruleName)
		}
		i = max(i, end-1)
	}
}

// tableColumn takes the column of a Markdown or console table that is headed by the name at i.
func (v *view) tableColumn(i int, m meaning) (end int) {
	t := v.text
	column := strings.Count(lineBefore(t, i), "|")
	if column == 0 || m.level < ifLikely {
		return 0
	}
	end = i + until(ahead(t, i, maxBack), 0, newline)
	if rule := ahead(t, skip(t, end, space), 8); !strings.Contains(rule, "--") || !hasAnyPrefix(rule, "|", "+", "--") {
		return 0
	}
	for start := skip(t, end, space); start < len(t); start = skip(t, end, space) {
		row := t[start:until(t, start, newline)]
		cells := strings.SplitAfterN(row, "|", column+2)
		if end = start + len(row); v.spent(len(row)) || len(cells) <= column && !strings.Contains(row, "--") {
			break
		}
		if len(cells) > column {
			from := start + len(strings.Join(cells[:column], ""))
			from = skip(t, from, blank|quote)
			text := strings.Trim(cells[column], " |`")
			if !has(text, blank|high) && (meaning{ifLikely, m.kind}).admits(text) && !technical(text) && strings.HasPrefix(t[from:], text) {
				v.add(from, from+len(text), m.kind, ruleName)
			}
		}
	}
	return end
}
