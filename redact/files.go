package redact

import "strings"

// format is what is known of a text beyond its bytes.
type format struct {
	syntax syntax
	holds  content
	// labels marks translations, where "password" has a word for its value.
	labels bool
	// identifier marks the value of a name such as "id".
	identifier bool
	// target marks what an action is aimed at, such as a path.
	target bool
	// setting marks the value of a variable, where a random string is likely to be a key.
	setting bool
	// output marks what a call printed, in which nothing acts.
	output bool
}

type syntax uint8

const (
	unknown syntax = iota
	config         // values need no quotes and run to the end of the line
	code           // values are quoted; all else is an expression
	script         // shell
	word           // one word of a command, or part of a URL
)

// content is the kind of a file whose secrets have no names.
type content uint8

const (
	anything     content = iota
	keyFile              // base64 is key material
	publicFile           // base64 is not
	secretFile           // the text is one secret
	answer               // a word alone on its line is the secret that was asked for
	accountsFile         // each line ends in a password
	envFile              // any value may be a secret
	manifestFile         // a Kubernetes Secret, perhaps part of one
)

var (
	codeExtensions = &list{words: `py pyi ipynb js mjs cjs jsx ts tsx vue svelte go rs rb java kt kts scala groovy gradle c h cc cpp hpp cs fs
		swift m ino php pl pm lua r dart ex exs erl clj hs tf tfvars hcl nix html css scss proto graphql ps1 zig`}
	configExtensions = &list{words: "env yaml yml toml ini conf cfg cnf config properties netrc npmrc pypirc mbsyncrc fetchmailrc offlineimaprc gitconfig acl service secrets cf msmtprc muttrc s3cfg credentials ovpn"}
	scriptExtensions = &list{words: "sh bash zsh bashrc zshrc profile bash_profile envrc"}
	accountFiles     = &list{words: `pgpass pgpass.conf htpasswd sasl_passwd passwd-s3fs rsyncd.secrets chap-secrets pap-secrets userlist.txt
		passwd.client jmxremote.password htdigest ipsec.secrets rsync.secrets virtual_users.txt vuser.txt`}
)

