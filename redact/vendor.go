package redact

import "strings"

var (
	// keyPrefixes say that what follows is a credential, idPrefixes that it is not.
	keyPrefixes = &list{words: "sk rk ak key api apikey pat token tok tk secret sec live auth access private sa pwd pass sdk"}
	idPrefixes  = &list{words: `sha sha1 sha224 sha256 sha384 sha512 md5 h1 blake3 hash commit rev digest etag nonce id uuid toolu srvtoolu
		mcptoolu msg req request resp call chatcmpl cmpl run step thread asst file batch agent session sess trace span job task build cache
		deps tmp temp user usr org team proj prj project acct account cus ch pi pm sub in evt price plan prod txn seti cs re po tr order
		dpl ins pub public doc page item node chunk main index vendor app bundle image img snapshot snap backup test wf rs git ref tag
		pod vol pvc veth br dev web db log out run ci lock blob obj tree layer inv ord cart event`}
)

// gluedPrefixes start keys that the general shape and the imported rules miss,
// with the least that must follow.
var gluedPrefixes = [...]struct {
	prefix string
	tail   int
}{
	{"1//0", 40}, {"EAA", 80}, {"ATBB", 28}, {"ATCTT", 60}, {"AKCp", 60}, {"oy2", 43}, {"SK", 32}, {"AIza", 35}, {"LTAI", 16},
	{"AKID", 32}, {"AKLT", 20}, {"SEC", 64}, {"SCT", 28}, {"GOOG1", 50}, {"AQVN", 35}, {"dapi", 32}, {"cio", 32}, {"KEY0", 50}, {"npg_", 12}, {"waka_", 36}, {"AAAAAAAAAAAAAAAAAAAAA", 60},
}

// vendorKey looks for the shape most vendors give their keys: a short prefix and a long random tail.
func (v *view) vendorKey(from, to int) {
	t := v.text
	if at(t, from-1) == '\\' {
		from++
	}
	if v.oddKey(from, to) {
		return
	}
	if before := lineBefore(t, from); v.syntax == code && all(t[from:to], identChar) && openQuote(before) == 0 && !hasAnySuffix(before, "=", ": ") && !hasAnyPrefix(strings.TrimSpace(before), "#", "//", "* ") {
		return // an identifier
	}
	for range 3 { // "dp.st.prd.…"
		word := skipBack(t, max(0, from-1), alnum)
		if at(t, from-1) != '.' || from-word < 3 || from-word > 8 || is(at(t, word-1), underscore|dash|plusSlash) {
			break
		}
		from = word
	}
	tail, keyed := prefixOf(t[:to], from)
	end := skip(t, tail, tokenChar)
	body, first := t[tail:end], t[from:skip(t, from, alnum)]
	if tail == from || len(body) < 16 || !random(body) || first == "pk" {
		return
	}
	// Objects' ids have this shape too, with tails that are shorter or are hashes.
	long := len(body) >= 32 && has(body, upper) && !hasAnyPrefix(first, "sha", "md5", "h1", "blake", "nonce")
	if !keyed && (idPrefixes.has(first) && !long || v.identifierAt(from)) || keyed && isUUID(body) && v.identifierAt(from) {
		return
	}
	if at(t, end) == '/' && !keyed && !has(body, upper) || at(t, end) == '.' && extensions.has(t[end+1:skip(t, end+1, alnum)]) {
		return
	}
	shouted := !has(first, lower) && len(first) <= 6 && tail == from+len(first)+1
	var isKey bool
	switch {
	case t[tail-1] == '.' && len(body) < 28:
	case has(body, upper) && has(body, lower):
		isKey = oddness(body) >= 55 && (keyed || len(body) >= 24 || shouted && len(body) > 18) || oddness(body) >= 50 && len(body) >= 32
		end = max(end, to)
	case isUUID(body):
		isKey = keyed
	default:
		// A hash behind a word is usually a name; behind an abbreviation, a key.
		isKey = keyed && len(body) >= 24 || shouted && len(body) >= 27 && all(body, alnum) ||
			len(body) >= 32 && all(body, alnum) && (t[tail-1] == '_' && len(first) <= 6 || len(first) <= 4 && oddness(first) >= 50 || !all(body, hexDigit))
	}
	if isKey {
		v.add(from, end, kindToken, ruleShape)
	}
}

// prefixOf skips up to four short words, and says whether one of them marks a credential.
func prefixOf(t string, from int) (tail int, keyed bool) {
	tail = from
	for n := range 4 {
		end := skip(t, tail, alnum)
		word := t[tail:end]
		if !is(at(t, end), underscore|dash|dot) || word == "" || len(word) > 12 || (n > 0 || has(word[1:], upper)) && has(word, upper) && has(word, lower) ||
			n == 0 && (len(word) < 2 || !is(word[0], letter)) || len(word) > 6 && has(word, digit) {
			break
		}
		keyed = keyed || keyPrefixes.has(word) || n > 0 && (word == "test" || word == "prod")
		tail = end + 1
	}
	return tail, keyed
}

// oddKey knows the keys that have no such prefix.
func (v *view) oddKey(from, to int) bool {
	t := v.text
	run := t[from:to]
	for _, g := range gluedPrefixes {
		if len(run) >= len(g.prefix)+g.tail && len(run) < 512 && strings.HasPrefix(run, g.prefix) && random(run[len(g.prefix):]) &&
			(len(g.prefix) > 3 || g.tail > 40 || g.prefix == "SCT" && is(run[3], digit) || len(run) == len(g.prefix)+g.tail) && !v.identifierAt(from) {
			v.add(from, to, kindToken, ruleShape)
			return true
		}
	}
	if len(run) > 35 && len(run) < 38 && all(run[:32], hexDigit) && run[32:35] == "-us" { // Mailchimp
		v.add(from, to, kindToken, ruleShape)
		return true
	}
	if second := ahead(t, to+1, 64); len(run) == 17 && strings.HasPrefix(run, "pat") && at(t, to) == '.' && len(second) == 64 && all(second, hexDigit) { // Airtable
		v.add(from, to+65, kindToken, ruleShape)
		return true
	}
	if len(run) < 24 || !has(run, upper) || !has(run, lower) || !random(run) {
		return false
	}
	// Bots' tokens are a number, a colon and the random part, or three random parts with dots between.
	if id := skipBack(t, max(0, from-1), digit); at(t, from-1) == ':' && from-id > 8 && from-id < 13 && len(run) >= 30 {
		v.add(id, skip(t, from, tokenChar), kindToken, ruleShape)
		return true
	}
	if second := skip(t, min(to+1, len(t)), tokenChar); at(t, to) == '.' && at(t, second) == '.' && second > to+6 && all(run, tokenChar) {
		if end := skip(t, second+1, tokenChar); end-second > 24 && random(t[second+1:end]) {
			v.add(from, end, kindToken, ruleShape)
			return true
		}
	}
	// "rotate the API key to …", "wg set private-key <(echo …)"
	before := behind(lineBefore(t, from), len(lineBefore(t, from)), 40)
	if len(run) >= 32 && len(run) < 200 && is(at(t, from-1), blank|quote) && oddness(run) >= 55 && !strings.HasPrefix(run, "AAAA") && !strings.Contains(before, "ub") &&
		(containsFold(before, "secret ") || containsFold(before, "token ") || containsFold(before, "key ")) && !v.identifierAt(from) {
		v.add(from, to+strings.Count(ahead(t, to, 2), "="), kindToken, ruleShape)
		return true
	}
	return false
}
