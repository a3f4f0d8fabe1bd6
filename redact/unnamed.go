package redact

import (
	"slices"
	"strings"
)

// A secret that no name announces is told by its looks, and by how much its place allows for.

// candidate is a word that looks like a secret, without the account before it or the host after it.
type candidate struct {
	span
	owner  string // "ann" of ann:…
	strong bool   // nothing but a secret looks like it
}

// eachCandidate visits those in a part of t. In code they are strings.
func eachCandidate(t string, w span, s syntax, visit func(word span, c candidate)) {
	eachMixedWord(t[:w.to], w.from, s, func(from, to int) {
		if to-from < 7 || to-from > maxBack || !has(t[from:to], digit) && (to-from < 12 || oddness(behind(t, to, 12)) < 45) {
			return
		}
		c := candidate{span: span{from, to}}
		for range 6 {
			end := skip(t[:to], c.from, nameChar)
			name := t[c.from:end]
			if end == to || strings.IndexByte(":=/;%@", t[end]) < 0 || len(name) > 4 && random(name) && has(name, upper) && has(name, lower) || t[end] != ':' && t[end] != '=' && (!plainWord(name) || to-c.from == 44) ||
				t[end] == '@' && !strings.Contains(t[end:to], ":") || all(t[end+1:to], digit) && end > from+7 || t[end] == '=' && end+2 >= to {
				break
			}
			c.owner, c.from = name, end+1
		}
		text := strings.TrimRight(t[c.from:min(to, valueEnd(ahead(t, 0, to+16), c.from, 0))], ".;:@")
		if i := strings.LastIndexAny(text, ":@"); i > 0 && (text[i] == ':' && all(text[i+1:], digit) || isHost(text[i+1:skip(text, i+1, nameChar)])) {
			text = text[:i]
		}
		if len(text) < 7 || text[0] == '/' && len(text) != 44 || !has(text, digit) && oddness(text) < 45 || containsFold(text, "abcdefghijklm") {
			return
		}
		c.to = c.from + len(text)
		c.strong = typed(text) && !all(text, alnum) || len(text) >= 16 && len(text) <= 64 && all(text, alnum) && has(text, upper) && striking(text) && !technical(text)
		if c.strong || typed(text) || homemade(text) && len(text)-skipBack(text, len(text), digit) != 2 || all(text, hexDigit) && glaring(text) {
			visit(span{from, to}, c)
		}
	})
}

// eachMixedWord visits the words that are long or have a digit, or in code those after a quote. Most words are neither.
func eachMixedWord(t string, from int, s syntax, visit func(from, to int)) {
	const wordChar = nameChar | plusSlash | symbol
	if s == code {
		for i := until(t, from, quote); i < len(t); i = until(t, i+1, quote) {
			visit(i+1, skip(t, i+1, wordChar))
		}
		return
	}
	eachRun(t, from, wordChar, 12, visit)
	for i := until(t, from, digit); i < len(t); i = until(t, i, digit) {
		start := skipBack(t, i, wordChar)
		if i = skip(t, i, wordChar); i-start < 12 {
			visit(start, i)
		}
	}
}

var (
	accountWords        = &list{words: "user users username createuser login log sign account auth credentials key community u smtp"}
	usualAccounts       = &list{words: "admin administrator root sa"}
	chineseAccountWords = []string{"账号", "帐号", "帳號", "账户", "用户", "登录"}
	// userFields hold the account itself.
	userFields = &list{words: "user users username login account as u image tag"}
)

// unnamed takes the candidates among a call's arguments, in a file of settings, and beside an account.
func (v *view) unnamed(w span) {
	t := v.text
	if v.holds == publicFile || v.labels || v.target {
		return
	}
	eachCandidate(t, w, v.syntax, func(word span, c candidate) {
		if !v.spent(32) && v.allows(word, c) && !inAction(t, c.from, c.to, v.syntax) {
			v.add(c.from, c.to, kindSecret, ruleLooks)
		}
	})
}

// hints reports whether a word, in lower case, speaks of an account or a secret.
func hints(word string) bool {
	return accountWords.has(word) || usualAccounts.has(word) || hasAnySuffix(word, "auth", "login") || head(word, "").level >= ifLikely
}

// allows reports whether the place of a word makes its candidate a secret.
func (v *view) allows(word span, c candidate) bool {
	t := v.text
	before := lineBefore(t, c.from)
	lead := strings.TrimRight(before, " \t\"'`")
	previous := strings.TrimRight(lead, " \"'`:=,/>")
	previous = previous[skipBack(previous, len(previous), nameChar):]
	described := previous != "" && !v.isSetting(previous) && !hints(strings.ToLower(previous)) && !hasAnySuffix(lead, ",")
	if described || v.identifierAt(c.from) || c.owner == "h1" || algorithms.has(c.owner) {
		return false
	}
	hinted := speaksOf(before, hints) || has(before, high) && slices.ContainsFunc(chineseAccountWords, func(w string) bool { return strings.Contains(before, w) })
	// A member called "value" has its name a little above.
	if valueFields.has(previous) && speaksOf(t[:c.from], func(word string) bool { return head(word, "").level == always }) {
		return true
	}
	isUser := userFields.has(lastWord(previous))
	// The account, or a flag for its password, comes right before it.
	owned := plainWord(c.owner) && t[c.from-1] != '=' && t[c.from-1] != '/'
	paired := !isUser && (owned || hasAnySuffix(lead, ",", " /", " -p", ">", " and") || usualAccounts.has(previous) && !hasAnySuffix(lead, previous))
	quoted := is(at(t, word.from-1), quote) && is(at(t, word.to), quote)
	follows := plainWord(previous) && hasAnySuffix(before, " "+previous+" ") && !proseWords.has(previous) && !strings.ContainsAny(lead, "#=")
	switch v.syntax {
	case code:
		rest := ahead(t, word.to+1, maxName)
		rest = strings.TrimLeft(rest[:until(rest, 0, newline)], " ;,")
		remarked := hasAnyPrefix(rest, "#", "//") && (speaksOf(rest, namesSecret) || strings.Contains(rest, "密"))
		argument := hasAnySuffix(lead, ",", "(") && strings.Count(before, "(") > strings.Count(before, ")")
		if callee, first := strings.CutSuffix(lead, "("); first && !mentionsSecret(before) && speaksOf(callee[skipBack(callee, len(callee), identChar):], lookupVerbs.has) {
			return false // an id
		}
		placed := hasAnySuffix(lead, ",", "(", ":") && (paired || argument && mentionsSecret(before))
		afterName := argument && plainWord(previous) && hasAnySuffix(lead, `",`, "',") && (strings.Count(lead, ",") > 1 || c.to-c.from == 32)
		return quoted && (remarked || afterName || c.strong && (argument || hinted || c.owner != "") || hinted && placed || strings.HasPrefix(rest, ".toCharArray"))
	case config:
		return c.strong || (hinted || follows && len(strings.Fields(lead)) > 1 && !strings.Contains(lead, ": ")) && !isUser || paired && c.owner != "" && quoted || v.holds == envFile && c.to-c.from >= 32
	}
	last := is(at(t, word.to), newline) && follows && len(strings.Fields(lead)) < 5 && !isUser && !all(t[c.from:c.to], hexDigit)
	return hinted && (paired || last || c.strong && !isUser && !all(t[c.from:c.to], alnum)) || v.setting && c.strong
}
