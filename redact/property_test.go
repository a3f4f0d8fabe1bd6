package redact

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"
)

// shape is a document's punctuation and constants, with a letter for each string or number.
func shape(document string) string {
	var b strings.Builder
	decoder := json.NewDecoder(strings.NewReader(document))
	decoder.UseNumber()
	for {
		token, err := decoder.Token()
		switch token.(type) {
		case string, json.Number:
			token = "v"
		}
		if err != nil {
			return b.String()
		}
		fmt.Fprint(&b, token)
	}
}

// checkProperties redacts text in every position, with no guard against panics.
func checkProperties(t *testing.T, text string) {
	keyless, keyed := &Redactor{}, &Redactor{key: []byte("k")}
	parts := []Part{{text, json.Valid([]byte(text))}, {object("command", text), true}}
	for _, file := range []string{"a.py", "a.yml", ".pgpass"} {
		parts = append(parts, Part{object("file_path", file, "content", text), true})
	}
	for _, part := range parts {
		once := keyless.scanner().together([]Part{part}).Parts[0]
		if part.JSON && (!json.Valid([]byte(once)) || shape(once) != shape(part.Data)) || utf8.ValidString(part.Data) && !utf8.ValidString(once) {
			t.Fatalf("%q was broken: %q", part.Data, once)
		}
		if _, unread := keyed.Seen(Shown{Part: part, Input: parts[1].Data, Limit: 1 << 24}); unread > 0 { // which a panic gives
			t.Fatalf("%d bytes of %q were not read", unread, part.Data)
		}
		Conceals(once)
		if !part.JSON && strings.Count(once, "\n") != strings.Count(text, "\n") {
			t.Fatalf("%q lost lines: %q", text, once)
		}
		if twice := keyed.scanner().together([]Part{{once, part.JSON}}).Parts[0]; twice != once {
			t.Fatalf("%q\n once: %q\ntwice: %q", part.Data, once, twice)
		}
	}
}

// texts is the cases as they were written, without the JSON around them.
func texts(t testing.TB) []string {
	var out []string
	for _, e := range examples(t) {
		var input struct{ Command, Content string }
		if _ = json.Unmarshal([]byte(e.in.Data), &input); input.Command+input.Content != "" {
			out = append(out, input.Command+input.Content)
		}
		out = append(out, e.in.Data)
	}
	return out
}

func FuzzRedact(f *testing.F) {
	for _, text := range texts(f) {
		f.Add(text)
	}
	f.Fuzz(checkProperties)
}

var noise = strings.Split("\" ' ` \\ \n \r\n \t $ ( ) [ ] { } < > : = , ; | & @ % / - # é \x1b \x1a $( ${ [REDACTED:token]", " ")

var splices = flag.Int("splices", 3000, "how many spliced cases to try")

// TestSplices joins pieces of the cases, which cuts every construct at every place.
func TestSplices(t *testing.T) {
	r, all := rand.New(rand.NewPCG(1, 1)), texts(t)
	for range *splices {
		var text string
		for range 1 + r.IntN(3) {
			piece := all[r.IntN(len(all))]
			piece = piece[r.IntN(len(piece))*r.IntN(2):]
			text += piece[:len(piece)-r.IntN(len(piece))*r.IntN(2)]
		}
		for range r.IntN(4) {
			i := r.IntN(len(text) + 1)
			text = text[:i] + noise[r.IntN(len(noise))] + text[min(i+r.IntN(2), len(text)):]
		}
		checkProperties(t, text)
	}
}

// hostile inputs are a unit repeated to the size wanted.
var hostile = []string{
	"a", "password=", "token=$", `password="`, "password ", "password:\n ", "<password>", "(", "$(", "[", `{"a":`, `"a",`, "mysql ", "'mysql', ",
	"a://", "a://b:c", "%2d", "%252d", "4", "4111 ", "ghp_", "key.", "login(", "kind: Secret\n", "Bearer ", "$6$", "sudo ", "eval ", "echo a|",
	"a,password\n", "identified ", "github={A40} ", "{b1000}", "{b64}\n", "PASSWORD={A12}\n", "cookie: ", `\`, "[REDACTED:", "[REDACTED:token]", "-p ", `"$a"b`,
	"密码", "密码：{A12} ", "a:b@", "user Tulip2020! ", `"a", "-p", `, "- -p\n", "Command failed: a ", "secrets:\n ", "| password |\n|--|\n", "a\x00",
	"A{h6}_PASSWORD=tulip99; $a ", "connect(", "password=rm -rf ", "TOKEN={A12}; git a $TOKEN $(echo $TOKEN | cat) ", "for a in $b ",
}

func hostileText(unit string, size int) string {
	return generate(1, strings.Repeat(unit, size/len(generate(1, unit))))
}

func TestManySecrets(t *testing.T) {
	const n = 10_000
	text := hostileText("PASSWORD={A12}\n", n*22)
	got := (&Redactor{}).Together([]Part{{Data: text}, {Data: strings.ReplaceAll(text, "PASSWORD=", "saw ")}})
	if got.Found != 2*n {
		t.Errorf("found %d secrets, want %d", got.Found, 2*n)
	}
}

func TestHostileInputHidesNothing(t *testing.T) {
	token := generate(2, "ghp_{A36}")
	for _, unit := range hostile {
		text := hostileText(unit, 20_000) + "\n" + token
		for _, part := range []Part{{Data: text}, {object("command", text), true}} {
			if strings.Contains((&Redactor{}).scanner().together([]Part{part}).Parts[0], token[4:]) {
				t.Errorf("a token after many of %q stays", unit)
			}
		}
	}
}

// BenchmarkHostile shows linear time: the two sizes have about the same MB/s.
func BenchmarkHostile(b *testing.B) {
	for _, unit := range hostile {
		for _, size := range []int{100_000, 1_000_000} {
			text := hostileText(unit, size)
			parts := []Part{{Data: text}, {object("command", text), true}, {object("file_path", "a.yml", "content", text), true}}
			b.Run(fmt.Sprintf("%q/%d", unit, size), func(b *testing.B) {
				b.SetBytes(3 * int64(size))
				for b.Loop() {
					Conceals((&Redactor{}).Together(parts).Parts[1])
				}
			})
		}
	}
}

// BenchmarkEvent is what the collector asks for one ordinary call.
func BenchmarkEvent(b *testing.B) {
	r := &Redactor{key: []byte("k")}
	parts := []Part{
		{`{"command":"cd /srv/shop && go test ./internal/orders/... 2>&1 | tail -20","description":"Run the order tests"}`, true},
		{`{"effort":{"level":"high"},"duration_ms":55}`, true},
	}
	b.ReportAllocs()
	for b.Loop() {
		r.Together(parts)
		r.Name("/home/deploy/projects/shop")
	}
}
