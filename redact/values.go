package redact

import "strings"

// admits reports whether value, found under a name with this meaning, is a secret.
func (m meaning) admits(value string) bool {
	switch {
	case m.level == never || placeholder(value):
		return false
	case m.level == ifRandom:
		return opaque(value)
	case m.level == ifLikely:
		return likely(value) || m.kind == kindPassword && len(value) >= 3 && len(value) <= 12 && all(value, digit)
	}
	// A short number under "token" or "key" is a count or a code point.
	return m.kind == kindPassword && len(value) > 2 || len(value) >= 6 || !all(value, digit|dot|dash)
}

var (
	nonValues = &list{words: `true false yes no on off null nil none undefined empty required optional string str text int
		integer number bool boolean bytes any object password passwd passphrase token redacted hidden masked omitted
		todo tbd fixme n/a changeme change_me change-me replaceme replace_me replace-me placeholder include omit
		same-origin inherit auto default prompt stdin ask enabled disabled bearer basic unset missing invalid read write files`}
	algorithms = &list{words: `sha1 sha256 sha384 sha512 sha-256 md5 base64 base32 utf8 utf-8 oauth2 oauth1 argon2 argon2id
		pbkdf2 hs256 rs256 es256 ed25519 x509 pkcs8 pkcs12 aes256 aes128 aes-256 scram-sha-256 auth0 sigv4 int32 int64 uint8 uint32 uint64`}
	proseWords = &list{words: `the a an your you is are was be been must should not to of for and or in with this that at
		please enter cannot can will has have if when from no invalid required missing password passwords token key secret`}
	extensions = &list{words: `txt json yaml yml toml ini conf cfg env pem key crt cer pub p12 pfx jks gpg asc enc age xml
		py js ts tsx jsx go rs rb java php sh md html css log csv sql db zip gz tgz tar 7z png jpg pdf bak lock keytab kdbx`}
	domains = &list{words: "com org net io dev app edu gov local internal example test invalid lan corp cloud co uk de"}
)

// placeholder reports whether value stands for a secret, or points to one, or is none.
func placeholder(value string) bool {
	value = strings.TrimSpace(value)
	return value == "" || len(value) < 3 && !all(value, alnum) || nonValues.has(value) || strings.Trim(value, "*xX.•…-_#? ") == "" ||
		isVersion(value) || isClaudeID(value) || reference(value) || isPath(value) || isURL(value) || template(value) || sentence(value)
}

// reference reports whether value names a variable or is a slot in a template.
func reference(v string) bool {
	if hasAnyPrefix(v, "${", "$(", "{{", "{%", "<%", "<?", "#{", "%(", "%{", "$env:", "!ref ", "!sub ", "!vault", "!secret ", "!env ",
		"env:", "file:", "fd:", "vault:", "arn:", "ref+", "enc[", "enc(", "os.environ/", "@/", "@./") {
		return true
	}
	last := v[len(v)-1]
	switch inner := v[1:max(1, len(v)-1)]; v[0] {
	case '$':
		return all(v[1:], nameChar) && (!has(v, lower) || !has(v, digit) && !random(v[1:]) || mentionsSecret(v))
	case '<', '[', '{':
		return last == v[0]+2 && !likely(inner) && !strings.HasPrefix(v, markerOpen) || v[0] == '{' && last == '}' && strings.ContainsAny(inner, ".[(") && !random(inner)
	case '%':
		return len(v) <= 3 || last == '%' && all(inner, identChar)
	case '@':
		return last == '@' && all(inner, nameChar) || isFileName(v[1:])
	case '_':
		return last == '_' && !has(v, lower)
	}
	return has(v, underscore) && all(v, upper|digit|underscore) && mentionsSecret(v)
}

func mentionsSecret(text string) bool {
	for _, word := range [...]string{"pass", "pwd", "secret", "token", "cred", "auth", "apikey"} {
		if containsFold(text, word) {
			return true
		}
	}
	last := lastWord(text)
	return strings.EqualFold(last, "key") || strings.EqualFold(last, "pw")
}

// template reports whether value asks to be replaced: "your-api-key", "sk-...".
func template(v string) bool {
	if len(v) > 80 {
		return false
	}
	if i := strings.Index(v, "${"); i >= 0 && i < 8 || hasAnySuffix(v, "...", "…", "****", "xxxx") && len(strings.TrimRight(v, ".…*xX")) <= 14 {
		return true
	}
	return !has(v, digit) && oddness(v) < 35 &&
		(containsFold(v, "your") || hasAnySuffix(v, "_here", "-here", " here") || hasAnyPrefix(v, "replace", "insert", "placeholder", "changeme", "change-me", "change_me"))
}

// sentence reports whether value is a label or message, unlike a passphrase of arbitrary words.
func sentence(v string) bool {
	if !has(v, blank) {
		return false
	}
	prose := 0
	if is(v[0], upper) || mentionsSecret(ahead(v, 0, maxBack)) {
		prose++
	}
	for word := range strings.FieldsSeq(ahead(v, 0, maxBack)) {
		word = strings.Trim(word, ".,:;!?()")
		if len(word) >= 8 && random(word) && !isPath(word) {
			return false
		}
		if proseWords.has(word) {
			prose++
		}
	}
	return prose > 1 || hasAnyPrefix(v, "files ", "compat ") // the latter are nsswitch.conf's
}

