package catalogue

import (
	"errors"
	"strings"
	"testing"
	"testing/fstest"
)

func TestTableLoads(t *testing.T) {
	if err := errors.Join(table().errs...); err != nil {
		t.Error(err)
	}
}

// The examples themselves are tried by describe's tests.
func TestEveryLineHasAnExample(t *testing.T) {
	var bare *entry
	for e := range entries(files) {
		if bare != nil && !e.example {
			t.Errorf("%s has no example", bare.source())
		}
		if bare = &e; e.example || e.text[0] == '@' {
			bare = nil
		}
	}
	if bare != nil {
		t.Errorf("%s has no example", bare.source())
	}
}

func loadText(text string) *loader { return load(fstest.MapFS{"data/a.txt": {Data: []byte(text)}}) }

func TestLinesMergeByName(t *testing.T) {
	l := loadText("@v = -u\na b | valued @v | wraps run +code=-c\n    | reads -f\nb | writes -o | service\n")
	a, b := l.programs["a"], l.programs["b"]
	if a.Valued != "-u -f" || a.Kind != Unlisted || b.Kind != Service || b.Wrappers[0].Valued != "-u -f -o -c" || a.Wrappers[0].Valued != "-u -f -c" {
		t.Errorf("%+v\n%+v", a, b)
	}
}

func TestFlawsNameTheLine(t *testing.T) {
	for _, line := range []string{"a", "a | valued @none", "a | wraps +fast", "a | explodes", "a | nothing --force", "a | skip x", "a | stop now"} {
		if err := errors.Join(loadText("# note\n" + line).errs...); err == nil || !strings.HasPrefix(err.Error(), "data/a.txt:2: ") {
			t.Errorf("%s: %v", line, err)
		}
	}
}

func FuzzLoad(f *testing.F) {
	f.Add("@e = x\na | nothing ... b,@e ?-f !-n | wraps c? +skip=1\n  nothing: a")
	f.Fuzz(func(_ *testing.T, text string) { loadText(text) })
}

func BenchmarkLoad(b *testing.B) {
	for b.Loop() {
		load(files)
	}
}
