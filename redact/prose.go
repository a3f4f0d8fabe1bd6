package redact

import (
	"strings"
	"unicode/utf8"
)

// foreignWords name a secret in languages whose words are not names as code has them.
// A capital that is not ASCII is not folded, so such a word lacks its first letter.
var foreignWords = map[string]meaning{
	"密码": password, "密 码": password, "密碼": password, "口令": password, "授权码": password, "パスワード": password, "暗証番号": password, "비밀번호": password, "암호": password,
	"패스워드": password, "арол": password, "АРОЛЬ": password, "contraseña": password, "mot de passe": password, "hasło": password, "ifre": password,
	"mật khẩu": password, "lösenord": password, "kata sandi": password, "jelszó": password, "รหัสผ่าน": password, "كلمة المرور": password, "पासवर्ड": password,
	"passwort": password, "kennwort": password, "senha": password, "wachtwoord": password, "clave": {ifLikely, kindPassword},
	"密钥": likelyKey, "秘钥": likelyKey, "密鑰": likelyKey, "金鑰": likelyKey, "私钥": likelyKey, "密匙": likelyKey, "秘密鍵": likelyKey, "キー": {ifRandom, kindKey}, "люч": {ifRandom, kindKey},
	"令牌": likelyToken, "凭证": likelyToken, "凭据": likelyToken, "トークン": likelyToken, "シークレット": likelyToken, "토큰": likelyToken, "окен": likelyToken,
}

var (
	likelyKey   = meaning{ifLikely, kindKey}
	likelyToken = meaning{ifLikely, kindToken}
	// links may stand between such a word and its value.
	links = strings.NewReplacer("：", ":", "＝", ":", "=", ":", "是", ":", "为", ":", "為", ":", "は", ":", "ь", "", "默认", "", "均", "", "都", "", "设置", "", "设", "", "改", "",
		" ", "", "*", "", `"`, "", "'", "", "`", "", "“", "", "「", "", "【", "", ">", "")
)

// foreignName is the meaning of a name that ends in such a word.
func foreignName(name string) meaning {
	for word, m := range foreignWords {
		if hasAnySuffix(strings.TrimSuffix(name, "ь"), word) && word != "ifre" {
			return m
		}
	}
	return meaning{}
}

// foreign reads what follows such a word in its sentence. Amid other scripts a value
// stands out, so no grammar is needed: it is the first ASCII word that may be a secret.
func (v *view) foreign(from, to int) int {
	t := v.text
	m := foreignWords[strings.ToLower(t[from:to])]
	if m.level == never {
		m = password // in capitals
	}
	if v.labels || is(t[from], letter) && is(at(t, from-1), letter) || is(t[to-1], letter) && is(at(t, to), letter) || t[from] == 'i' && !is(at(t, from-1), high) || v.spent(64) {
		return to
	}
	if end := v.tableColumn(from, m); end > 0 {
		return to
	}
	sentence, _, _ := strings.Cut(ahead(t, to, 96), "。")
	end := to + until(sentence, 0, newline)
	if rest := strings.TrimSpace(t[to:end]); rest == "" && v.syntax != code || hasAnySuffix(rest, ":", "：") {
		end = skip(t, end, space|quote) + 1
	}
	for i := to; i < min(end, len(t)); i++ {
		if !is(t[i], alnum|plusSlash) && (strings.IndexByte("!@#$%^&", t[i]) < 0 || !is(at(t, i+1), alnum)) {
			continue
		}
		value := v.proseWord(i)
		l := min(m.level, ifLikely)
		link := strings.Trim(links.Replace(t[to:i]), "\r\n")
		direct := link != "" && strings.Trim(link, ":") == "" && !strings.Contains(t[to:i], "\n")
		// 账号/密码 admin/…
		if user, rest, ok := strings.Cut(t[value.from:value.to], "/"); ok && rest != "" && (plainWord(user) || isAddress(user)) && hasAnySuffix(t[:from], "/", "号", "名", "户") {
			value.from, direct = value.from+len(user)+1, true
		}
		text := t[value.from:value.to]
		next, _ := utf8.DecodeRuneInString(t[value.to:])
		switch {
		case direct && v.syntax != code && !isIdeograph(next) && !algorithms.has(text) && (!plainWord(text) || next != ' '):
			l = m.level
		case !direct && !glaring(text) && (link != "" || technical(text) || strings.Contains(t[to:i], "\n")), v.syntax == code && (technical(text) || expression(text)):
			l = never
		}
		if (meaning{l, m.kind}).admits(text) && (direct || !v.identifierAt(i)) {
			v.add(value.from, value.to, m.kind, ruleProse)
			return value.to
		}
		i = max(i, value.to-1)
	}
	return to
}

func isIdeograph(c rune) bool { return c >= 0x4e00 && c <= 0x9fff }

// proseWord is the ASCII word at i, without the punctuation of the sentence around it.
func (v *view) proseWord(i int) span {
	word := ahead(v.text, i, maxBack)
	word = word[:until(word, 0, space|quote|high)]
	word, _, _ = strings.Cut(word, "</")
	word, _, _ = strings.Cut(word, `\n`)
	return span{i, i + len(strings.TrimRight(strings.TrimSuffix(word, "**"), ".,:;)|"))}
}
