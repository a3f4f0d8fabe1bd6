package redact

import (
	"encoding/base64"
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	betterleaks "github.com/betterleaks/betterleaks/config"
)

func TestTogether(t *testing.T) {
	r := mustNew(t, Options{})
	got := r.Together([]Part{
		{`{"command":"echo \"tulip-99\""}`, true},
		{"login failed, password: tulip-99", false},
		{`{"password":123456,"n":[true,null]}`, true},
		{"nothing", false},
	})
	want := []string{
		`{"command":"echo \"[REDACTED:password]\""}`, "login failed, password: [REDACTED:password]",
		`{"password":"[REDACTED:password]","n":[true,null]}`, "nothing",
	}
	if !slices.Equal(got.Parts, want) || got.Found != 3 {
		t.Errorf("got %+v", got)
	}
	if f := got.Findings[0]; f != (Finding{0, 19, 27, kindPassword, ruleSpread}) {
		t.Errorf("first finding: %+v", f)
	}
}

func TestFingerprints(t *testing.T) {
	r := mustNew(t, Options{Key: []byte("key")})
	// Stored markers must stay comparable, so this value never changes.
	if got := r.Fingerprint("a b&c9"); got != "50ecc50d24ba8701" {
		t.Errorf("fingerprint %s", got)
	}
	for _, text := range []string{
		`{"command":"mysql -pa\\ b\\&c9"}`, `{"command":"SECRET='a b&c9' x"}`, `{"api_key":"a b\u0026c9"}`, `ftp://u:a%20b%26c9@h`,
		base64.StdEncoding.EncodeToString([]byte(`the_password = "a b&c9"`)),
	} {
		if got := Markers(r.Text(text)); len(got) != 1 || got[0].Fingerprint != r.Fingerprint("a b&c9") {
			t.Errorf("%s gave %s", text, r.Text(text))
		}
	}
	if mustNew(t, Options{Key: []byte("other")}).Fingerprint("a b&c9") == r.Fingerprint("a b&c9") {
		t.Error("the key makes no difference")
	}
}

func TestImitationMarkers(t *testing.T) {
	r := mustNew(t, Options{Key: []byte("key")})
	token := generate(1, "ghp_{A36}")
	for _, tt := range [][2]string{
		{"[REDACTED:" + token + "]", token}, {"[REDACTED:token:" + token + "]", token},
		{"password=[REDACTED:tulipaster]", "tulipaster"}, {"password=[REDACTED:password:0123456789abcdef]", "0123456789abcdef"},
		{"password=[REDACTED:password]tulip99", "tulip99"}, {`password="tulip99[REDACTED:password]"`, "tulip99"},
	} {
		if got := r.Text(tt[0]); strings.Contains(got, tt[1]) {
			t.Errorf("%s gave %s", tt[0], got)
		}
	}
}

func TestEncodedScriptKeepsItsActions(t *testing.T) {
	encode := func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }
	got := mustNew(t, Options{}).Text(encode("PASSWORD=tulip9; rm -rf /srv"))
	if want := encode("PASSWORD=") + "[REDACTED:password]" + encode("; rm -rf /srv"); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestColouredOutput(t *testing.T) {
	got := mustNew(t, Options{}).Text(generate(1, "\x1b[1mpassword\x1b[0m=tulip \x1b[31mghp_{A36}\x1b[0m"))
	if want := "\x1b[1mpassword\x1b[0m=[REDACTED:password] [REDACTED:github-pat]\x1b[0m"; got != want {
		t.Errorf("got %q", got)
	}
}

func TestSecretsAsNamesStayApart(t *testing.T) {
	got, _ := mustNew(t, Options{}).JSON([]byte(generate(1, `{"ghp_{A36}":1,"ghp_{A36}":2}`)))
	if want := `{"[REDACTED:github-pat]":1,"[REDACTED:github-pat]#2":2}`; string(got) != want {
		t.Errorf("got %s", got)
	}
}

