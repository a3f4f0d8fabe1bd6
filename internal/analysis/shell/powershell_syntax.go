package shell

import "strings"

// A psPipeline is one statement of PowerShell.
type psPipeline []psStage

// A psStage is a command, an expression, or the left side of an assignment.
type psStage struct {
	words     []psWord
	redirects []psRedirect
	command   bool // the first word names what is run
	assigns   bool // the next stage is the value
}

type psRedirect struct {
	op string
	psWord
}

type psWord struct {
	Word
	bare   bool         // it starts with no quote, variable or bracket
	listed bool         // a comma joins it to the word before
	block  bool         // it is a { … }
	inner  []psPipeline // the statements in its brackets
}

const (
	maxPowerShellWords = 10 * maxCommands

	psKeywords = "if elseif else for foreach while do until switch default try catch finally trap function filter " +
		"param begin process end break continue"
	// Other .NET methods can do anything, and no rule can tell what.
	psPlainMethods = "trim trimstart trimend split join replace substring contains containskey startswith endswith indexof " +
		"tostring tolower toupper padleft padright equals add adddays addhours addminutes addseconds round floor ceiling " +
		"min max abs format match matches ismatch escape isnullorempty isnullorwhitespace gettype getenumerator where " +
		"getfilename getextension getdirectoryname getfullpath gettemppath combine parameter cmdletbinding"
)

// PowerShell takes typographic quotes and dashes for the plain ones.
var psTypography = strings.NewReplacer("‘", "'", "’", "'", "‚", "'", "‛", "'", "“", `"`, "”", `"`, "„", `"`,
	"–", "-", "—", "-", "―", "-", "\u00a0", " ", "\r\n", "\n", "\r", "\n")

// A psReader takes PowerShell apart. What it cannot read makes its script incomplete.
type psReader struct {
	script *Script
	rest   string
	depth  int
}

func (r *psReader) eat(prefix string) (ok bool) {
	r.rest, ok = strings.CutPrefix(r.rest, prefix)
	return ok
}

func (r *psReader) next(n int) (text string) {
	n = min(n, len(r.rest))
	text, r.rest = r.rest[:n], r.rest[n:]
	return text
}

func (r *psReader) at(set string) bool { return r.rest != "" && strings.IndexByte(set, r.rest[0]) >= 0 }

// until takes the text before the first byte of a set.
func (r *psReader) until(set string) string {
	if n := strings.IndexAny(r.rest, set); n >= 0 {
		return r.next(n)
	}
	return r.next(len(r.rest))
}

// through takes the text before closing, and drops closing.
func (r *psReader) through(closing string) string {
	text, rest, closed := strings.Cut(r.rest, closing)
	r.rest = rest
	r.require(closed)
	return text
}

func (r *psReader) require(ok bool) { r.script.Incomplete = r.script.Incomplete || !ok }

// spend counts a word or a part of one, and ends the text at a limit.
func (r *psReader) spend() {
	r.script.words++
	if r.script.words > maxPowerShellWords || r.depth > maxNesting {
		r.rest, r.script.Incomplete = "", true
	}
}

// space skips blanks and comments, and with lines also line ends.
func (r *psReader) space(lines bool) {
	for {
		switch {
		case r.at(" \t\f\v"), lines && r.at("\n"):
			r.next(1)
		case r.eat("`\n"):
		case r.eat("<#"):
			r.through("#>")
		case r.at("#"):
			r.until("\n")
		default:
			return
		}
	}
}

// statements reads up to the closing bracket, or with none to the end. In a
// hash table, each statement starts with a key.
func (r *psReader) statements(closing string, table bool) (list []psPipeline) {
	r.depth++
	defer func() { r.depth-- }()
	for {
		r.spend()
		r.space(true)
		switch {
		case r.rest == "":
			r.require(closing == "")
			return list
		case closing != "" && r.eat(closing):
			return list
		case r.eat(";"), r.eat("&&"), r.eat("||"):
		case r.at(")}|"):
			r.next(1)
			r.require(false)
		default:
			list = append(list, r.pipeline(table))
		}
	}
}

func (r *psReader) pipeline(key bool) (p psPipeline) {
	for {
		stage := r.stage(key && p == nil)
		p = append(p, stage)
		r.space(true)
		if !stage.assigns && (strings.HasPrefix(r.rest, "||") || !r.eat("|")) {
			return p
		}
		r.space(true)
		r.require(r.rest != "")
	}
}

func (r *psReader) stage(key bool) (s psStage) {
	s.command = r.eat("&") || r.eat(". ")
	keyword, listed := false, false
	for {
		r.spend()
		r.space(listed)
		if r.rest == "" || r.at("\n;|)}") || strings.HasPrefix(r.rest, "&&") || r.eat("&") {
			return s
		}
		if r.eat(",") {
			listed = true
			continue
		}
		if r.redirect(&s) {
			continue
		}
		if !s.command && (r.eat("=") || len(s.words) == 1 && r.eat("in ")) {
			s.assigns = true
			return s
		}
		w := r.word(!s.command && (key || len(s.words) > 0 || r.at("$[")))
		w.listed, listed = listed, false
		if len(s.words) == 0 && !s.command && !key && w.bare {
			name := strings.ToLower(w.Value)
			if Listed("return throw exit", name) {
				continue
			}
			keyword = Listed(psKeywords, name)
			s.command = !keyword && strings.Trim(name, "0123456789.+-!") != "" && name[0] != '-' && name[0] != '!'
		}
		s.words = append(s.words, w)
		if w.block && (keyword || w.inner != nil && len(s.words) > 1 && !s.command) {
			return s // a statement can follow on the same line
		}
	}
}

