package redact

import (
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/analysis/catalogue"
	"github.com/tooltrail/tooltrail/internal/analysis/shell"
)

// reading is one command under the rules.
type reading struct {
	*scanner
	*shell.Command
	// loose says that the command was found in other text, and may be a sentence.
	loose bool
	// inputTaken says that a rule has dealt with standard input.
	inputTaken bool
}

// commandRules applies what is known of c's program, and what holds for any.
func (s *scanner) commandRules(c *shell.Command, loose bool) {
	r := reading{scanner: s, Command: c, loose: loose}
	if isFileTool(c.Program) {
		return // its words are all targets
	}
	if loose {
		for _, a := range c.Assigns {
			s.assignment(a)
		}
	}
	rules := catalogue.SecretRules()[strings.TrimSuffix(strings.ToLower(c.Program), ".exe")]
	for _, rule := range rules {
		r.apply(rule)
	}
	if len(c.Args) > 1 && c.Args[0].Value == "=" { // PowerShell
		r.take(c.Name.Value, s.classify(c.Name.Value), c.Args[1], ruleName)
	}
	searches := isTextTool(c.Program)
	for i, arg := range c.Args {
		switch {
		case isFlag(arg.Value):
			r.flag(i)
		case !searches:
			r.operand(i)
		}
		if !searches || c.Program == "echo" {
			r.pair(arg)
		}
	}
	if !searches {
		r.conventions()
	}
	if format := c.Args; c.Program == "printf" && len(format) > 1 {
		r.printed(format[0].Value, format[1:])
	}
	// --password-file <(echo …)
	if p := c.Parent; p != nil && c.Program == "echo" && len(c.Args) > 0 && len(p.Args) < 64 {
		last := c.Args[len(c.Args)-1]
		for i := 1; i < len(p.Args); i++ {
			if hasAnyPrefix(p.Args[i].Value, "<(", "$(") && mentionsSecret(strings.TrimSuffix(p.Args[i-1].Value, "-file")) && strings.Contains(p.Args[i].Value, last.Value) {
				r.take("", password, last, ruleFlag)
			}
		}
	}
	if c.Program == "tee" && len(c.Args) > 0 {
		for _, w := range r.input() {
			if f := formatOf(c.Args[len(c.Args)-1].Value); f.holds != anything {
				s.scanWord(w, f)
			}
		}
	}
}

// printed reads printf 'PASSWORD=%s\n' VALUE.
func (r *reading) printed(format string, values []shell.Word) {
	for _, value := range values {
		before, after, ok := strings.Cut(format, "%s")
		if !ok {
			return
		}
		if name := strings.TrimRight(before, `=: "`); len(name) < len(before) && strings.ContainsAny(before[len(name):], "=:") {
			name = name[skipBack(name, len(name), nameChar):]
			r.take(name, r.classify(name), value, ruleName)
		}
		format = after
	}
}

// take reports w if it is a secret under name.
func (r *reading) take(name string, m meaning, w shell.Word, rule string) {
	if m.level == never {
		return
	}
	if hasAnyPrefix(w.Value, "pass:") {
		w = w.From(len("pass:"))
	}
	if w.Dynamic && strayDollar(w.Value) {
		w = w.AsWritten()
	}
	if w.Dynamic {
		r.takeWord(w, finding{kind: m.kind, rule: rule})
		return
	}
	before := len(r.found)
	// The shell has told us that "$" and "{" are no references here, and that a password is one word.
	if text := w.Value; m.level == always && m.kind == kindPassword && (hasAnyPrefix(text, "$") && likely(text) && !strings.ContainsAny(text, "({") || sentence(text) && !r.loose && rule != ruleStdin) && actionIn(text) < 0 {
		r.report(span{0, len(text)}, text, m.kind, rule)
	} else {
		(&view{scanner: r.scanner, text: text}).member(name, m, span{0, len(text)}, rule)
	}
	inner := slices.Clone(r.found[before:])
	r.found = r.found[:before]
	for _, f := range inner {
		r.takeWord(w.Slice(f.from, f.to), f)
	}
}

// strayDollar reports whether every "$" in a word is more likely part of a password than a variable.
func strayDollar(text string) bool {
	if text[0] == '$' || strings.ContainsAny(text, "({` /") {
		return false
	}
	for _, after := range strings.Split(text, "$")[1:] {
		if name := after[:skip(after, 0, identChar)]; len(name) > 1 && !is(name[0], digit) && (!has(name, lower) || has(name, underscore) || !has(name, digit) && oddness(name) < 45) {
			return false
		}
	}
	return likely(text)
}

func (r *reading) takeSlot(slot *slotted, w shell.Word, rule string) {
	if slot.Cut != 0 {
		i := strings.IndexByte(w.Value, slot.Cut)
		if i < 0 || isURL(w.Value) || slot.Cut == '/' && (i == 0 || isPath(w.Value)) {
			return
		}
		if user := w.Slice(0, i); slot.Cut == ':' && (len(w.Value)-i <= 2 || keyAsUser(user.Value, w.Value[i+1:])) {
			r.take("", meaning{ifRandom, kindToken}, user, rule)
			return
		}
		if w = w.From(i + 1); slot.Cut == '/' && strings.Contains(w.Value, "@") {
			w = w.Slice(0, strings.LastIndexByte(w.Value, '@'))
		}
	}
	r.take("", password, w, rule)
}

