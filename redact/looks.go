package redact

import "strings"

// How much a value looks like a secret, whatever its name.

// likely reports whether v looks more like a password than like a word, name or number.
func likely(v string) bool {
	if len(v) < 6 || strings.Contains(v, "://") || algorithms.has(v) || isHost(v) || isFileName(v) {
		return false
	}
	if has(v, space) {
		return len(v) <= 64 && random(v)
	}
	if isAddress(v) {
		return false
	}
	if first := until(v, 0, digit); has(v, letter|high) && first < len(v) {
		// "billing_db2" is a name.
		return !all(v, lower|digit|dash|underscore) || !has(v, dash|underscore) || has(v[first+1:], digit) || oddness(v) >= 40 || is(at(v, first+1), letter)
	}
	return has(v, letter) && strings.ContainsAny(strings.TrimRight(v, "!?"), "!@#$%^&*+") || len(v) >= 10 && oddness(v) >= 50 || len(v) >= 16 && random(v) && all(v, runChar)
}

// plainWord reports whether v could be a subcommand, a user or a word of a sentence.
func plainWord(v string) bool { return len(v) < 10 && all(v[min(1, len(v)):], lower) && has(v, letter) }

// opaque reports whether v is nothing but a long random string.
func opaque(v string) bool {
	v = strings.TrimPrefix(v, "base64:")
	if len(v) < 16 || has(v, space) || strings.Contains(v, "://") || strings.ContainsAny(v, "([{") && len(v) < 40 {
		return false
	}
	// "deps-4f9a…" is a name with a hash in it.
	if i := skip(v, 0, letter); i >= 3 && i < len(v) && !is(v[i], base64Char) && oddness(v[:i]) < 34 && !has(v[1:i], upper) {
		return false
	}
	return random(v)
}

func random(v string) bool {
	return len(v) >= 8 && has(v, letter) && (oddness(v) >= 45 || len(v) >= 32 && all(v, hexDigit) && oddness(v) >= 35 || len(v) >= 16 && caseFlips(v)*100 >= 30*min(len(v), maxBack))
}

// caseFlips counts where case changes in a way that camelCase does not explain.
func caseFlips(v string) (n int) {
	for i := 1; i < min(len(v), maxBack); i++ {
		if is(v[i-1], lower) && is(v[i], upper) || is(v[i-1], upper) && is(v[i], lower) && (!is(at(v, i+1), lower) || is(at(v, i-2), upper)) {
			n++
		}
	}
	return n
}

// striking reports whether v looks like a secret by itself, so that a hint nearby is enough.
func striking(v string) bool {
	if len(v) < 8 || len(v) > 200 || !likely(v) || placeholder(v) || all(v, hexDigit|dash) || strings.ContainsAny(strings.TrimRight(v, "="), `=\[]{},:`) {
		return false
	}
	if strings.Contains(v, "/") && len(v) < 24 {
		return false
	}
	if !has(v, upper) || !has(v, lower) {
		return has(v, high) && has(v, digit) && !has(v, space) || len(v) >= 20 && all(v, alnum) && oddness(v) >= 55
	}
	return (oddness(v) >= 55 || len(v) >= 12 && random(v) && !has(v, dot|blank)) && !isClaudeID(v) && !idPrefixes.has(v[:skip(v, 0, alnum)])
}

// homemade reports whether v is a word with a number on the end, as people make passwords.
func homemade(v string) bool {
	word := strings.TrimRight(strings.TrimRight(v, "!?#*$@."), "0123456789")
	number := v[len(word):skip(v, len(word), digit)]
	if stem := strings.TrimRight(word, "!#*$@"); len(stem) == len(word)-1 && len(number) >= 3 {
		word = stem
	} else if sizes.has(number) || sampleWords.has(word) {
		return false
	}
	return len(word) >= 4 && len(number) >= 2 && len(number) <= 6 && all(word[1:], lower|digit) && is(word[0], letter) && !algorithms.has(v)
}

// typed reports whether v has the mix of cases, digits and symbols that only a password is made to have.
func typed(v string) bool {
	if len(v) < 8 || len(v) > 64 || !has(v, upper) || !has(v, lower) || has(v, space|quote) || strings.ContainsAny(v, `\[]{}()<>,:`) {
		return false
	}
	if len(v) == 44 && v[43] == '=' {
		return random(v) && all(v[:43], base64Char) && !placeholder(v) // 32 random bytes
	}
	return !strings.ContainsAny(v, "/=") && (homemade(v) && (!all(v, alnum) || skipBack(v, len(v), digit) == len(v)-4) && !placeholder(v) || strings.ContainsAny(v[1:], "!@#$%^&*") && striking(v))
}