// redirect reads >, >>, 2> or *>&1, if one is next.
func (r *psReader) redirect(s *psStage) bool {
	if r.at("123456*") && strings.HasPrefix(r.rest[1:], ">") {
		r.next(1)
	}
	op := ">"
	switch {
	case r.eat(">&"):
		r.next(1)
		return true
	case r.eat(">>"):
		op = ">>"
	case !r.eat(">"):
		return false
	}
	r.space(false)
	target := r.word(false)
	r.require(target.Value != "")
	s.redirects = append(s.redirects, psRedirect{op, target})
	return true
}

// word reads one word. In an expression it also ends at "=".
func (r *psReader) word(expression bool) psWord {
	w := psWord{bare: !r.at(`'"$@([{`), block: r.at("{")}
	var b builder
	ends := " \t\f\v\n;|&,)}>"
	if expression {
		ends += "="
	}
	member := "" // the plain text just before
	for first := true; r.rest != "" && !r.at(ends); first = false {
		r.spend()
		before := member
		member = ""
		switch {
		case !first && (r.at("{") || w.bare && r.at("(")):
			return w.with(&b)
		case r.eat("@'\n"):
			if !r.eat("'@") {
				b.literalText(r.through("\n'@"))
			}
		case r.eat("@\"\n"):
			r.expandable(&w, &b, "\n\"@")
		case r.eat("'"):
			b.literalText(r.through("'"))
			if r.at("'") {
				b.literalText("'")
			}
		case r.eat(`"`):
			r.expandable(&w, &b, `"`)
		case r.eat("@{"):
			r.group(&w, &b, "}", true)
		case r.eat("{"):
			r.group(&w, &b, "}", false)
			return w.with(&b)
		case r.eat("@("):
			r.group(&w, &b, ")", false)
		case r.eat("("):
			r.require(first || plainCall(before))
			r.group(&w, &b, ")", false)
		case r.at("$"):
			r.dollar(&w, &b)
		case r.eat("`"):
			b.literalText(r.escape())
		default:
			member = r.next(1) + r.until(ends+"'\"`$({")
			b.literalText(member)
		}
		if first && !expression && !w.bare && !b.dynamic && len(b.value) > 0 && b.value[0] != '[' && r.at("-") {
			break // a quoted argument ends with its quote
		}
	}
	return w.with(&b)
}

// plainCall reports whether a parenthesis is harmless after some plain text, as
// it is after an operator or a cast. With no text, it calls a computed method.
func plainCall(before string) bool {
	name := before[strings.LastIndexAny(before, ".:[")+1:]
	if name == before {
		return before != ""
	}
	return strings.HasSuffix(name, "]") || Listed(psPlainMethods, strings.ToLower(name))
}

func (w psWord) with(b *builder) psWord {
	w.Word = Word{Value: string(b.value), Dynamic: b.dynamic, pieces: b.pieces}
	return w
}

// literalText adds text without a place in the source, which only redaction needs.
func (b *builder) literalText(text string) { b.add(text, 0, 0, bare) }

// expandable reads text in double quotes.
func (r *psReader) expandable(w *psWord, b *builder, closing string) {
	if len(closing) > 1 && r.eat(closing[1:]) {
		return
	}
	for r.rest != "" {
		switch {
		case closing == `"` && r.eat(`""`):
			r.spend()
			b.literalText(`"`)
		case r.eat(closing):
			return
		case r.at("$"):
			r.spend()
			r.dollar(w, b)
		case r.eat("`"):
			r.spend()
			b.literalText(r.escape())
		default:
			from := r.rest
			for r.next(1); r.rest != "" && !r.at("$`") && !strings.HasPrefix(r.rest, closing); {
				r.next(1)
			}
			b.literalText(from[:len(from)-len(r.rest)])
		}
	}
	r.require(false)
}

func (r *psReader) escape() string {
	c := r.next(1)
	if n := strings.Index("nrt", c); n >= 0 && c != "" {
		return "\n\r\t"[n : n+1]
	}
	r.require(c != "u" || !r.at("{"))
	return c
}

// group reads what is in brackets. Its word stands for it as Bash would write it.
func (r *psReader) group(w *psWord, b *builder, closing string, table bool) {
	inner := r.statements(closing, table)
	w.inner = append(w.inner, inner...)
	if len(inner) == 1 && len(inner[0]) == 1 && !w.block {
		if only := inner[0][0]; !only.command && len(only.words) == 1 && !only.words[0].Dynamic && len(only.words[0].Value) < 4096 {
			b.literalText(only.words[0].Value)
			return
		}
	}
	b.expansion("$(…)", 0, 0, bare)
}

// dollar reads a variable, whose name has no case, or a subexpression.
func (r *psReader) dollar(w *psWord, b *builder) {
	var name string
	switch {
	case r.eat("$("):
		r.group(w, b, ")", false)
		return
	case r.eat("${"):
		name = r.through("}")
	default:
		r.next(1)
		name = r.next(len(r.rest) - len(strings.TrimLeftFunc(r.rest, psNameRune)))
	}
	name = strings.ToLower(name)
	switch name {
	case "":
		b.literalText("$")
	case "home", "env:home", "env:userprofile":
		b.expansion("${HOME}", 0, 0, bare)
	case "pwd":
		b.expansion("${PWD}", 0, 0, bare)
	case "null":
		b.literalText("/dev/null")
	default:
		b.expansion("${"+name+"}", 0, 0, bare)
	}
}

func psNameRune(c rune) bool {
	return c == '_' || c == ':' || c >= '0' && c <= '9' || c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z'
}