// formatOf goes by a file's name.
func formatOf(path string) (f format) {
	path = behind(path, len(path), maxBack)
	base := path[strings.LastIndexAny(path, `/\`)+1:]
	name := strings.TrimPrefix(base, ".")
	for _, suffix := range [...]string{".example", ".sample", ".bak", ".j2", ".tmpl", ".template", ".dist"} {
		name = strings.TrimSuffix(name, suffix)
	}
	ext := name[strings.LastIndexByte(name, '.')+1:]
	stem := strings.TrimSuffix(name, "."+ext)
	switch {
	case codeExtensions.has(ext):
		f.syntax = code
	case scriptExtensions.has(ext):
		f.syntax = script
	case configExtensions.has(ext), strings.HasPrefix(name, "env."), name == "_netrc", ext == name && (strings.HasSuffix(name, "rc") || strings.HasPrefix(path, "/etc/") && !strings.Contains(path, ".d/") && !strings.Contains(path, "cron")):
		f.syntax = config
	}
	folder := path[:len(path)-len(base)]
	f.labels = strings.Contains(folder, "locale") || strings.Contains(folder, "i18n") || strings.Contains(folder, "/lang") ||
		strings.Contains(folder, "translations") || ext == "json" && len(stem) == 2 && stem != "db" && stem != "sa"
	switch {
	case ext == "env", strings.HasPrefix(base, ".env."):
		f.holds = envFile
	case accountFiles.has(name), name == "passwd" && !hasAnySuffix(folder, "etc/") && folder != "":
		f.holds = accountsFile
	case ext == "pub", ext == "crt", ext == "cer", ext == "csr", ext == "pem" && (hasAnyPrefix(stem, "pub", "cert", "ca", "chain", "fullchain") || hasAnySuffix(stem, "pub", "public", "cert")):
		f.holds = publicFile
	case ext == "key", ext == "pem", ext == "p8", ext == "ppk", strings.HasPrefix(name, "id_") && ext == name, hasAnySuffix(name, "_key"):
		f.holds = keyFile
	case (ext == "yaml" || ext == "yml") && containsFold(stem, "secret"):
		f.holds = manifestFile
	case ext == name || ext == "txt" || ext == "secret" || ext == "token" || ext == "pass" || ext == "password":
		if m := new(Redactor).classify(strings.TrimSuffix(name, ".txt")); m.level > never && name != "passwd" && !hasAnyPrefix(name, "licen") && !hasAnySuffix(name, "keys") || strings.HasSuffix(folder, "secrets/") {
			if f.holds = secretFile; m.level == ifRandom && m.kind != kindKey {
				f.holds = answer
			}
		}
	}
	return f
}

// wholeFile applies what the name of a file says of all its text.
func (v *view) wholeFile() {
	t := v.text
	switch v.holds {
	case secretFile, keyFile, answer:
		from := skip(t, 0, space)
		if v.output && strings.HasPrefix(t, "Exit code ") {
			from = skip(t, until(t, 0, newline), space)
		}
		value := strings.TrimSpace(t[from:])
		if end := until(value, 0, newline); v.output && (likely(value[:end]) || has(value, blank)) {
			value = value[:end]
		}
		if v.output && (has(value, blank) || !likely(value)) || v.holds == answer && (!glaring(value) && !opaque(value) || len(value) == 40 && all(value, hexDigit) || len(t) > from+len(value)+2 && !strings.HasPrefix(t[from+len(value):], "\n\n")) {
			return
		}
		if user, rest, ok := strings.Cut(value, "\n"); ok && all(user, nameChar) && !likely(user) && likely(rest) { // an account, and its password
			from, value = from+len(user)+1, rest
		}
		if !has(value, newline) && !strings.Contains(strings.TrimRight(value, "="), "=") && !strings.Contains(value, ": ") && !strings.HasPrefix(value, "-----") && secret.admits(value) {
			v.add(from, from+len(value), kindSecret, ruleFile)
		}
	case accountsFile:
		i := 0
		for line := range strings.Lines(t) {
			if from, to := accountPassword(strings.TrimRight(line, " \t\r\n")); from < to && password.admits(line[from:to]) && (!v.output || strings.Count(line, " ") < 4 && !strings.HasPrefix(line, "Exit code ")) {
				v.add(i+from, i+to, kindPassword, ruleFile)
			}
			i += len(line)
		}
	case envFile:
		i := 0
		for line := range strings.Lines(t) {
			name, value, _ := strings.Cut(strings.TrimRight(line, " \t\r\n\"'"), "=")
			from := i + len(name) + 1 + skip(value, 0, quote)
			value = value[skip(value, 0, quote):]
			if (striking(value) || all(value, tokenChar) && mentionsSecret(value) && likely(value) && !placeholder(value)) &&
				!descriptorWords.has(lastWord(name)) && !v.namesIdentifier(name) && !containsFold(name, "public") {
				v.add(from, from+len(value), kindSecret, ruleFile)
			}
			i += len(line)
		}
	case manifestFile:
		v.manifestData(0, len(t))
	}
}

// accountPassword finds the password in a line of pgpass, htpasswd, chap-secrets and their like.
func accountPassword(line string) (from, to int) {
	if line == "" || line[0] == '#' || line[0] == '[' && !has(line, blank) {
		return 0, 0
	}
	if fields := strings.SplitN(line, ":", 5); len(fields) == 5 {
		return len(line) - len(fields[4]), len(line)
	}
	to = len(strings.TrimRight(line, " \t*"))
	if line[max(0, to-1)] == '"' {
		return strings.LastIndexByte(line[:to-1], '"') + 1, to - 1
	}
	from = strings.LastIndexAny(line[:to], " \t") + 1
	if i := strings.IndexByte(line[from:to], ':'); i >= 0 {
		return from + i + 1, to
	}
	if from == 0 {
		return 0, 0
	}
	return from, to
}

// manifest reads the YAML document around "kind: Secret" or "stringData:".
func (v *view) manifest(i int) int {
	t := v.text
	if hasFold(t, i, "kind") && is(at(t, i+len("kind: Secret")), upper) {
		return i
	}
	from, to := v.done[topicManifest], len(t)
	from += max(0, strings.LastIndex(t[from:i], "\n---"))
	if n := strings.Index(t[i:], "\n---"); n >= 0 {
		to = i + n
	}
	v.manifestData(from, to)
	return to
}

// manifestData takes every value under data and stringData.
func (v *view) manifestData(from, to int) {
	t := v.text[:to]
	outer := -1 // the indent of "data:", while under it
	for i := from; i < to; i++ {
		start := skip(t, i, blank)
		indent := start - i
		i = until(t, start, newline)
		name, rest, _ := strings.Cut(t[start:i], ":")
		switch {
		case start == i || t[start] == '#':
		case indent <= outer || outer < 0:
			if outer = -1; (name == "data" || name == "stringData") && all(rest, blank) {
				outer = indent
			}
		case all(name, nameChar) && is(at(rest, 0), blank):
			value := span{skip(t, start+len(name)+1, blank), i}
			if inside, _, ok := literal(t, value.from); ok {
				value = inside
			} else if c := at(t, value.from); c == '|' || c == '>' {
				// A block of several lines is a file, which other rules read.
				value.from = skip(t, i, space)
				value.to = until(t, value.from, newline)
				if next := skip(t, value.to, space); next < to && len(lineBefore(t, next)) > indent {
					continue
				}
			}
			if secret.admits(t[value.from:value.to]) {
				v.add(value.from, value.to, kindSecret, ruleManifest)
			}
		}
	}
}
