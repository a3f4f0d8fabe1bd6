package redact

import (
	"encoding/json"
	"math/rand/v2"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/tooltrail/tooltrail/internal/analysis/catalogue"
)

var alphabets = map[byte]string{
	'A': "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789",
	'b': "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/",
	'B': "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567",
	'h': "0123456789abcdef",
}

var (
	slots   = regexp.MustCompile(`\{[AbBh]\d+\}`)
	secrets = regexp.MustCompile(`(?s)‹.*?›`)
	markers = regexp.MustCompile(`\[REDACTED:[a-z0-9_-]+(:[0-9a-f]{16})?\]`)
)

// generate fills the slots of a template, so that no token is written in the source.
func generate(seed uint64, template string) string {
	r := rand.New(rand.NewPCG(seed, 1))
	return slots.ReplaceAllStringFunc(template, func(slot string) string {
		n, _ := strconv.Atoi(slot[2 : len(slot)-1])
		out := make([]byte, n)
		for i := range out {
			out[i] = alphabets[slot[1]][r.IntN(len(alphabets[slot[1]]))]
		}
		return string(out)
	})
}

type example struct {
	in   Part
	want string // with █ for each marker
}

func examples(t testing.TB) []example {
	data, err := os.ReadFile("testdata/cases.txt")
	if err != nil {
		t.Fatal(err)
	}
	var out []example
	for line := range strings.Lines(string(data)) {
		where, text, ok := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		if !ok {
			continue
		}
		text = generate(uint64(len(line)), strings.ReplaceAll(text, "¶", "\n"))
		wrap := func(text string) string {
			switch where {
			case "text", "json":
				return text
			case "$":
				return object("command", text)
			}
			return object("file_path", "/srv/"+where, "content", text)
		}
		in := wrap(strings.NewReplacer("‹", "", "›", "").Replace(text))
		out = append(out, example{Part{in, where != "text"}, wrap(secrets.ReplaceAllString(text, "█"))})
	}
	return out
}

func object(pairs ...string) string {
	members := map[string]string{}
	for i := 0; i < len(pairs); i += 2 {
		members[pairs[i]] = pairs[i+1]
	}
	data, _ := json.Marshal(members)
	return string(data)
}

func mustNew(t testing.TB, o Options) *Redactor {
	r, err := New(o)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestCases(t *testing.T) {
	r := mustNew(t, Options{Key: []byte("k")})
	for _, e := range examples(t) {
		got := r.Together([]Part{e.in}).Parts[0]
		if markers.ReplaceAllString(got, "█") != e.want {
			t.Errorf("\n  in %s\n got %s\nwant %s", e.in.Data, got, e.want)
		}
	}
}

// TestProgramTable builds a command from each line of the table, and expects its secret to go.
func TestProgramTable(t *testing.T) {
	r := mustNew(t, Options{})
	first := func(list string) string { word, _, _ := strings.Cut(list, " "); return word }
	for name, rules := range catalogue.SecretRules() {
		for _, p := range rules {
			prefix := name
			for _, verb := range p.Verbs {
				prefix += " " + first(verb)
			}
			prefix += " " + first(p.Needs) + " "
			value := func(s slotted) string {
				if s.Cut == 0 {
					return "tulip"
				}
				return "'bob" + string(s.Cut) + "tulip'"
			}
			var commands []string
			for _, s := range p.Flags {
				if s.Reach == '+' {
					commands = append(commands, prefix+s.Flag+value(s))
				} else {
					commands = append(commands, prefix+s.Flag+" "+value(s))
				}
			}
			for _, s := range p.Operands {
				commands = append(commands, prefix+strings.Repeat("x ", s.Position-1)+value(s))
			}
			if p.Stdin != nil {
				commands = append(commands, "echo "+value(*p.Stdin)+" | "+prefix)
			}
			if len(commands) == 0 {
				t.Errorf("a rule for %s takes nothing", name)
			}
			for _, command := range commands {
				if got := r.Together([]Part{{object("command", command), true}}); strings.Contains(got.Parts[0], "tulip") || !strings.Contains(got.Parts[0], name) {
					t.Errorf("%s\ngave %s", command, got.Parts[0])
				}
			}
		}
	}
}
