package redact

import (
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/analysis/catalogue"
	"github.com/tooltrail/tooltrail/internal/analysis/shell"
)

const userFlags = "-u -U --user --username -user -username --login -l /u /U"

var (
	loginVerbs = &list{words: "login signin sign-in logon authenticate unlock unseal"}
	joinVerbs  = &list{words: "connect join activate pair"}
	userVerbs  = &list{words: "adduser add-user add_user useradd user-add create-user create_user createuser user:add user:create register"}
)

// conventions reads a program that is in no table by the habits most share.
func (r *reading) conventions() {
	user, topical := containsFold(r.Program, "user"), false
	verb := -1 // the argument that says a password follows
	for i, arg := range r.Args {
		name, _, _ := strings.Cut(arg.Value, "=")
		user = user || shell.Listed(userFlags, name) || hasAnyPrefix(name, "-uroot", "-uadmin") || hasAnyPrefix(arg.Value, "cn=", "uid=")
		if len(name) > 40 || isPath(name) {
			continue
		}
		topical = topical || mentionsSecret(name) || containsFold(name, "crypt") || i < 2 && joinVerbs.has(name) || strings.Contains(arg.Value, "stdin") && hasAnyPrefix(name, "--from", "--key")
		if loginVerbs.has(name) || userVerbs.has(name) || hasAnySuffix(name, "passwd") || i > 0 && (name == "add" || name == "create") && hasAnyPrefix(r.Args[i-1].Value, "user") {
			verb = i
		}
	}
	about := containsFold(r.Program, "passw") || verb >= 0
	topical = topical || mentionsSecret(r.Program) || containsFold(r.Program, "crypt")
	// An interpreter's own options come first, and "-u" is one of them.
	scripted := isInterpreter(r.Program) && (len(r.Args) == 0 || isFlag(r.Args[0].Value) && r.Args[0].Value != "-jar")
	if !hasOwnHabits(r.Program) && !scripted && (user || about || topical || !destroys(r.Command)) {
		for i := 1; i < len(r.Args); i++ {
			r.shortFlag(r.Args[i-1].Value, r.Args[i], user || about || topical && r.Args[i-1].Value == "-p")
		}
		r.telling(user || about, topical || about)
		// "login USER PASSWORD"
		if n := len(r.Args); about && n-verb > 2 && !isFlag(r.Args[n-2].Value) && (n < 3 || !isFlag(r.Args[n-3].Value) || n-3 == verb) {
			last := r.Args[n-1]
			if text := last.Value; !isFlag(text) && !plainWord(text) && !isHost(text) && !strings.ContainsAny(text, "=/") && !isAddress(text) && (likely(text) || !r.loose && len(text) > 10) {
				r.take("", password, last, ruleProgram)
			}
		}
	}
	inputs := r.input()
	if len(inputs) == 0 || r.inputTaken || r.Wrapped != nil || r.Code != nil {
		return
	}
	text := strings.TrimSuffix(strings.TrimSpace(inputs[0].Value), `\n`)
	lone := len(inputs) == 1 && len(text) <= 128 && !strings.ContainsAny(text, "\n{") && (!has(text, blank) || likely(text))
	if holdsDialogue(r.Program) {
		r.dialogue(inputs[0])
	}
	topical = topical || containsFold(r.Program, "key")
	// Values are encoded for manifests and headers, and digested for settings.
	if encodes := (r.Program == "base64" || r.Program == "openssl" && slices.ContainsFunc(r.Args, func(a shell.Word) bool { return hasAnySuffix(a.Value, "base64") })) && !slices.ContainsFunc(r.Args, decodes); encodes && lone && (likely(text) && !technical(text)) || hasAnySuffix(r.Program, "sum") && lone && glaring(text) {
		slot := slotted{}
		if user, _, ok := strings.Cut(text, ":"); ok && plainWord(user) {
			slot.Cut = ':'
		}
		r.takeInput(&slot)
	}
	filter := isFilter(r.Program)
	if about && !filter || lone && !filter && (topical && !plainWord(text) || glaring(text) && !isFed(r.Program)) {
		r.takeInput(&slotted{})
	}
}

func decodes(arg shell.Word) bool { return hasAnyPrefix(arg.Value, "-d", "--d") }

var valueFlags = &list{words: "-v --value --string-value --secret-value --plaintext --plain --body --text --literal --new"}

