package redact

import (
	"slices"
	"strings"
	"testing"
)

func TestSeen(t *testing.T) {
	r := mustNew(t, Options{Key: []byte("k"), Patterns: []Pattern{{Name: "badge", Regexp: `B-\d{4}`, Private: true}}})
	token, image := generate(1, "ghp_{A36}"), generate(2, "{b3000}")
	tulip := []Marker{{kindPassword, r.Fingerprint("tulip")}}
	for name, tt := range map[string]struct {
		shown  Shown
		want   []Marker
		unread int
	}{
		"a prompt":        {shown: Shown{Part: Part{Data: "use " + token + " or " + token + " for B-1234"}}, want: []Marker{{"github-pat", r.Fingerprint(token)}}},
		"a response":      {shown: Shown{Part: Part{object("stdout", "db:5432:*:app:tulip\n"), true}, Input: object("command", "cat .pgpass")}, want: tulip},
		"numbered lines":  {shown: Shown{Part: Part{Data: "     1→[db]\n     2→password = tulip\n"}, Input: object("file_path", "a.ini")}, want: tulip},
		"code":            {shown: Shown{Part: Part{Data: "1\tpassword = tulip\n"}, Input: object("file_path", "a.py")}},
		"a marker":        {shown: Shown{Part: Part{Data: "password=[REDACTED:password]"}}},
		"an image":        {shown: Shown{Part: Part{`[{"data":"` + image + `"},{"text":"password=tulip"}]`, true}}, want: tulip},
		"a cut secret":    {shown: Shown{Part: Part{Data: strings.Repeat(" ", 188) + "password=tulip"}}, unread: len("password=tulip")},
		"a long response": {shown: Shown{Part: Part{object("a", "password=tulip"+strings.Repeat(" ", 200), "b", token), true}}, want: tulip, unread: 14 + len(token)},
	} {
		tt.shown.Limit = 200
		if got, unread := r.Seen(tt.shown); !slices.Equal(got, tt.want) || unread != tt.unread {
			t.Errorf("%s: got %v and %d bytes unread", name, got, unread)
		}
	}
}

func TestSecretsAreCountedWithoutAKey(t *testing.T) {
	got := mustNew(t, Options{}).Together([]Part{{Data: "password=tulip99 pwd=aster88 password=tulip99"}}).Secrets
	if want := []Marker{{Kind: kindPassword}, {Kind: kindPassword}}; !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}
