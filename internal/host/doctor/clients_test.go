package doctor

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tooltrail/tooltrail/internal/client/claude/settings"
	"github.com/tooltrail/tooltrail/internal/history"
)

func TestAUserWithNoVersionIsNotVouchedFor(t *testing.T) {
	use := func(user, version string, daysAgo int) history.ClientUse {
		at := time.Now().AddDate(0, 0, -daysAgo)
		return history.ClientUse{User: user, Version: version, First: at, Last: at}
	}
	text, _ := settings.Register(nil, settings.Hook{Path: settings.HookName, For: settings.Complete})
	contents, _ := settings.Parse(text)
	for want, uses := range map[Status][]history.ClientUse{
		Warn: {use("ann", "2.1.358", 1), use("bob", "", 2)},
		OK:   {use("bob", "2.1.358", 1), use("bob", "", 2)},
	} {
		var got []Finding
		var seen census
		seen.add(uses)
		e := exam{report: func(f Finding) { got = append(got, f) }}
		e.compareClients(settings.File{Scope: settings.Managed, Contents: contents}, seen)
		if len(got) != 1 || got[0].Status != want || !strings.Contains(got[0].Detail, "bob") {
			t.Errorf("want %s, got %+v", want, got)
		}
	}
}

func TestRootIsNotToldToAddAClientThatIsThere(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("this test needs root")
	}
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	if err := errors.Join(os.WriteFile(filepath.Join(dir, "claude"), nil, 0o755), os.Chown(dir, 61000, 0)); err != nil {
		t.Fatal(err)
	}
	e := exam{Options: Options{Folders: settings.Folders{User: dir}}}
	if _, remedy := e.ownClients(t.Context()); strings.Contains(remedy, "put claude") || !strings.Contains(remedy, "could replace") {
		t.Error(remedy)
	}
}
