package redact

import (
	"regexp"
	"strings"
	"sync"

	betterleaks "github.com/betterleaks/betterleaks/config"

	"github.com/pelletier/go-toml/v2"
)

// providerRule is one of betterleaks' rules. Only its pattern and keywords are
// used: its filters, allowlists and live validation are not.
type providerRule struct {
	id, kind, pattern string
	keywords          []string
	regexp            func() *regexp.Regexp
}

type providerSet struct {
	matcher[*providerRule]
	kinds map[string]bool
}

// supersededRules match whole commands, URLs or files, where our own rules take the secret alone.
var supersededRules = &list{words: `private-key jwt-base64 gcp-service-account slack-webhook-url microsoft-teams-webhook
	sidekiq-sensitive-url`}

var providers = sync.OnceValue(func() *providerSet {
	set := &providerSet{kinds: map[string]bool{}}
	for _, rule := range readRules(betterleaks.DefaultConfig) {
		rule.kind, _, _ = strings.Cut(rule.id, ".")
		if supersededRules.has(rule.kind) || hasAnyPrefix(rule.kind, "generic-", "curl-", "gcp-application") ||
			hasAnySuffix(rule.kind, "-id", "-connection-string", "-public-key", "-pub-key") {
			continue
		}
		rule.regexp = sync.OnceValue(func() *regexp.Regexp {
			// The original misses a token that is followed by ",", ")" or "&".
			return regexp.MustCompile(strings.ReplaceAll(rule.pattern, `(?:\\?['"\x60]|[\s;]|\\[nr]|$)`, `(?:\W|$)`))
		})
		set.kinds[rule.kind] = true
		for _, keyword := range rule.keywords {
			if len(keyword) >= minKeyword {
				set.add(strings.ToLower(keyword), rule)
			}
		}
	}
	return set
})

// readRules picks the rules that report by content alone out of betterleaks' TOML.
func readRules(text string) (rules []*providerRule) {
	var config struct {
		Rules []struct {
			ID, Regex, Path string
			Keywords        []string
			SkipReport      bool
		}
	}
	if err := toml.Unmarshal([]byte(text), &config); err != nil {
		panic(err) // the text is compiled in
	}
	for _, r := range config.Rules {
		if r.Regex != "" && r.Path == "" && !r.SkipReport {
			rules = append(rules, &providerRule{id: r.ID, pattern: r.Regex, keywords: r.Keywords})
		}
	}
	return rules
}

const (
	// providerLead is how far before a token a rule may look for the provider's name.
	providerLead = 64
	maxToken     = 4096
)

// providerTokens runs the rules whose keywords are in or just before a run.
func (v *view) providerTokens(from, to int) (end int) {
	t := v.text
	end = to + until(ahead(t, to, maxToken), 0, space|quote)
	start := from - min(len(lineBefore(t, from)), providerLead)
	if at(t, from-1) == '\\' {
		start = from + 1
	}
	var tried map[*providerRule]int // up to where each rule has seen every token
	providers().each(t[start:end], func(hit, hitEnd int, rule *providerRule) {
		// Long random text holds every short keyword somewhere.
		inWord := is(at(t, start+hit-1), lower|digit) || end-start > maxBack && is(at(t, start+hit-1), upper)
		if hitEnd-hit < 6 && is(t[start+hit], letter) && hit > 0 && inWord && !hasFold(t, start+hit-2, "-p") || start+hit < tried[rule] {
			return
		}
		if tried == nil {
			tried = map[*providerRule]int{}
		}
		window := span{start + max(0, hit-2*providerLead), min(end, start+hit+2*maxToken)}
		if tried[rule] = end; window.to < end {
			tried[rule] = window.to - maxToken
		}
		v.providerRule(rule, window)
	})
	return end
}

func (v *view) providerRule(rule *providerRule, window span) {
	t := v.text
	for _, m := range rule.regexp().FindAllStringSubmatchIndex(t[window.from:window.to], -1) {
		from, to := secretGroup(m)
		named := from > m[0]+1 // the rule went by a name beside the token, and not by its prefix
		from, to = window.from+from, window.from+to
		token := t[from:to]
		if oddness(token) < 30 && len(token) < 60 && !has(token, digit) && has(token, lower) || containsFold(token, "xxxxxxxx") || strings.HasSuffix(token, "EXAMPLE") ||
			named && (v.namesOnly || !random(token) || v.identifierAt(from) || isPath(token)) {
			continue
		}
		if is(t[to-1], tokenChar) {
			to += skip(ahead(t, to, maxBack), 0, tokenChar)
		}
		v.add(from, to, rule.kind, ruleProvider)
	}
}

// identifierAt reports whether the value at i is given as an id, a hash or the like.
func (v *view) identifierAt(i int) bool {
	if i == 0 {
		return v.identifier
	}
	lead := strings.TrimRight(behind(v.text, i, maxName), " \t\\\"':=")
	return at(v.text, i-1) == '@' || v.namesIdentifier(lead[skipBack(lead, len(lead), nameChar):])
}
