package redact

import (
	"slices"
	"strings"
)

// level says what a value must look like to count as a secret under some name.
type level uint8

const (
	never    level = iota
	ifRandom       // "key", "session": long and random
	ifLikely       // "token", "password_admin": not just words
	always         // "password", "api_key": anything but a placeholder
)

// meaning is what a name says of its value.
type meaning struct {
	level level
	kind  string
}

var (
	password = meaning{always, kindPassword}
	secret   = meaning{always, kindSecret}
)

// nameKeywords holds a piece of every word that head knows.
const nameKeywords = "pass|pwd|psw|psk|_pw|-pw|.pw|tpw|dpw|npw|pw |pw=|pw:|pw\"|pw'|secret|token|key|auth|cred|cookie|sess|" +
	"signature|signing|sig=|salt|pepper|_pin|-pin|pin=|pin:|pin =|pin\"|pincode|jwt|bearer|_pat |_pat=|_pat:|_pat\"|mnemonic|phrase|" +
	"community|otp|cvv|cvc|code=|?ak=|&ak=|appid=|login=|licen|_code|-code|sid=|hmac|_seed|kennwort|contrase|senha|wachtwoord|mima|haslo|sifre|salasana|" +
	"_sk |_sk=|_sk:| sk:| sk=| sk =|\"sk\"|.sk="

var (
	// neutralWords may follow the word that says secret.
	neutralWords = &list{words: `value val b base plain plaintext raw hex str string text data enc encoded encrypted
		confirm confirmation again repeat old new current prod production dev staging stage test live default v
		in out bytes primary secondary ident backup local admin root`}
	// descriptorWords end a name whose value is about a secret, or a plain identifier.
	descriptorWords = &list{words: `file files filename path dir directory folder name names id ids uuid guid arn ref refs
		url uri endpoint host hostname server port domain address addr length len size count limit max min ttl timeout
		expiry expires expiration expired lifetime age type types kind method methods mode format algorithm alg scheme
		policy provider backend source store manager helper command cmd script env var variable stdin fd field fields
		label placeholder hint prompt message msg error errors title description help pattern regex regexp prefix
		suffix header param parameter required enabled disabled enable reset changed at time date version index
		user username login email account class strategy encoding encryption authentication usage used budget scope
		scopes issuer audience alias location region namespace selector column template input button icon link page
		sha commit digest checksum fingerprint etag revision rev integrity status state strength rules role`}
	// denyingWords, first in a name or right before the secret word, make it a switch or a message.
	denyingWords = &list{words: `no ask has is show hide skip forgot forgotten invalid missing wrong incorrect prompt
		enter generate random use allow permit enable disable require max min num total without existing pull
		public pub publishable page next prev continuation pagination cursor sync cancel cancellation idempotency
		eos bos pad unk sep cls mask stop start end design`}
	// keyQualifiers make a "key" a secret, and tokenQualifiers a "token".
	keyQualifiers = &list{words: `api secret private priv access auth master encryption encrypt decryption signing sign
		license licence app application account shared preshared client admin service subscription consumer deploy
		hmac jwt aes crypto cipher session security unseal recovery root write ingest integration routing functions
		webhook activation product stream wpa wep wifi psk`}
	// lookupWords make a "key" a way to find something.
	lookupWords = &list{words: `cache primary foreign sort partition row hash range object s bucket file lookup map
		index unique dedup group query translation message react host site project issue config restore lock gpg recv`}
	notPasses  = &list{words: "bypass compass surpass trespass overpass underpass lowpass highpass bandpass askpass getpass multipass renderpass subpass encompass"}
	passWords  = &list{words: "first second third last single one two three multi next final that to will must should can and not render compiler test tests proxy fastcgi uwsgi grpc scgi"}
	codeOwners = &list{words: "auth authorization access recovery backup verification security otp mfa totp pin pass"}
)

// head is the meaning of one word of a name, given the word before it.
func head(word, before string) meaning {
	switch word {
	case "key", "keys":
		switch {
		case lookupWords.has(before):
			return meaning{never, kindKey}
		case word == "key" && keyQualifiers.has(before):
			return meaning{qualified(before), kindKey}
		case before == "api":
			return meaning{ifLikely, kindKey}
		}
		return meaning{ifRandom, kindKey}
	case "token":
		if before == "" {
			return meaning{ifLikely, kindToken}
		}
	case "pass":
		if passWords.has(before) {
			return meaning{never, kindPassword}
		}
	case "psk", "psw", "pswd", "pword", "mnemonic", "kennwort", "contrasena", "senha", "wachtwoord", "mima", "motdepasse", "haslo", "sifre", "salasana", "masterauth", "rocommunity", "rwcommunity":
		return password
	case "sk", "skey", "appkey", "aeskey", "sendkey", "sckey", "pkey", "privkey":
		return meaning{ifRandom, kindKey}
	case "passwords", "pin", "pincode", "otp", "totp", "cvv", "cvc":
		return meaning{ifLikely, kindPassword}
	case "community":
		if strings.HasPrefix(before, "snmp") || before == "ro" || before == "rw" {
			return password
		}
		return meaning{ifLikely, kindPassword}
	case "phrase":
		if before == "pass" || before == "seed" || before == "recovery" || before == "secret" {
			return password
		}
	case "code":
		if codeOwners.has(before) {
			return meaning{ifLikely, kindSecret}
		}
	case "auth", "authorization", "bearer", "jwt", "credential", "credentials", "cred", "creds", "secrets", "pepper":
		return meaning{ifLikely, kindSecret}
	case "cookie", "cookies":
		return meaning{ifRandom, kindCookie}
	case "tokens", "pat", "session", "sessionid", "jsessionid", "phpsessid", "signature", "signing", "sig", "salt", "hmac", "seed", "license", "licence", "oauth", "login":
		return meaning{ifRandom, kindSecret}
	}
	switch {
	case hasAnySuffix(word, "password", "passwd", "passphrase", "passcode", "passwort", "authtok", "pwd"), strings.HasSuffix(word, "pw") && len(word) < 9,
		strings.HasSuffix(word, "pass") && !notPasses.has(word), word == "passin", word == "passout":
		return password
	case strings.HasSuffix(word, "secret"):
		return secret
	case strings.HasSuffix(word, "token"):
		return meaning{always, kindToken}
	case strings.HasSuffix(word, "key") && keyQualifiers.has(word[:len(word)-3]), hasAnySuffix(word, "apikey", "accesskey", "secretkey"):
		return meaning{always, kindKey}
	case len(word) > 6 && strings.HasSuffix(word, "key") && !lookupWords.has(word[:len(word)-3]) && !denyingWords.has(word[:len(word)-3]):
		return meaning{ifRandom, kindKey}
	}
	return meaning{}
}

