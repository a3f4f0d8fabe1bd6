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
		same-origin inherit auto default prompt stdin ask enabled disabled bearer basic unset missing invalid read write files from expire foo bar baz`}
	algorithms = &list{words: `chacha20 salsa20 poly1305 latin1 latin-1 cp1252 gb2312 gb18030 utf8mb4 sha1 sha256 sha384 sha512 sha-256 md5 base64 base32 utf8 utf-8 oauth2 oauth1 argon2 argon2id
		pbkdf2 hs256 rs256 es256 ed25519 x509 pkcs8 pkcs12 aes256 aes128 aes-256 scram-sha-256 auth0 sigv4 int32 int64 uint8 uint32 uint64`}
	proseWords = &list{words: `the a an your you is are was be been must should not to of for and or in with this that at
		please enter cannot can will has have if when from no invalid required missing password passwords token key secret`}
	extensions = &list{words: `txt json yaml yml toml ini conf cfg env pem key crt cer pub p12 pfx jks gpg asc enc age xml
		py js ts tsx jsx go rs rb java php sh md html css log csv sql db zip gz tgz tar 7z png jpg pdf bak lock keytab kdbx`}
	domains = &list{words: "com org net io dev app edu gov local internal example test invalid lan corp cloud co uk de"}
)

// placeholder reports whether value stands for a secret, or points to one, or is none.
func placeholder(value string) bool {
	value = strings.TrimSuffix(strings.TrimSpace(value), "/g") // of sed
	return value == "" || len(value) < 3 && !all(value, alnum) || nonValues.has(value) || strings.Trim(value, "*xX.•…-_#? ") == "" ||
		isVersion(value) || isColour(value) || isTime(value) || isClaudeID(value) || reference(value) || isPath(value) || isURL(value) || isPlace(value) || template(value) || sentence(value)
}

// reference reports whether value names a variable or is a slot in a template.
func reference(v string) bool {
	if hasAnyPrefix(v, "${", "$(", "{{", "{%", "<%", "<?", "#{", "%(", "%{", "$env:", "!ref ", "!sub ", "!vault", "!secret ", "!env ",
		"&lt;", "env:", "file:", "fd:", "vault:", "arn:", "ref+", "enc[", "enc(", "os.environ/", "required|", "nullable|", "@/", "@./") {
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
	if containsFold(v, "redacted") && !strings.Contains(v, markerOpen) || hasAnySuffix(v, "_xxx", "-xxx") || strings.Contains(v, "...") && len(v) < 16 || isPattern(v) {
		return true
	}
	return !has(v, digit) && oddness(v) < 35 &&
		(containsFold(v, "your") || hasAnySuffix(v, "_here", "-here", " here") || hasAnyPrefix(v, "replace", "insert", "placeholder", "changeme", "change-me", "change_me"))
}

// isPattern reports whether v is a regular expression or a format.
func isPattern(v string) bool {
	for _, sign := range [...]string{"[^", `\w+`, `\w*`, `\d+`, `\S+`, `\s*`, "(?:", "(?P<", "(.*", "(.+", "a-z]", "0-9]", "A-Z]", "[a-z", "[A-Z", "=%s", "=%d", ":%s", " %s"} {
		if strings.Contains(v, sign) {
			return true
		}
	}
	return strings.HasSuffix(v, "%s") || len(v) > 3 && v[0] == '%' && strings.Count(v, "%") > 2 && !all(v[1:3], hexDigit)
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
	if v = strings.TrimRight(v, "*"); v == "" || !all(v, nameChar|plusSlash) || strings.Contains(v, "+") {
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

// isPlace reports whether v is a host, perhaps with a user, a port or a path.
func isPlace(v string) bool {
	if user, rest, ok := strings.Cut(v, "@"); ok && plainWord(user) {
		v = rest
	}
	end := skip(v, 0, nameChar)
	return isHost(v[:end]) && !has(v[:end], upper) && (end == len(v) || v[end] == ':' || v[end] == '/')
}

func isAddress(v string) bool {
	_, host, ok := strings.Cut(v, "@")
	return ok && isHost(host)
}

func isColour(v string) bool { return len(v) == 7 && v[0] == '#' && all(v[1:], hexDigit) }

func isTime(v string) bool {
	return len(v) >= 16 && v[4] == '-' && v[7] == '-' && v[13] == ':' && all(v[:10], digit|dash)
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
		return hasAnyPrefix(rest, "(", "[", "{", "<", "::", "->", "?.", "!(") && (!random(v) || oddness(name) < 35 && len(name) > 3)
	}
	return !has(name, digit) && oddness(name) < 45 && (dotted || has(name, underscore|upper) && mentionsSecret(name))
}
