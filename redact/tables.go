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