// qualified is the level of a key with a qualifier, some of which also name plain settings.
func qualified(word string) level {
	switch word {
	case "routing", "session", "service", "client", "app", "application", "account", "product", "stream", "root", "signing", "sign":
		return ifLikely
	}
	return always
}

const maxName = 96

// words splits a name at punctuation, digits and changes of case. The words are
// in lower case, in buf.
func words(name string, buf *[maxName]byte, out []span) []span {
	for i := 0; i < len(name); {
		if !is(name[i], letter) {
			i++
			continue
		}
		end := skip(name, i, upper)
		if end-i <= 1 {
			end = skip(name, end, lower)
		} else if is(at(name, end), lower) {
			end-- // "APIKey"
		}
		out = append(out, span{i, end})
		for ; i < end; i++ {
			buf[i] = toLower(name[i])
		}
	}
	return out
}

// classify reads a variable, flag, header or member name from its end.
func (r *Redactor) classify(name string) meaning {
	name = behind(name, len(name), maxName)
	if len(r.keys) > 0 && r.userKey(name) {
		return secret
	}
	if has(name, high) {
		if m := foreignName(name); m.level > never {
			return m
		}
	}
	if name == "TOKEN" { // a variable, where "token" may be a lexer's
		return meaning{always, kindToken}
	}
	var buf [maxName]byte
	var room [12]span
	spans := words(name, &buf, room[:0])
	folded := string(buf[:len(name)]) // on the stack, if short
	word := func(i int) string {
		if i < 0 {
			return ""
		}
		return folded[spans[i].from:spans[i].to]
	}
	ceiling := always
	for i := len(spans) - 1; i >= 0; i-- {
		if m := head(word(i), word(i-1)); m.kind != "" {
			if i > 0 && (denyingWords.has(word(i-1)) || name[0] == '-' && denyingWords.has(word(0))) {
				return meaning{}
			}
			if ceiling < always && m.kind != kindPassword && m.level < always {
				ceiling = ifRandom
			}
			m.level = min(m.level, ceiling)
			return m
		}
		if descriptorWords.has(word(i)) {
			break
		}
		if !neutralWords.has(word(i)) {
			ceiling = ifLikely
		}
	}
	return meaning{}
}

func (r *Redactor) userKey(name string) bool {
	folded := fold(name)
	for _, key := range r.keys {
		if !strings.HasSuffix(folded, key) {
			continue
		}
		i := len(name)
		for n := 0; n < len(key); {
			if i--; is(name[i], alnum) {
				n++
			}
		}
		if !is(at(name, i-1), alnum) || is(name[i], upper) && is(name[i-1], lower|digit) {
			return true
		}
	}
	return false
}

// speaksOf reports whether a word near the end of text, in lower case, is one that is wanted.
func speaksOf(text string, wanted func(word string) bool) bool {
	text = behind(text, len(text), maxName)
	var buf [maxName]byte
	var room [24]span
	return slices.ContainsFunc(words(text, &buf, room[:0]), func(w span) bool { return wanted(string(buf[w.from:w.to])) })
}

func namesSecret(word string) bool { return head(word, "").level > never }

// isSetting reports whether a random value under name is likely to be a key, for want of another reason to be random.
func (r *Redactor) isSetting(name string) bool {
	return name != "" && !descriptorWords.has(lastWord(name)) && !r.namesIdentifier(name) && !hasAnySuffix(name, "id", "sum") &&
		!containsFold(name, "pub") && !containsFold(name, "sha") && !containsFold(name, "cert")
}

// lastWord is the end of a name: "Id" of "folderId".
func lastWord(name string) string {
	name = behind(name, len(name), maxName)
	var buf [maxName]byte
	var room [12]span
	spans := words(name, &buf, room[:0])
	if len(spans) == 0 {
		return ""
	}
	return name[spans[len(spans)-1].from:spans[len(spans)-1].to]
}

var identifierWords = &list{words: "id ids uuid guid sha commit digest checksum fingerprint etag revision rev integrity hash cursor version nonce"}

// namesIdentifier reports whether a random value is expected under name, and no secret.
func (r *Redactor) namesIdentifier(name string) bool {
	last := lastWord(name)
	return identifierWords.has(last) || hasAnySuffix(last, "token", "key") && r.classify(name).level == never
}
