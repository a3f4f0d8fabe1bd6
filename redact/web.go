package redact

import "strings"

// url reads the credentials and secret path of the URL or DSN around a keyword.
// Query parameters are names like any other.
func (v *view) url(from, to int) int {
	t := v.text
	switch t[from+1] {
	case '/':
	case 't', 'T', 'u', 'U':
		if t[from] == '@' { // user:password@tcp(host)
			before := lineBefore(t, from)
			start := from - len(before) + strings.LastIndexAny(before, " \"'`=") + 1
			v.userinfo(start, from, false)
			return to
		}
		end := until(t, to, space|quote) // jdbc:oracle:thin:user/password@host
		if slash, host := strings.IndexByte(t[to:end], '/'), strings.LastIndexByte(t[to:end], '@'); 0 < slash && slash < host && password.admits(t[to+slash+1:to+host]) {
			v.add(to+slash+1, to+host, kindPassword, ruleURL)
		}
		return end
	}
	rest := ahead(t, to, 4096)
	if i := strings.Index(rest, "://"); i >= 0 {
		rest = rest[:i]
	}
	rest = rest[:until(rest, 0, space)]
	if i := strings.IndexAny(rest, "\"`"); i >= 0 {
		rest = rest[:i]
	}
	host := to
	if end := userinfoEnd(rest); end > 0 {
		v.userinfo(to, to+end, true)
		host += end + 1
	} else if user, pass, ok := strings.Cut(rest, ":"); ok && to+len(rest) == len(t) && all(user, tokenChar) && all(pass, tokenChar) && !is(at(pass, 0), digit) && likely(pass) {
		v.add(to+len(user)+1, len(t), kindPassword, ruleURL) // cut before the "@"
	}
	if !v.namesOnly {
		v.webhook(host, to+len(rest))
	}
	return to
}

// userinfoEnd finds the "@" before the host. People leave "@", "/", "?" and "#"
// in passwords unescaped, so it may lie past what looks like the authority.
func userinfoEnd(rest string) int {
	authority := rest
	if i := strings.IndexAny(rest, "/?#"); i >= 0 {
		authority = rest[:i]
	}
	if i := strings.LastIndexByte(authority, '@'); i >= 0 {
		// In user:a@b/c@host.example, "b" is no host.
		if j := strings.LastIndexByte(rest, '@'); j > i && !strings.ContainsAny(authority[i:], ".:") && isHost(rest[j+1:skip(rest, j+1, nameChar)]) && strings.Contains(authority[:i], ":") {
			return j
		}
		return i
	}
	user, port, ok := strings.Cut(authority, ":")
	if !ok || port != "" && (all(port, digit) || port[0] == '$' || port[0] == '{' || strings.ContainsAny(port, ",;")) || strings.HasPrefix(user, "[") || isHost(user) {
		return -1
	}
	return strings.IndexByte(rest, '@')
}

// userinfo reads "user:password", or a token in the user's place.
func (v *view) userinfo(from, to int, escaped bool) {
	user, pass, ok := strings.Cut(v.text[from:to], ":")
	report := func(at int, value, kind string) {
		where := span{at, at + len(value)}
		if escaped {
			value = percents.decode(value)
		}
		v.report(where, value, kind, ruleURL)
	}
	switch {
	case keyAsUser(user, pass):
		report(from, user, kindToken)
	case v.syntax == code && (len(pass) < 4 || sampleWords.has(pass)):
	case ok && password.admits(pass) && pass != "pass" && (user != "scott" || pass != "tiger"): // the sample account of many manuals
		report(from+len(user)+1, pass, kindPassword)
	}
}

// keyAsUser reports whether the user's place holds a key, and the password's a mere filler.
func keyAsUser(user, pass string) bool {
	return (opaque(user) && !reference(user) || at(user, 0) == mask) && (len(pass) < 2 || !likely(pass) && (mentionsSecret(pass) || plainWord(pass)) || strings.HasPrefix(pass, "x-oauth"))
}

