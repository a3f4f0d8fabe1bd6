package redact

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/tooltrail/tooltrail/internal/analysis/catalogue"
)

// The rules, as Finding names them.
const (
	ruleProvider = "provider-token"
	ruleShape    = "vendor-key-shape"
	ruleName     = "secret-name"
	ruleNearby   = "near-secret-name"
	ruleLooks    = "password-shape"
	ruleProse    = "prose"
	ruleFlag     = "secret-flag"
	ruleProgram  = "program-argument"
	ruleStdin    = "program-input"
	ruleURL      = "url"
	ruleHeader   = "http-header"
	ruleSQL      = "sql"
	ruleCall     = "function-argument"
	ruleFile     = "secret-file"
	ruleManifest = "kubernetes-secret"
	ruleKey      = "key-material"
	ruleEncoded  = "base64"
	ruleHash     = "password-hash"
	ruleCard     = "card-number"
	rulePattern  = "user-pattern"
	ruleFault    = "fault"
	ruleSpread   = "seen-in-event"
)

// maxDepth bounds text within text: JSON in a command in JSON, and so on. At
// the limit the rules still run, on the text as it is written.
const maxDepth = 8

type span struct{ from, to int }

// finding is a secret in the text being scanned. When that text was decoded
// from another, the caller moves the span to where it was written.
type finding struct {
	span
	kind, rule string
	value      string // decoded
	quote      string // goes around the marker of a JSON number
	isName     bool   // is the whole name of a JSON member
}

// scanner holds the state of one call.
type scanner struct {
	*Redactor
	found     []finding
	known     known
	kinds     map[string]string // of the secrets to rotate, by their values
	depth     int
	inputRead int
	again     bool // the text has been scanned before, and its secrets are masks
	namesOnly bool
	call      struct{ command, path string } // of the event, which say what its output is
	nodes     []node                         // a stack of the JSON documents being read
}

var scanners = sync.Pool{New: func() any { return new(scanner) }}

func (r *Redactor) scanner() *scanner {
	s := scanners.Get().(*scanner)
	s.Redactor = r
	return s
}

// release keeps the buffers, unless they grew large, and no text.
func (s *scanner) release() {
	if cap(s.found)+cap(s.nodes) <= 1024 {
		clear(s.found[:cap(s.found)])
		*s = scanner{found: s.found[:0], nodes: s.nodes[:0]}
		scanners.Put(s)
	}
}

func (s *scanner) report(where span, value, kind, rule string) {
	if strings.Trim(value, " \t\r\n\x1a") == "" {
		return
	}
	for _, re := range s.exceptions {
		if m := re.FindStringIndex(value); m != nil && m[1]-m[0] == len(value) {
			return
		}
	}
	s.found = append(s.found, finding{span: where, kind: kind, rule: rule, value: value})
}

// trigger is what a keyword may start.
type trigger struct {
	what     topic
	programs []*program
}

type topic uint8

const (
	topicName topic = iota
	topicURL
	topicPercent
	topicScheme
	topicSQL
	topicCall
	topicManifest
	topicHash
	topicPrompt
	topicForeign
	topicList
	topicShown
	topicProgram
	topicConvention // only makes a command worth parsing
	topics
)

var triggers = sync.OnceValue(func() *matcher[trigger] {
	m := &matcher[trigger]{keywords: make([]keyword[trigger], 0, 512)}
	for what, keywords := range [...]string{
		topicName:       nameKeywords,
		topicURL:        "://|@tcp(|@unix(|:thin:",
		topicPercent:    "%2d|%2e|%5f|%3d|%3a|%2b|%20|%22",
		topicScheme:     "bearer |basic ",
		topicSQL:        "identified ",
		topicCall:       callKeywords(),
		topicManifest:   "kind: secret|kind: \"secret|stringdata:",
		topicHash:       "$2a$|$2b$|$2y$|$1$|$5$|$6$|$y$|$apr1$|$argon2",
		topicPrompt:     "assword|assphrase|chpasswd:",
		topicForeign:    strings.Join(slices.Sorted(maps.Keys(foreignWords)), "|"),
		topicList:       `, "-|, '-|,"-|,'-|- -|- "-|- '-`,
		topicShown:      "failed: |command: |command '|command \"|command `|cmd: |running: |executing: |\n+ |\n$ |\n# |run: |\nrun | -c \"| -c '|sh -c ",
		topicConvention: " -p| -u |login|user|<<<|unlock",
	} {
		for text := range strings.SplitSeq(keywords, "|") {
			if text != "" {
				m.add(text, trigger{what: topic(what)})
			}
		}
	}
	for name, rules := range catalogue.SecretRules() {
		if len(name) < 6 {
			name += " "
		}
		m.add(name, trigger{topicProgram, rules})
	}
	return m
})

// view is one text under the rules.
type view struct {
	*scanner
	format
	text string
	// done holds, for each topic, the offset up to which it has been dealt with.
	done [topics]int
	// reread counts the bytes that rules looked at in vain.
	reread int
}

