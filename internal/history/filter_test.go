package history

import (
	"reflect"
	"testing"
	"time"
)

var noon = time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC)

func TestAFilterSurvivesItsURL(t *testing.T) {
	f := Filter{Since: noon, Until: noon.Add(time.Millisecond), Disputed: true}
	for _, field := range f.Fields() {
		if *field.Values = []string{"a&b", "c"}; field.Text {
			*field.Values = []string{" a,b "}
		} else if field.Choices != nil {
			*field.Values = field.Choices
		} else if field.Name == "commit" {
			*field.Values = []string{"4f1c", "2a9e"}
		}
	}
	if got, err := ParseFilter(f.Values(), noon); err != nil || !reflect.DeepEqual(got, f) {
		t.Errorf("got %+v, %v", got, err)
	}
	if fields := reflect.TypeFor[Filter]().NumField(); len(f.Values()) != fields {
		t.Errorf("the URL has %d of the %d fields", len(f.Values()), fields)
	}
}