// addressKinds come before an address, as in mailto:ann@host.
var addressKinds = &list{words: "mailto javascript data sip sips xmpp acct group serviceaccount member principal email mail to from cc bcc author owner by npm jsr github workspace pkg sha256"}

// logins reads the passwords that have no scheme before them: user:password@host, domain/user:password@host and user/password@service.
func (v *view) logins(w span) {
	t := v.text
	for i := w.from; ; {
		n := strings.IndexByte(t[i:w.to], '@')
		if n < 0 {
			return
		}
		i += n + 1
		host := t[i:skip(ahead(t, 0, i+maxName), i, nameChar)]
		after := at(t, i+len(host))
		if len(host) < 2 && after != '/' && after != '(' || is(at(t, i-2), space) || after == '@' || hasAnyPrefix(host, "sha256") || isVersion(host) {
			continue
		}
		word := behind(t, i-1, maxName)
		word = word[strings.LastIndexAny(word, " \t\r\n\"'`(<[{,")+1:]
		start := i - 1 - len(word)
		if name := skip(word, 0, nameChar); at(word, name) == '=' {
			word = word[name+1:]
		} else if at(word, name) == ':' && at(word, name+1) == '/' && at(word, name+2) != '/' { // a scheme that lacks a slash
			word = word[name+2:]
		}
		user, pass, ok := strings.Cut(word, ":")
		placed := isHost(host) || host == "localhost" || after == ':' && is(at(t, i+len(host)+1), digit)
		if !ok && (hasAnySuffix(t[:start], "conn ", "connect ", "userid=") || !has(host, lower) && has(host, upper) && !has(host, dot) && v.syntax != code || placed && after == ':') {
			user, pass, ok = strings.Cut(word, "/")
			placed = hasAnySuffix(t[:start], "conn ", "connect ")
		}
		name := user[strings.LastIndexAny(user, `/\`)+1:]
		if !ok || name == "" || !all(name, nameChar) && !isAddress(name) || addressKinds.has(name) || strings.HasPrefix(pass, "//") || !password.admits(pass) {
			continue
		}
		mailbox := name == "user" && after != ':' && all(pass, lower|digit|dot|dash) && has(host, letter) && host != "localhost"
		if placed && !mailbox && (likely(pass) || len(pass) > 9 && !strings.ContainsAny(pass, "/.")) && !technical(pass) || glaring(pass) && !mailbox {
			v.report(span{i - 1 - len(pass), i - 1}, percents.decode(pass), kindPassword, ruleURL)
		}
	}
}

// pathKey takes a random segment of a URL's path that follows the host, a version or a word
// for a secret. The id of a resource follows the name of its collection.
func (v *view) pathKey(from int, url string) {
	host, path, _ := strings.Cut(url, "/")
	from += len(host) + 1
	previous := ""
	for segment := range strings.SplitSeq(path, "/") {
		key := strings.TrimSuffix(segment, ".send")
		start := 0
		if strings.HasPrefix(key, "bot") && strings.Contains(key, ":") { // Telegram
			start, previous = len("bot"), "token"
		}
		versioned := len(previous) <= 3 && hasAnyPrefix(previous, "v") && all(previous[1:], digit)
		named := v.classify(previous).level >= ifLikely || previous == "key" || previous == "send"
		served := strings.Contains(host, "api") || strings.Contains(host, "rpc") || strings.Contains(host, "quiknode") || strings.Contains(host, "mcp") || previous == "api"
		single := !strings.HasSuffix(previous, "s") || previous == "s"
		placed := previous == "" || previous == "api" || single && !idPrefixes.has(previous) && (has(key, upper) || len(key) == 32 && strings.HasPrefix(path, previous+"/"))
		if len(key) >= 20 && opaque(key[start:]) && !placeholder(key) && (all(key, tokenChar) || start > 0) &&
			(named || !isUUID(key) && (versioned || served && placed)) {
			v.add(from+start, from+len(key), kindToken, ruleURL)
		}
		from, previous = from+len(segment)+1, segment
	}
}

// hookMarks are found in the host or path of URLs whose last segments are the credential.
var hookMarks = [...]string{"hook", "hc-ping.", "/ping/", "/push/", "/trigger", "/with/key/", "ntfy.", "/reset", "/invite", "/magic"}

func (v *view) webhook(from, to int) {
	url := v.text[from:to]
	if i := strings.IndexAny(url, "?#'<>)|;\\"); i >= 0 {
		url = url[:i]
	}
	v.pathKey(from, url)
	mark := -1
	for _, m := range hookMarks {
		if mark = strings.Index(url, m); mark >= 0 {
			break
		}
	}
	if mark < 0 || hasAnyPrefix(url, "github.com", "gitlab.com", "raw.") {
		return
	}
	// Slack's team and channel come first, and are shorter than any credential.
	for i := mark + 1; i < len(url); {
		end := skip(url, i, tokenChar)
		if segment := url[i:end]; url[i-1] == '/' && (len(segment) >= 16 && (random(segment) || len(segment) >= 24 && all(segment, alnum) && has(segment, upper)) || strings.Contains(url, "zapier") && len(segment) >= 6 && has(segment, digit) && has(segment, letter)) {
			v.add(from+i, from+end, kindToken, ruleURL)
		}
		i = end + 1
	}
}

// percentEncoded scans the decoded form of the percent-encoded run around i.
func (v *view) percentEncoded(i int) int {
	t := v.text
	from, to := i, i
	for from > max(v.done[topicPercent], i-4096) && (is(t[from-1], nameChar) || t[from-1] == '%') {
		from--
	}
	for to < len(t) && (is(t[to], nameChar) || t[to] == '%') {
		to++
	}
	if v.depth < maxDepth && to-from >= 12 {
		before := len(v.found)
		v.plain(percents.decode(t[from:to]), format{syntax: word})
		percents.locate(v.found[before:], t[from:to], from)
	}
	return to
}

var schemes = &list{words: "bearer basic token digest negotiate ntlm apikey api-key key oauth ssws bot splunk sharedkey geniekey jwt dpop aws4-hmac-sha256 zoho-oauthtoken klaviyo-api-key deepl-auth-key"}

// schemeLength is the length of the "Bearer " or the like that value starts with, or 0.
func schemeLength(value string) int {
	if end := skip(value, 0, tokenChar); at(value, end) == ' ' && schemes.has(value[:end]) {
		return skip(value, end, blank)
	}
	return 0
}

// authScheme reads "Bearer …" and "Basic …" away from a header's name.
func (v *view) authScheme(from, to int) int {
	end := skip(v.text, to, runChar|dot)
	end += len(v.text[end:]) - len(strings.TrimLeft(v.text[end:], "="))
	value := strings.TrimRight(v.text[to:end], ".")
	if !is(at(v.text, from-1), alnum) && (opaque(value) || to-from == len("bearer ") && len(value) >= 10 && likely(value)) && !placeholder(value) {
		v.add(to, to+len(value), kindToken, ruleHeader)
	}
	return end
}

var cookieAttributes = &list{words: "path domain expires max-age samesite lang locale theme _ga _gid"}

// cookies reads "a=1; b=2".
func (v *view) cookies(list span) {
	i := list.from
	for cookie := range strings.SplitSeq(v.text[list.from:list.to], ";") {
		name, value, _ := strings.Cut(cookie, "=")
		from := i + len(name) + 1
		i += len(cookie) + 1
		name, value = strings.TrimSpace(name), value[:until(value, 0, blank)]
		if !cookieAttributes.has(name) && !placeholder(value) && (len(value) >= 8 && likely(value) || v.classify(name).level > never && !plainWord(value)) {
			v.add(from, from+len(value), kindCookie, ruleHeader)
		}
	}
}
