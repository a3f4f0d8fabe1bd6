package redact

import (
	"crypto/rand"
	"strings"
	"testing"
)

func TestLongAndCutCommands(t *testing.T) {
	r, err := New(Options{})
	if err != nil {
		t.Fatal(err)
	}
	secret := "q7" + rand.Text()
	for _, form := range []string{
		`{"command":"export DB_PASSWORD=SECRET[CUT:99]"}`,
		`{"command":"cat > f <<E\n` + strings.Repeat(`a line of data\n`, 100_000) + `E\nmysql -u app -pSECRET; git push"}`,
	} {
		got, err := r.JSON([]byte(strings.Replace(form, "SECRET", secret, 1)))
		if want := strings.Replace(form, "SECRET", "[REDACTED:password]", 1); err != nil || string(got) != want {
			t.Errorf("%.40s ends in %s: %v", form, got[max(0, len(got)-60):], err)
		}
	}
}
