package engine

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/tooltrail/tooltrail/internal/durable"
)

// The engine does not start if one of the small files that define its tables is damaged, and
// forgets a table whose file is gone. So this file has a copy of each, by its path.
const definitionsFile = "definitions.json"

func savedDefinitions(dir string) (saved map[string]string) {
	if b, err := os.ReadFile(filepath.Join(dir, definitionsFile)); err != nil || json.Unmarshal(b, &saved) != nil {
		return nil
	}
	return saved
}

// damaged reports whether a text is what a cut or a zeroed block leaves of the saved one.
func damaged(text, saved string) bool {
	return strings.Contains(text, "\x00") || len(text) < len(saved) && strings.HasPrefix(saved, text)
}

// SaveDefinitions copies the definitions of the tables in an engine's folder. Call it when they have changed.
func SaveDefinitions(dir string) error {
	old, now, folder := savedDefinitions(dir), map[string]string{}, os.DirFS(dir)
	for _, pattern := range []string{"data/metadata/*.sql", "data/store/*/*/*.sql", "data/store/*/*/format_version.txt"} {
		paths, _ := fs.Glob(folder, pattern)
		for _, path := range paths {
			if b, err := fs.ReadFile(folder, path); err == nil && !damaged(string(b), old[path]) {
				now[path] = string(b)
			} else if old[path] != "" {
				now[path] = old[path]
			}
		}
	}
	if maps.Equal(old, now) {
		return nil
	}
	b, err := json.Marshal(now)
	if err != nil {
		return err
	}
	return durable.WriteFile(filepath.Join(dir, definitionsFile), b, 0o600)
}

var folderOfDefinition = regexp.MustCompile(`^ATTACH (?:TABLE|DATABASE) \S+ UUID '((\w{3})[\w-]+)'`)

// restoreDefinitions puts back those that are damaged or gone, unless what they define is gone too.
func restoreDefinitions(dir string) (err error) {
	for path, saved := range savedDefinitions(dir) {
		b, missing := os.ReadFile(filepath.Join(dir, path))
		folder := filepath.Dir(path)
		if id := folderOfDefinition.FindStringSubmatch(saved); id != nil {
			folder = filepath.Join("data/store", id[2], id[1])
		}
		if _, gone := os.Stat(filepath.Join(dir, folder)); gone == nil && fs.ValidPath(path) && (missing != nil || damaged(string(b), saved)) {
			err = errors.Join(err, durable.WriteFile(filepath.Join(dir, path), []byte(saved), 0o600))
		}
	}
	return err
}

// forgetMutations removes the engine's notes of them, which it cannot start with if they are
// damaged, and reports whether there were any. A removal that is unfinished orders its own again.
func forgetMutations(dir string) (some bool) {
	paths, _ := fs.Glob(os.DirFS(dir), "data/store/*/*/mutation_*.txt")
	for _, path := range paths {
		some = os.Remove(filepath.Join(dir, path)) == nil || some
	}
	return some
}