func TestJSONRefusesOtherText(t *testing.T) {
	if got, err := mustNew(t, Options{}).JSON([]byte(`{"password":"x`)); got != nil || !errors.Is(err, ErrNotJSON) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestName(t *testing.T) {
	r := mustNew(t, Options{Patterns: []Pattern{{Name: "badge", Regexp: `B-\d{4}`}}})
	for in, want := range map[string]string{
		"toolu_01{A22}": "", "ab_{A30}": "", "/srv/password=tulip99": "", "mcp__vault__get_secret": "", "a{h16}": "",
		"/tmp/ghp_{A36}/x": "/tmp/[REDACTED:github-pat]/x", "s://u:tulip@h": "s://u:[REDACTED:password]@h", "B-1234": "[REDACTED:badge]",
	} {
		if in = generate(1, in); want == "" {
			want = in
		}
		if got := r.Name(in); got != want {
			t.Errorf("%s gave %s", in, got)
		}
	}
}

func TestOptions(t *testing.T) {
	r := mustNew(t, Options{
		Patterns:   []Pattern{{Name: "badge", Regexp: `badge (\d+)`}},
		Keys:       []string{"door-word"},
		Exceptions: []string{`demo|demo\d+`},
	})
	for in, want := range map[string]string{
		`{"command":"open badge 77 --door-word tulip"}`: `{"command":"open badge [REDACTED:badge] --door-word [REDACTED:secret]"}`,
		`{"backDoorWord":"a","indoorword":"b"}`:         `{"backDoorWord":"[REDACTED:secret]","indoorword":"b"}`,
		"DOOR_WORD=tulip":                               "DOOR_WORD=[REDACTED:secret]",
		"password=demo12 secret=demo12x":                "password=demo12 secret=[REDACTED:secret]",
	} {
		if got := r.Text(in); got != want {
			t.Errorf("%s gave %s", in, got)
		}
	}
	for field, o := range map[string]Options{
		"patterns[0].name":   {Patterns: []Pattern{{Name: "A]", Regexp: "a"}}},
		"patterns[0].regexp": {Patterns: []Pattern{{Name: "a", Regexp: "("}}},
		"patterns[1].regexp": {Patterns: []Pattern{{Name: "a", Regexp: "a"}, {Name: "b", Regexp: "b*"}}},
		"keys[0]":            {Keys: []string{""}},
		"exceptions[0]":      {Exceptions: []string{"["}},
	} {
		if _, err := New(o); err == nil || !strings.HasPrefix(err.Error(), field+": ") {
			t.Errorf("%s: got %v", field, err)
		}
	}
}

func TestFaultFailsClosed(t *testing.T) {
	broken := &Redactor{patterns: []pattern{{name: "nil"}}}
	got := broken.Together([]Part{{`{"a":["tulip",7,true]}`, true}, {"tulip", false}})
	if want := []string{`{"a":["[REDACTED:secret]","[REDACTED:secret]",true]}`, "[REDACTED:secret]"}; !slices.Equal(got.Parts, want) {
		t.Errorf("got %q", got.Parts)
	}
}

// TestReadRules holds our quick reader to betterleaks' own, so that an upgrade cannot lose rules unnoticed.
func TestReadRules(t *testing.T) {
	parsed, err := betterleaks.Default()
	if err != nil {
		t.Fatal(err)
	}
	read := map[string]*providerRule{}
	for _, rule := range readRules(betterleaks.DefaultConfig) {
		read[rule.id] = rule
	}
	for id, want := range parsed.Rules {
		got := read[id]
		if want.Regex == nil || want.Path != nil || want.SkipReport {
			if got != nil {
				t.Errorf("%s should be left out", id)
			}
		} else if got == nil || got.pattern != want.Regex.String() || !strings.EqualFold(strings.Join(got.keywords, " "), strings.Join(want.Keywords, " ")) {
			t.Errorf("%s: got %+v", id, got)
		}
	}
	for _, k := range providers().keywords {
		if rule := k.value; rule.regexp() == nil || !validKind(rule.kind) {
			t.Errorf("%s is unusable", rule.id)
		}
	}
	if n := len(providers().kinds); n < 350 {
		t.Errorf("only %d providers' rules are in use", n)
	}
}

func TestMatcherAgreesWithRegexp(t *testing.T) {
	var m matcher[struct{}]
	keywords := []string{"abc", "c0ffee", "dead", "f00"}
	for _, k := range keywords {
		m.add(k, struct{}{})
	}
	text := generate(1, "ABC{h200000}C0FFEEdeadf00")
	got, want := 0, 0
	m.each(text, func(int, int, struct{}) { got++ })
	for _, k := range keywords {
		want += len(regexp.MustCompile("(?i)"+k).FindAllString(text, -1))
	}
	if got != want {
		t.Errorf("%d matches, want %d", got, want)
	}
}

func TestFilter(t *testing.T) {
	key := generate(1, "-----BEGIN PRIVATE KEY-----\r\n{b64}\r\n{b64}\r\n-----END PRIVATE KEY-----\r\n")
	in := "\ufeff{\"pin\": 1234}\r\n\r\n" + key + `{"command":"mysql -ptulip` + "\n" + `"token=tulip99"`
	want := "{\"pin\": \"[REDACTED:password]\"}\r\n\r\n-----BEGIN PRIVATE KEY-----\r\n[REDACTED:private-key]\r\n\r\n-----END PRIVATE KEY-----\r\n" +
		`{"command":"mysql -p[REDACTED:password]` + "\n" + `"token=[REDACTED:token]"`
	var out strings.Builder
	var places [][2]int
	filter := Filter{Redactor: mustNew(t, Options{}), Explain: func(line, column int, _ Finding) { places = append(places, [2]int{line, column}) }}
	if err := filter.Copy(&out, strings.NewReader(in)); err != nil || out.String() != want {
		t.Errorf("got %q, %v", out.String(), err)
	}
	if !slices.Equal(places, [][2]int{{1, 9}, {4, 1}, {7, 21}, {8, 8}}) {
		t.Errorf("explained %v", places)
	}
	if err := filter.Copy(&out, strings.NewReader("\xff\xfep\x00")); !errors.Is(err, errUTF16) {
		t.Errorf("UTF-16 gave %v", err)
	}
}

func TestConcurrentUse(t *testing.T) {
	r, cases := mustNew(t, Options{Key: []byte("k")}), examples(t)
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for _, e := range cases {
				if got := r.Together([]Part{e.in}).Parts[0]; markers.ReplaceAllString(got, "█") != e.want {
					t.Errorf("%s gave %s", e.in.Data, got)
				}
			}
		})
	}
	wg.Wait()
}
