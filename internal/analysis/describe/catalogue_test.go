package describe

import (
	"slices"
	"strings"
	"testing"

	"github.com/tooltrail/tooltrail/internal/analysis/catalogue"
)

func TestCatalogueExamples(t *testing.T) {
	for _, x := range catalogue.Examples() {
		f := Call(bash(x.Command))
		claim, object, _ := strings.Cut(x.Claim, " ")
		var found []string
		switch claim {
		case "runs":
			found = f.Programs
		case "reads":
			found, object = f.Read, join("/w", object)
		case "writes":
			found, object = f.Written, join("/w", object)
		case "contacts":
			found = f.Hosts
		case "sql":
			found = f.SQL
		case catalogue.Nothing:
			if found = slices.Concat(f.Written, f.SQL); found == nil {
				continue
			}
		}
		if !slices.Contains(found, object) || !f.Understood() {
			t.Errorf("%s: %s: %s: found %q, understood %v", x.Source, x.Claim, x.Command, found, f.Understood())
		}
	}
}
