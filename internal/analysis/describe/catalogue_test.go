package describe

import (
	"fmt"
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
		case "deletes":
			found, object = f.Activity.Deleted, join("/w", object)
		case "installs":
			found = f.Activity.Packages
		case catalogue.Fetch, catalogue.Send:
			found, object = []string{fmt.Sprint(f.Activity.Fetches, f.Activity.Sends)}, fmt.Sprint(claim == catalogue.Fetch, claim == catalogue.Send)
		default:
			for _, s := range f.Steps {
				if s.Effect != "" {
					found = append(found, s.Effect)
				}
			}
			if object = claim; claim == catalogue.Nothing && found == nil {
				continue
			}
		}
		if !slices.Contains(found, object) || !f.Understood() {
			t.Errorf("%s: %s: %s: found %q, understood %v", x.Source, x.Claim, x.Command, found, f.Understood())
		}
	}
}

func TestEveryReadingExists(t *testing.T) {
	for _, x := range catalogue.Examples() {
		for _, program := range Call(bash(x.Command)).Programs {
			if name := catalogue.Of(program).Operands; name != "" && readings[name] == nil {
				t.Errorf("%s: %s has no reading %q", x.Source, program, name)
			}
		}
	}
}

func TestAProgramMayGetAllItsOperandsFromAnother(t *testing.T) {
	for _, x := range catalogue.Examples() {
		for _, program := range append(Call(bash(x.Command)).Programs, "rm", "shred", "sed", "mv") {
			for _, form := range []string{"ls a/* | xargs %s", "find a | xargs %s", `find a -exec %s \;`} {
				command := fmt.Sprintf(form, program)
				if f := Call(bash(command)); !slices.Contains(f.Programs, program) {
					t.Errorf("%s runs %q", command, f.Programs)
				}
			}
		}
	}
}