// telling takes the arguments that look like secrets by themselves, in a command
// that signs in or is about secrets, and a password attached to -p or -k.
func (r *reading) telling(signsIn, topical bool) {
	p, known := catalogue.Lookup(r.Program)
	known = known && !p.Interpreter // then its operands are not guessed at
	for i, arg := range r.Args {
		text, flag := arg.Value, ""
		if i > 0 {
			flag = r.Args[i-1].Value
		}
		switch {
		case arg.Dynamic:
		case hasAnyPrefix(text, "-p", "-k") && !longFlags.has(text[1:skip(text, 1, letter)]):
			if value := text[2:]; glaring(value) || signsIn && text[1] != 'k' && len(value) > 10 && !strings.Contains(value, "=") {
				r.take("", password, arg.From(2), ruleProgram)
			}
		case isFlag(text), isFlag(flag) && (r.namesIdentifier(flag) || len(flag) > 2 && descriptorWords.has(lastWord(flag))):
		case r.account(arg, flag, signsIn):
		case !isFlag(flag) && destroys(r.Command), (known || isFlag(flag) && homemade(text)) && !topical && !signsIn && all(text, alnum):
		case typed(text):
			r.take("", password, arg, ruleNearby)
		case !topical && !signsIn:
			if (!isFlag(flag) || len(flag) > 2 && !targetFlags.has(flag)) && len(text) >= 16 && len(text) <= 32 && all(text, alnum) && striking(text) && !r.looksUp() {
				r.take("", secret, arg, ruleNearby)
			}
		case topical && valueFlags.has(flag) && !plainWord(text) && !strings.ContainsAny(text, ":=/") && !r.loose,
			striking(text) && (topical || !isFlag(flag)), (topical || signsIn) && !isFlag(flag) && glaring(text) && !r.looksUp():
			r.take("", secret, arg, ruleNearby)
		}
	}
}

var lookupVerbs = &list{words: "get find doc document show describe view info inspect retrieve download open status logs log list ls cat checkout fetch pull watch cancel resume"}

// looksUp reports whether the command asks about something, so that a random operand is an id.
func (r *reading) looksUp() bool {
	return slices.ContainsFunc(r.Args[:min(len(r.Args), 4)], func(a shell.Word) bool { return lookupVerbs.has(a.Value[:skip(a.Value, 0, letter)]) })
}

