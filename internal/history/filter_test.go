package history

import (
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"
)

func TestAFilterSurvivesItsURL(t *testing.T) {
	f := Filter{Since: noon, Until: noon.Add(time.Millisecond), Disputed: true}
	for _, field := range f.Fields() {
		if *field.Values = []string{"a&b", "c"}; field.Text {
			*field.Values = []string{" a,b "}
		} else if field.Choices != nil {
			*field.Values = field.Choices
		}
	}
	if got, err := ParseFilter(f.Values(), noon); err != nil || !reflect.DeepEqual(got, f) {
		t.Errorf("got %+v, %v", got, err)
	}
	if fields := reflect.TypeFor[Filter]().NumField(); len(f.Values()) != fields {
		t.Errorf("the URL has %d of the %d fields", len(f.Values()), fields)
	}
}

func FuzzTextStaysText(f *testing.F) {
	for _, seed := range []string{"a'b\\", "{a,[b", "[!]", "**/?", "\xff$1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if quoted := lit(text); strings.ContainsAny(quoted[1:len(quoted)-1], "'?$@{\n") {
			t.Errorf("%q is quoted as %s", text, quoted)
		}
		if _, err := regexp.Compile(pathPattern(text)); err != nil && len(text) < 500 {
			t.Errorf("%q: %v", text, err)
		}
	})
}
