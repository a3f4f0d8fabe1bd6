package redact

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tooltrail/tooltrail/internal/analysis/catalogue"
	"github.com/tooltrail/tooltrail/internal/analysis/shell"
)

// Redaction must not hide an action. This file tells a value that is one, and a
// place in which a value acts, in any language.

var (
	destructiveVerbs = &list{words: "delete del drop destroy remove rm rmi rb stop kill terminate purge prune truncate uninstall disable drain push restart wipe unlink"}
	// targetWords come right before what is acted on.
	targetWords = &list{words: "table database schema into truncate exists eval > >> run:"}

	statement = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(?i:update\s+\S+\s+set\s|insert\s+into\s|select\s.*(\bfrom\s|\()|(grant|revoke)\s.+\s(to|from)\s|copy\s+\S+\s+(to|from)\s|` +
			`(alter|create)\s+(table|user|role|database|system|function)\s)|^[\w$]*[a-z_]{2}(\.\w*[a-z]{3}\w*\(|[a-z_]{2}\(["'])`)
	})
)

// isDestructive reports whether an argument starts with such a verb, as "--delete" and "terminate-instances" do.
func isDestructive(arg string) bool {
	arg = strings.TrimPrefix(arg, "--")
	end := skip(arg, 0, letter)
	return arg == "-delete" || destructiveVerbs.has(arg[:end]) || at(arg, end) == ':' && destructiveVerbs.has(arg[end+1:])
}

// actionIn is where a command, a statement or a call starts in value, or -1.
func actionIn(value string) int {
	if len(value) < 12 && needsNoArgument(strings.ToLower(value)) {
		return 0
	}
	if !strings.ContainsAny(value, " \t\n(") && !strings.Contains(value, "IFS") {
		return -1
	}
	leads := true
	for i := 0; i < min(len(value), maxLine); i++ {
		if c := value[i]; strings.IndexByte(operators, c) >= 0 || is(c, blank) {
			leads = leads || !is(c, blank)
			continue
		}
		rest := untilOperator(ahead(value, i, maxBack))
		word := rest[:until(rest, 0, blank)]
		if next := strings.TrimLeft(rest[len(word):], " \t"); startsAction(rest, leads) || destructiveVerbs.has(word) && hasAnyPrefix(next, "table ", "database ", "schema ", "from ") {
			return i
		}
		if leads = strings.Contains(word, "*/"); leads { // the name stood in a comment, which ends here
			word = word[:strings.Index(word, "*/")+2]
		}
		i += len(word) - 1
	}
	return -1
}

const operators = ";|&\n"

func untilOperator(text string) string {
	if end := strings.IndexAny(text, operators); end >= 0 {
		return text[:end]
	}
	return text
}

// encodesAction reports whether value is the base64 of one.
func encodesAction(value string) bool {
	if len(value) < 8 || len(value) > maxLine || !all(strings.TrimRight(value, "="), base64Char) {
		return false
	}
	decoded := decodeBase64(value)
	return isText(decoded) && actionIn(decoded) == 0
}

// startsAction reports whether text is a command. One that leads its line needs less proof.
func startsAction(text string, leads bool) bool {
	words := strings.Fields(strings.ReplaceAll(strings.ReplaceAll(untilOperator(text), "${IFS}", " "), "$IFS", " "))
	if len(words) == 0 {
		return false
	}
	name, args := strings.TrimPrefix(words[0], "!"), words[1:] // as in git's aliases
	if end := skip(text, 0, nameChar); leads && (at(text, end) == '(' || len(args) > 0) && oddness(text[:end]) < 45 && statement().MatchString(text) {
		return true
	}
	if leads && (launches(name) && len(args) > 0 || needsNoArgument(name)) || !leads && launches(name) && (isPath(name) || catalogue.Of(name).Database) {
		return true
	}
	if len(args) == 0 {
		return leads && shell.IsShell(name)
	}
	aimed := slices.ContainsFunc(args, func(arg string) bool {
		return isFlag(arg) && !has(arg[:min(len(arg), 4)], digit) && worded(arg) || isPath(arg) || isURL(arg) || isHost(arg[:skip(arg, 0, nameChar)])
	})
	if isProgram(name) {
		return aimed
	}
	// In "PASSWORD=swordfish psql -h db" the command starts at the second word.
	stem, _, _ := strings.Cut(name, ".")
	unlisted := all(stem, lower|dash|underscore) && !launches(args[0]) && (aimed || destructiveVerbs.has(args[0]))
	return leads && (isPath(name) || destructiveVerbs.has(name) || unlisted)
}

// launches reports whether a word can only be the name of a program.
func launches(word string) bool {
	return isProgram(word) && !isEverydayWord(word) && len(word) > 1 || hasAnyPrefix(word, "./", "/bin/", "/usr/")
}

// runners are the functions that run or remove what they are given.
var runners = []string{
	"system(", "popen(", "execsync(", "execfile(", "execfilesync(", "spawn(", "spawnsync(", "eval(", " exec(", "_exec(", "process.exec(", "').exec(", "\").exec(",
	"runtime().exec(", "passthru(", "subprocess.run(", "subprocess.call(", "check_output(", "check_call(", "exec.command(", "execute(",
	"rmtree(", "os.remove(", "removeall(", "unlink(", "unlinksync(", "rmsync(", "rm_rf(",
}

// inAction reports whether t[from:to], a value or the variable that holds one,
// is run or says what is acted on. In code, only a string can hold a command.
func inAction(t string, from, to int, s syntax) bool {
	lead, rest := lineBefore(t, from), ahead(t, to, maxName)
	rest = strings.TrimLeft(rest[:until(rest, 0, space)], "})")
	if hasAnySuffix(" "+strings.TrimRight(lead, "\"'`[${ "), runners...) || hasAnySuffix(lead, `"-c", `, `'-c', `) {
		return true
	}
	// The string that starts a call's arguments may be a statement, or name a program, that the later ones complete.
	if first := strings.IndexAny(lead, `"'`); s == code && first > 0 && hasAnySuffix(lead, ", ", "% ") {
		verb := lead[first+1 : skip(lead, first+1, letter)]
		if isFileTool(verb) || destructiveVerbs.has(verb) && !has(verb, lower) && at(lead, first+1+len(verb)) == ' ' {
			return true
		}
	}
	if joined, ok := strings.CutSuffix(strings.TrimRight(lead, " "), "+"); ok { // "DROP TABLE " + name
		joined = strings.TrimRight(joined, " ")
		lead = strings.TrimSuffix(strings.TrimSuffix(joined, `"`), "'")
	}
	if open := strings.LastIndex(lead, "${"); open >= 0 && hasAnySuffix(lead, "-", "=", "+", "!") && !strings.ContainsAny(lead[open:], "} ") { // ${NAME:-default}
		lead = lead[:open]
	} else if hasAnySuffix(lead, " :", " @") { // a variable of SQL
		lead = lead[:len(lead)-1]
	}
	lead = strings.TrimRight(strings.TrimSuffix(lead, "$("), "${")
	if open := openQuote(lead); open != 0 && !is(at(lead, len(lead)-1), quote) && has(lead[strings.LastIndexByte(lead, open):], blank) {
		lead = lead[strings.LastIndexByte(lead, open)+1:]
	} else if s == code && open == 0 {
		return false
	}
	lead = lead[strings.LastIndexAny(lead, ";|&(")+1:]
	start := strings.LastIndexAny(lead, " \t>") + 1
	prefix, words := strings.Trim(lead[start:], "\"'`\\"), strings.Fields(lead[:start])
	authority, _, _ := strings.Cut(rest, "/")
	switch {
	case strings.Contains(authority, "@"):
		return false
	case hasAnySuffix(prefix, "://", "@"), at(rest, 0) == '.' && isHost("a"+rest[:skip(rest, 0, nameChar)]), prefix == "of=":
		return true
	case len(words) == 0:
		return prefix == "./"
	}
	previous, program := words[len(words)-1], words[0]
	if i := slices.IndexFunc(words, func(w string) bool { return isProgram(w) && !isWrapper(w) }); i >= 0 {
		program = words[i]
	}
	if flag, rest, ok := strings.Cut(prefix, "="); ok && isFlag(flag) {
		previous, prefix = flag, rest
	}
	if !all(prefix, nameChar|plusSlash) && !strings.HasSuffix(prefix, "/") || strings.HasPrefix(prefix, "-") {
		return false
	}
	destroys := (slices.ContainsFunc(words, isDestructive) || slices.Contains(words, "install")) && program != "echo"
	if targetFlags.has(previous) && !isTextTool(program) { // its verb may follow
		tail := untilOperator(ahead(t, to, maxName))
		destroys = destroys || slices.ContainsFunc(strings.Fields(tail), isDestructive)
	}
	asks := new(Redactor).classify(previous)
	switch {
	case catalogue.Of(previous).Operands == "connect", shell.Listed(catalogue.Of(program).Hosts, previous), isAimed(program) && hasAnyPrefix(rest, ":", `":`):
		return true // a host
	case isFileTool(program), catalogue.Of(previous).Interpreter, runsOperand(previous), targetWords.has(previous) && (destroys || !has(previous, lower) || previous == "eval" || previous == "run:"):
		return !strings.HasPrefix(previous, "<<")
	case isFlag(previous):
		p, known := catalogue.Lookup(program)
		isSwitch := known && len(previous) == 2 && !shell.Listed(p.Valued, previous) && catalogue.SecretRules()[program] == nil
		return destroys && (aims(previous) || isSwitch) && program != "curl" || takesCode(program, previous)
	}
	return destroys && asks.kind != kindPassword && !strings.EqualFold(previous, "by") && !hasAnySuffix(previous, ":", "=")
}

// holderOf is the variable that is given the value at i, or "".
func holderOf(t string, i int) string {
	lead := strings.TrimRight(behind(t, i, maxName), " \\\"'`${")
	name := strings.TrimRight(lead, ":=?")
	if len(name) == len(lead) {
		return ""
	}
	name = strings.TrimRight(name, " ")
	return name[skipBack(name, len(name), identChar):]
}

// actingVariables marks those of the holders that act somewhere in t, themselves or through copies.
func actingVariables(t string, holders map[string]bool, run map[string]bool, s syntax) {
	origins := make(map[string]string, len(holders))
	for name := range holders {
		origins[name] = name
	}
	delete(origins, "")
	// A function may use a copy above the line that makes it.
	for pass, known := 0, 0; pass < 2 && known < len(origins); pass++ {
		known = len(origins)
		eachRun(t, 0, identChar, 1, func(from, to int) {
			if strings.IndexByte("${([+,=%!:@", at(t, skipBack(t, from, blank)-1)) < 0 {
				return
			}
			origin := origins[t[from:to]]
			if origin == "" || holders[origin] {
				return
			}
			if copied := holderOf(t, from); origins[copied] == "" && copied != "" && strings.Contains(behind(t, from, 6), "=") {
				origins[copied] = origin
			}
			expands := hasAnySuffix(t[:from], "$", "{", "{!", " :", " @", "$(", "(", "[", "+", "+ ", ", ", "% ")
			holders[origin] = run[t[from:to]] || expands && inAction(t, from, to, s)
		})
	}
}

// spare withdraws the findings from the first on whose value then acts, through
// its variable. One that looks like a real secret goes even so, and Conceals tells of it.
func (s *scanner) spare(first int, t string, run map[string]bool, in syntax) {
	if len(s.found) == first {
		return
	}
	showable := func(f finding) bool { return !certain(f.rule) && !opaque(f.value) && !striking(f.value) }
	holders := map[string]bool{}
	for _, f := range s.found[first:] {
		if showable(f) {
			holders[holderOf(t, f.from)] = false
		}
	}
	actingVariables(t, holders, run, in)
	kept := slices.DeleteFunc(s.found[first:], func(f finding) bool {
		return holders[holderOf(t, f.from)] && showable(f)
	})
	s.found = s.found[:first+len(kept)]
}

// certain reports whether a rule goes by the secret itself, and not by its place.
func certain(rule string) bool {
	return rule == ruleProvider || rule == ruleShape || rule == ruleKey || rule == rulePattern || rule == ruleCard || rule == ruleHash
}

// variablesRun lists the variables that stand where a program does.
func variablesRun(parsed *shell.Script) (names map[string]bool) {
	for _, c := range parsed.Commands {
		if name := strings.TrimLeft(c.Name.Value, "${"); c.Name.Dynamic {
			if names == nil {
				names = map[string]bool{}
			}
			names[name[:skip(name, 0, identChar)]] = true
		}
	}
	return names
}