// account takes the password of an argument such as user:password, domain/user:password or user%password.
func (r *reading) account(arg shell.Word, flag string, signsIn bool) bool {
	i := strings.IndexAny(arg.Value, ":%")
	if i < 0 || i == 0 && !isFlag(flag) || isURL(arg.Value) || !all(strings.ReplaceAll(arg.Value[:i], `\`, "/"), nameChar|plusSlash) || idPrefixes.has(arg.Value[:i]) && arg.Value[:i] != "user" || algorithms.has(arg.Value[:i]) {
		return false
	}
	pass := arg.Value[i+1:]
	if at := strings.LastIndexByte(pass, '@'); at > 5 && (isPlace(pass[at+1:]) || len(pass) > at+3 && is(pass[at+1], lower) && all(pass[at+1:], lower|digit|dash)) {
		pass = pass[:at] // the host stays
	}
	if !glaring(pass) || !striking(pass) && !typed(pass) && !isFlag(flag) && !signsIn && !strings.Contains(arg.Value[:i], "/") || flag == "-t" || isHost(arg.Value[:i]) {
		return false
	}
	r.take("", password, arg.Slice(i+1, i+1+len(pass)), ruleProgram)
	return true
}

// dialogue reads the lines that sign in to FTP, Redis, POP and IMAP servers.
func (r *reading) dialogue(w shell.Word) {
	text := strings.NewReplacer(`\r`, " \n", `\n`, " \n").Replace(ahead(w.Value, 0, maxLine))
	offset := 0
	for line := range strings.Lines(text) {
		fields := strings.Fields(line)
		if n := len(fields); n > 1 && (shell.Listed("AUTH PASS", fields[0]) || n == 3 && (fields[0] == "user" || fields[1] == "PASS") || n == 4 && strings.EqualFold(fields[1], "login")) {
			from := offset + strings.LastIndex(line, fields[n-1])
			r.take("", password, w.Slice(from, from+len(fields[n-1])), ruleStdin)
		}
		offset += len(line)
	}
}

// shortFlag reads a one-letter flag, which beside a user's name is likely to give the password.
func (r *reading) shortFlag(flag string, value shell.Word, signsIn bool) {
	text := value.Value
	if isFlag(text) || value.Dynamic || isHost(text) || !has(text, letter|high) {
		return
	}
	strong := likely(text) && len(text) >= 7 && !strings.ContainsAny(text, "/=:") && !isUUID(text)
	short := len(flag) == 2 && isFlag(flag) && !shell.Listed("-i -I -n -o -f -h -H -d -m -r -b -u -U -l", flag)
	_, known := catalogue.Lookup(r.Program)
	// Names have counts and years on their ends too.
	number := text[skipBack(text, len(text), digit):]
	named := homemade(text) && (len(number) == 2 || len(number) == 4 && hasAnyPrefix(number, "19", "20"))
	switch {
	case short && (striking(text) && len(text) >= 16 || glaring(text) && (signsIn || !named && (!known || shell.Listed("-k -K -s -w -a -x", flag)))):
		r.take("", password, value, ruleProgram)
	case shell.Listed("-p -P", flag), signsIn && shell.Listed("/p /P", flag):
		if signsIn && !plainWord(text) && !hasAnySuffix(text, "/tcp", "/udp") || glaring(text) {
			r.take("", password, value, ruleProgram)
		}
	case signsIn && shell.Listed("-w -W", flag) && !plainWord(text), signsIn && strong && shell.Listed("-a -x -X -k -K -s", flag) && !has(text, dash|dot|underscore):
		r.take("", password, value, ruleProgram)
	case shell.Listed(userFlags, flag) || flag == "-a":
		if i := strings.IndexAny(text, ":%"); i > 0 && (likely(text[i+1:]) || len(text)-i > 10 && all(text[i+1:], tokenChar)) && !isURL(text) && !isHost(text[:i]) {
			r.take("", password, value.From(i+1), ruleProgram)
		}
	case shell.Listed("-k -K -t -T -s", flag) || loginVerbs.has(flag):
		if signsIn || len(text) >= 24 && has(text, upper) && has(text, lower) && all(text, alnum) {
			r.take("", meaning{ifRandom, kindToken}, value, ruleProgram)
		}
	}
}

// input is the literal text that the command reads: a heredoc, or what is echoed into it.
func (r *reading) input() []shell.Word {
	if r.inputRead > maxInput {
		return nil
	}
	if w := r.Stdin(); w != nil {
		r.inputRead += len(w.Value)
		return []shell.Word{*w}
	}
	piped := r.PipedFrom
	if len(piped) == 1 && shell.Listed("base64 tr", piped[0].Program) {
		piped = piped[0].PipedFrom
	}
	var words []shell.Word
	for _, from := range piped {
		switch args := from.Args; {
		case from.Parent != r.Parent:
		case from.Program == "echo" || from.Program == "yes":
			for len(args) > 0 && shell.Listed("-n -e -ne -en -E", args[0].Value) {
				args = args[1:]
			}
			words = append(words, shell.Join(args))
		case from.Program == "printf" && len(args) > 1:
			words = append(words, args[1:]...)
		case from.Program == "printf":
			words = append(words, args...)
		case from.Stdin() != nil && from.Program == "cat":
			words = append(words, *from.Stdin())
		}
		r.inputRead += len(from.Args)
	}
	for _, w := range words {
		r.inputRead += len(w.Value)
	}
	return words
}

// takeInput takes the lines of the command's input, which are passwords.
func (r *reading) takeInput(slot *slotted) {
	inputs := r.input()
	r.inputTaken = true
	runs := r.Code != nil || r.Wrapped != nil && r.Wrapped.Code != nil && (r.Wrapped.Stdin() != nil || len(r.Wrapped.Args) == 0) // the lines may be commands
	for i, w := range inputs {
		if slot.Cut != 0 && len(inputs) > 1 && i == len(inputs)-1 && strings.IndexByte(w.Value, slot.Cut) < 0 {
			slot = &slotted{} // printf '%s:%s' user password
		}
		// What follows sudo's password is the input of the command it runs.
		for from, lines := 0, 0; from < len(w.Value) && (lines == 0 || r.Program != "sudo"); lines++ {
			to, next := from, 0
			for to < len(w.Value) && w.Value[to] != '\n' && !hasFold(w.Value, to, `\n`) {
				to++
			}
			if next = to + 1; at(w.Value, to) == '\\' {
				next++
			}
			if line := strings.TrimRight(w.Value[from:to], "\r"); len(line) > 1 && !strings.HasPrefix(line, "-----") && (!runs || !has(line, blank)) {
				r.takeSlot(slot, w.Slice(from, from+len(line)), ruleStdin)
			}
			from = next
		}
	}
}

// maxInput bounds the input read for passwords in one pass, since many commands can share a heredoc.
const maxInput = 8 << 20