// spent counts n bytes that will be read again, and reports whether that must stop.
func (v *view) spent(n int) bool {
	v.reread += max(n, 0)
	return v.reread > 4*len(v.text)+4096
}

// add reports a secret. One that is itself an action stays, from where that starts.
func (v *view) add(from, to int, kind, rule string) {
	if from >= to {
		return
	}
	if value := v.text[from:to]; !certain(rule) {
		if i := actionIn(value); i >= 0 {
			to = from + len(strings.TrimRight(value[:i], " \t\n;|&"))
		}
		if to < from+len(value) && to-from < 4 || encodesAction(value) {
			return
		}
	}
	v.report(span{from, to}, v.text[from:to], kind, rule)
}

// scan finds the secrets in text, in whatever way its format calls for.
func (s *scanner) scan(text string, f format) {
	if f.syntax == unknown && strings.HasPrefix(text, "#!") && hasAnySuffix(text[:until(text, 0, newline)], "sh") {
		f.syntax = script
	}
	switch {
	case strings.IndexByte(text, 0) >= 0:
		s.wide(text, f)
	case s.depth < maxDepth && (isWide(text, `\u0000`) || isWide(text, `\x00`)):
		before := len(s.found)
		s.depth++
		s.scan(backslashes.decode(text), f)
		s.depth--
		backslashes.locate(s.found[before:], text, 0)
	case s.depth >= maxDepth || s.namesOnly:
		s.plain(text, f)
	case f.syntax == script:
		s.command(text)
	case strings.IndexByte(text, colours.lead) >= 0:
		before := len(s.found)
		s.scan(colours.decode(text), f)
		colours.locate(s.found[before:], text, 0)
	case !looksLikeJSON(text) || !s.json(text, f):
		s.plain(text, f)
	}
}

// plain runs the rules that need no parser.
func (s *scanner) plain(text string, f format) {
	v := view{scanner: s, format: f, text: text}
	s.depth++
	before := len(s.found)
	for w := v.window(0); w.from < w.to; w = v.window(w.to) {
		triggers().each(text[w.from:w.to], func(from, to int, t trigger) { v.dispatch(w.from+from, w.from+to, t) })
		v.runs(w)
		if !s.namesOnly {
			v.cards(w)
			v.logins(w)
			v.unnamed(w)
		}
	}
	v.userRules()
	if !s.namesOnly {
		v.wholeFile()
		v.spread()
		s.spare(before, text, nil, f.syntax)
	}
	s.depth--
}

// window is the next part of the text in which a rule can find something: all
// of it, or in a long text that was scanned before, the lines around a change.
func (v *view) window(from int) span {
	const reach = 1024
	t := v.text
	if !v.again || len(t) < 4*reach {
		return span{from, len(t)}
	}
	i := strings.IndexByte(t[from:], mask)
	if i < 0 {
		return span{}
	}
	start, end := from+max(0, i-reach), from+i
	for n := 0; n >= 0 && end < len(t); n = strings.LastIndexByte(ahead(t, end, 2*reach), mask) {
		end += n + 1
	}
	if start > from {
		start = from + strings.LastIndexByte(t[from:start], '\n') + 1
	}
	return span{start, until(t, min(end+reach, len(t)), newline)}
}

func (v *view) dispatch(from, to int, t trigger) {
	if from < v.done[t.what] || v.namesOnly && t.what != topicURL {
		return
	}
	var done int
	switch t.what {
	case topicName:
		done = v.named(from, to)
	case topicURL:
		done = v.url(from, to)
	case topicPercent:
		done = v.percentEncoded(from)
	case topicScheme:
		done = v.authScheme(from, to)
	case topicSQL:
		done = v.identified(to)
	case topicCall:
		done = v.call(to)
	case topicManifest:
		done = v.manifest(from)
	case topicHash:
		done = v.cryptHash(from)
	case topicPrompt:
		done = v.answer(from, to)
	case topicForeign:
		done = v.foreign(from, to)
	case topicList:
		done = v.argumentList(from)
	case topicShown:
		done = v.shownCommand(from, to)
	case topicProgram:
		done = v.commandLine(from, to, t.programs)
	}
	v.done[t.what] = max(v.done[t.what], done)
}

func (v *view) userRules() {
	if v.keyFinder != nil && !v.namesOnly {
		v.done[topicName] = 0
		v.keyFinder.each(v.text, func(from, to int, _ struct{}) { v.dispatch(from, to, trigger{what: topicName}) })
	}
	v.userPatterns()
}

func (v *view) userPatterns() {
	for _, p := range v.patterns {
		for _, m := range p.FindAllStringSubmatchIndex(v.text, -1) {
			from, to := secretGroup(m)
			v.add(from, to, p.name, rulePattern)
		}
	}
}

// secretGroup is the first group that matched, or else the whole match.
func secretGroup(m []int) (from, to int) {
	for i := 2; i < len(m); i += 2 {
		if m[i] < m[i+1] {
			return m[i], m[i+1]
		}
	}
	return m[0], m[1]
}