func isPath(v string) bool {
	if hasAnyPrefix(v, "./", "../", "~/", `.\`) || len(v) > 3 && is(v[0], letter) && v[1] == ':' && v[2] == '\\' {
		return true
	}
	if v == "" || !all(v, nameChar|plusSlash) || strings.Contains(v, "+") {
		return false
	}
	return v[0] == '/' && (len(v) < 20 || has(v, dot) || !random(v)) || isFileName(v) || strings.Count(v, "/") > 1 && oddness(v) < 30
}

func isFileName(v string) bool {
	i := strings.LastIndexByte(v, '.')
	return i >= 0 && extensions.has(v[i+1:]) && all(v, nameChar|plusSlash)
}

func isHost(v string) bool {
	i := strings.LastIndexByte(v, '.')
	return i > 0 && all(v, nameChar) && (domains.has(v[i+1:]) || strings.Count(v, ".") == 3 && all(v, digit|dot))
}

func isAddress(v string) bool {
	_, host, ok := strings.Cut(v, "@")
	return ok && isHost(host)
}

func isVersion(v string) bool {
	number, _, _ := strings.Cut(strings.TrimLeft(v, "^~>=<v"), "-")
	return len(number) < 12 && all(number, digit|dot) && strings.Count(number, ".") == 2
}

func isURL(v string) bool {
	i := skip(v, 0, alnum|plusSlash)
	return i > 0 && strings.HasPrefix(v[i:], "://")
}

func isUUID(v string) bool {
	return len(v) == 36 && v[8] == '-' && v[13] == '-' && v[18] == '-' && v[23] == '-' && all(v, hexDigit|dash)
}

// isClaudeID reports whether v is one of the ids of Claude's API.
func isClaudeID(v string) bool {
	prefix, id, _ := strings.Cut(v, "_")
	switch prefix {
	case "toolu", "srvtoolu", "mcptoolu", "msg", "req", "msgbatch":
		id = strings.TrimPrefix(strings.TrimPrefix(id, "vrtx_"), "bdrk_")
		return len(id) <= 28 && strings.HasPrefix(id, "01") && all(id, alnum)
	}
	return false
}

// likely reports whether v looks more like a password than like a word, name or number.
func likely(v string) bool {
	if len(v) < 6 || algorithms.has(v) || isHost(v) || isFileName(v) {
		return false
	}
	if has(v, space) {
		return len(v) <= 64 && random(v)
	}
	if isAddress(v) {
		return false
	}
	if has(v, letter|high) && has(v, digit) {
		return true
	}
	return has(v, letter) && strings.ContainsAny(strings.TrimRight(v, "!?"), "!@#$%^&*+") || len(v) >= 10 && oddness(v) >= 50 || len(v) >= 16 && random(v) && all(v, runChar)
}

// plainWord reports whether v could be a subcommand, a user or a word of a sentence.
func plainWord(v string) bool { return len(v) < 10 && all(v[min(1, len(v)):], lower) && has(v, letter) }

// opaque reports whether v is nothing but a long random string.
func opaque(v string) bool {
	v = strings.TrimPrefix(v, "base64:")
	if len(v) < 16 || has(v, space) || strings.ContainsAny(v, "([{") && len(v) < 40 {
		return false
	}
	// "deps-4f9a…" is a name with a hash in it.
	if i := skip(v, 0, letter); i >= 3 && i < len(v) && !is(v[i], base64Char) && oddness(v[:i]) < 34 && !has(v[1:i], upper) {
		return false
	}
	return random(v)
}

func random(v string) bool {
	return len(v) >= 8 && has(v, letter) && (oddness(v) >= 45 || len(v) >= 16 && caseFlips(v)*100 >= 30*min(len(v), maxBack))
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
	if !has(v, upper) || !has(v, lower) {
		return has(v, high) && has(v, digit) && !has(v, space) || len(v) >= 20 && all(v, alnum) && oddness(v) >= 55
	}
	return (oddness(v) >= 55 || len(v) >= 12 && random(v) && !has(v, dot|blank)) && !isClaudeID(v) && !idPrefixes.has(v[:skip(v, 0, alnum)])
}

// homemade reports whether v is a word with a number on the end, as people make passwords.
func homemade(v string) bool {
	word := strings.TrimRight(strings.TrimRight(v, "!?#*$@."), "0123456789")
	digits := skip(v, len(word), digit) - len(word)
	return len(word) >= 5 && digits >= 2 && digits <= 4 && all(word[1:], lower|digit) && is(word[0], letter) && !sampleWords.has(word) && !algorithms.has(v)
}

var sampleWords = &list{words: "test tests hello foo foobar abc sample example python ubuntu debian server worker float postgres mysql"}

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

var (
	// roots start an expression that fetches a value.
	roots = &list{words: "var local data module self this process os env config cfg conf settings opts options args req request ctx params props secrets vault user"}
	types = &list{words: "secretstr secretstring securestring varchar char option optional str string await new not lambda function func async yield typeof"}
)

// expression reports whether an unquoted value is code that yields the secret.
func expression(v string) bool {
	if strings.HasPrefix(v, markerOpen) {
		return false
	}
	v = strings.TrimLeft(v, "&*!@$:")
	end := skip(v, 0, identChar|dot)
	name := v[:end]
	if end == 0 || is(v[0], digit) {
		return v == "" || strings.IndexByte("([{", v[0]) >= 0 && !random(v) && !homemade(strings.Trim(v, "{}"))
	}
	root, _, dotted := strings.Cut(name, ".")
	if types.has(name) || dotted && roots.has(root) {
		return true
	}
	if rest := v[end:]; rest != "" {
		return hasAnyPrefix(rest, "(", "[", "<", "::", "->", "?.", "!(") && (!random(v) || oddness(name) < 35 && len(name) > 3)
	}
	return !has(name, digit) && oddness(name) < 45 && (dotted || has(name, underscore|upper) && mentionsSecret(name))
}