// technical reports whether v is made of words and of the numbers in names such as urllib2, base32 and PKCS12_key_gen_utf8.
func technical(v string) bool {
	if !all(v, nameChar|plusSlash) || len(v) > 64 {
		return false
	}
	numbers := 0
	for i := until(v, 0, digit); i < len(v); i = until(v, i, digit) {
		end := skip(v, i, digit)
		if numbers++; end-i > 1 && !sizes.has(v[i:end]) {
			return false
		}
		i = end
	}
	letters := strings.Map(func(c rune) rune {
		if is(byte(c), digit) {
			return '_'
		}
		return c
	}, v)
	return numbers <= 1+len(v)/12 && (oddness(letters) < 45 || len(v) < 12)
}

var sizes = &list{words: "10 11 12 16 32 64 86 128 192 224 256 384 386 509 512 768 1024 2048 4096 8859 1305 19937 25519"}

var sampleWords = &list{words: "test tests testing salt hello foo foobar abc sample example python ubuntu debian server worker float postgres mysql release node user host port uint arch armv"}

// commonPairs lists, for each letter, those that often follow it in English and in code.
var commonPairs = func() (t [26]uint32) {
	for i, next := range [26]string{
		"bcdgiklmnprstuvwxy", "aeilorsuy", "acehiklortu", "adeioprsu", "abcdefglmnpqrstvwxy", "aefilortu", "aeghilnoru",
		"aeiotu", "abcdefglmnoprstvxz", "aeosu", "eis", "adeilostuy", "abeimopu", "acdefgiknostuvy", "abcdfgiklmnoprstuvw",
		"aehiloprstu", "lu", "acdegikmnorstuvy", "acehiklopstuwy", "acehiloprstuy", "abceilmnprst", "aeio", "aehinos", "ept", "eops", "e",
	} {
		for _, c := range next {
			t[i] |= 1 << (c - 'a')
		}
	}
	return t
}()

// oddness is the percentage of neighbouring letters and digits that are rare
// in words: under 30 for identifiers, and over 60 for most random strings.
func oddness(v string) int {
	v = ahead(v, 0, maxBack)
	pairs, odd := 0, 0
	for i := 1; i < len(v); i++ {
		a, b := classes[v[i-1]], classes[v[i]]
		if a&alnum == 0 || b&alnum == 0 {
			continue
		}
		pairs += 2
		switch {
		case a&b&digit != 0:
			odd++
		case (a|b)&digit != 0, a&lower != 0 && b&upper != 0, commonPairs[v[i-1]|0x20-'a']>>(v[i]|0x20-'a')&1 == 0:
			odd += 2
		}
	}
	return 100 * odd / max(pairs, 1)
}

// inCode reports whether a string in source code can be a secret. There, the names
// that say secret mostly hold the names of fields, headers, algorithms and a lexer's tokens.
func inCode(name string, m meaning, text string) bool {
	switch {
	case len(text) < 3, len(text) < 5 && m.kind != kindPassword, algorithms.has(text), sampleWords.has(text), isNumber(text), is(text[0], blank) || is(text[len(text)-1], blank),
		containsFold(text, "abcdefghijklm"), hasAnyPrefix(text, "urn:", `\x`, `\u`, "1*", "rfc"), text[0] == '*' && text[len(text)-1] == '*', isFileName(text[:skip(text, 0, nameChar)]),
		all(text, upper|digit|underscore) && strings.Count(text, "_") > 1:
		return false
	case glaring(text):
		return true
	case m.level < always:
		return !technical(text) && (opaque(text) || !has(text, blank) && !strings.ContainsAny(text, ":=<[({") && has(text, digit))
	case has(text, digit) && !technical(strings.ReplaceAll(text, " ", "_")):
		return true
	case mentionsSecret(text), hasAnySuffix(text, "publickey", "privatekey"):
		return hasAnyPrefix(text, "my", "super", "very", "top", "dev", "test") && !strings.Contains(fold(name), fold(text)) || m.kind == kindPassword && has(text, digit) && !has(text, underscore|dash)
	case m.kind == kindToken:
		return !technical(text) && all(text, runChar) || keyQualifiers.has(lastWord(name[:max(0, len(name)-len("token"))])) && len(text) >= 8
	}
	return !strings.Contains(fold(name), fold(text)) || !has(text, letter) && has(text, high)
}

func isNumber(v string) bool {
	hex, ok := strings.CutPrefix(strings.TrimPrefix(v, "-"), "0x")
	return ok && len(hex) <= 16 && all(hex, hexDigit) || at(v, skip(v, 0, digit)) == '.' && skip(v, 0, digit|dot) >= min(len(v), 8)
}

// glaring reports whether v looks like a secret so much that any hint is enough.
func glaring(v string) bool {
	if i := strings.LastIndexByte(v, '_'); i > 0 && len(v)-i <= 4 && all(v[i+1:], alnum) && typed(v[:i]) { // Tulip2020_xa
		return true
	}
	return striking(v) && !has(v, space) || typed(v) || homemade(v) || len(v) >= 32 && len(v) != 40 && len(v) < 200 && all(v, hexDigit) && random(v)
}