var stdinNames = &list{words: "- 0 stdin /dev/stdin fd:0 /dev/fd/0"}

// flag reads --password VALUE, --password=VALUE and --password-stdin.
func (r *reading) flag(i int) {
	arg := r.Args[i]
	name := arg.Value[:skip(arg.Value, 0, nameChar)]
	value, attached := shell.Word{}, len(name) < len(arg.Value)
	if attached {
		value = arg.From(len(name) + 1)
	} else if i+1 < len(r.Args) {
		value = r.Args[i+1]
	}
	// mysql takes the word after -p for a database, but people give it their password.
	if name == "-p" && !attached && shell.Listed(catalogue.Of(r.Program).Attached, name) && prompts(r.Program) && glaring(value.Value) &&
		(typed(value.Value) || !homemade(value.Value) || i+2 < len(r.Args) && !isFlag(r.Args[i+2].Value)) {
		r.take("", password, value, ruleProgram)
	}
	if len(name) < 3 || attached && strings.IndexByte("=:", arg.Value[len(name)]) < 0 {
		return
	}
	if mentionsSecret(name) && (strings.Contains(name, "stdin") || name == "--with-token" || stdinNames.has(value.Value)) {
		r.takeInput(&slotted{})
		return
	}
	m := r.classify(name)
	switch {
	case m.level == never, !attached && (isFlag(value.Value) || prompts(r.Program) && (plainWord(value.Value) || !glaring(value.Value) && destroys(r.Command))):
		return
	case m.kind == kindSecret && name == "--secret" && namesSecrets(r.Program):
		m.level = ifRandom
	case m.level == ifRandom && m.kind == kindKey && (striking(value.Value) || homemade(value.Value)):
		m.level = ifLikely
	case m.kind == kindToken && (!plainWord(value.Value) || !destroys(r.Command)):
		m.level = always
	}
	r.take(name, m, value, ruleFlag)
}

// pair reads an argument such as password=VALUE, --env=PASSWORD=VALUE or /pass:VALUE.
func (r *reading) pair(arg shell.Word) {
	for range 2 {
		text := arg.Value
		from := len(text) - len(strings.TrimLeft(text, "/"))
		end := skip(text, from, nameChar)
		for at(text, end) == '[' || at(text, end) == ']' {
			end = skip(text, end+1, nameChar)
		}
		if c := at(text, end); end == from || c != '=' && (c != ':' || from != 1) {
			return
		}
		arg = arg.From(end + 1)
		if isFlag(text) {
			continue
		}
		m := r.classify(text[from:end])
		if m.level == never {
			return
		}
		if m.level == ifRandom && m.kind == kindKey && (striking(arg.Value) || homemade(arg.Value)) {
			m.level = ifLikely
		}
		for i := range len(arg.Value) {
			if nextPair(arg.Value, i) || arg.Value[i] == '\n' || hasFold(arg.Value, i, `\n`) {
				arg = arg.Slice(0, i)
				break
			}
		}
		if quoteAt(arg.Value, 0) == "" && (!has(arg.Value, blank) || !sentence(arg.Value)) {
			r.take(text[from:end], m, arg, ruleName)
		}
		return
	}
}

var (
	settingVerbs = &list{words: "set config configure config:set put add modify mod setenv set-env write setx"}
	changeVerbs  = &list{words: "set reset change update add new"}
	subcommands  = &list{words: "get set list show create add delete remove update reset rotate generate revoke describe put edit read unset"}
)

// operand reads "set NAME VALUE", "password VALUE" and "set-password … VALUE".
func (r *reading) operand(i int) {
	name := r.Args[i].Value
	if i+1 == len(r.Args) || len(name) > 2*maxName || strings.ContainsAny(name, " \t\n=") || hasAnyPrefix(name, "pass:") || len(name) > 12 && random(name) || isFileName(name) && !strings.HasSuffix(name, ".key") {
		return
	}
	m, value := r.classify(name), r.Args[i+1]
	if m.level == never || subcommands.has(value.Value) || !striking(value.Value) && slices.ContainsFunc(r.Args[max(0, i-2):i], func(a shell.Word) bool { return isDestructive(a.Value) }) {
		return
	}
	setting := slices.ContainsFunc(r.Args[max(0, i-6):i], func(a shell.Word) bool { return settingVerbs.has(a.Value) }) || r.Program == "setx" || r.Program == "set"
	verb := name[:skip(name, 0, letter)]
	switch {
	case i > 0 && subcommands.has(r.Args[i-1].Value) && !setting, i > 0 && isFlag(r.Args[i-1].Value) && !setting && m.kind != kindPassword:
		return
	case m.kind == kindPassword && (changeVerbs.has(verb) || hasAnyPrefix(verb, "setpass", "changepass") || strings.Contains(name, "-set-")):
		if value = r.Args[len(r.Args)-1]; isFlag(r.Args[len(r.Args)-2].Value) || plainWord(value.Value) {
			return
		}
	case setting && !r.loose && name != "secret" && name != "secrets":
	case m.kind == kindPassword && !plainWord(value.Value) && !r.loose:
	case m.kind == kindPassword:
		m.level = min(m.level, ifLikely)
	default:
		m.level = ifRandom
	}
	if !isFlag(value.Value) && !isHost(value.Value) && (!strings.Contains(strings.TrimRight(value.Value, "="), "=") || random(value.Value) && setting) {
		r.take(name, m, value, ruleName)
	}
}
