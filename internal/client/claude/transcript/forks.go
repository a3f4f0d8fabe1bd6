package transcript

import (
	"bytes"
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// A fork starts as a copy of another session's rows. Some clients leave no word of
// that in them, so it is known by its first message, which an earlier file has too.

// originsOf returns the keys of the files that a new one is a fork of, the oldest first.
func (p *progress) originsOf(key, root string) (origins []string) {
	for other, m := range p.Files {
		if root != "" && m.Root == root && other != key && !slices.Contains(m.Origins, key) {
			origins = append(origins, other)
		}
	}
	slices.SortFunc(origins, func(a, b string) int {
		return cmp.Or(len(p.Files[a].Origins)-len(p.Files[b].Origins), cmp.Compare(a, b))
	})
	return origins
}

// pathsOf finds the files with some keys, among those of the run and those near a fork.
func (p *progress) pathsOf(keys []string, fork string) (paths []string) {
	if slices.ContainsFunc(keys, func(key string) bool { return p.paths[key] == "" }) {
		projects := filepath.Dir(filepath.Dir(fork))
		near, _ := fs.Glob(os.DirFS(projects), "*/*.jsonl") // the pattern is valid
		for _, name := range near {
			path := filepath.Join(projects, name)
			p.paths[keyOf(path)] = path
		}
	}
	for _, key := range keys {
		if path := p.paths[key]; path != "" {
			paths = append(paths, path)
		}
	}
	return paths
}

// callsIn returns a lookup of the session in which each call of some files was first made.
func callsIn(origins []string) func(toolUseID string) string {
	if len(origins) == 0 {
		return nil
	}
	sessions := map[string]string{}
	var l lines
	for _, path := range slices.Backward(origins) {
		f, err := os.Open(path)
		if err != nil {
			continue // the client has deleted it
		}
		l.reset(f, 0)
		for ln, err := l.next(); err == nil; ln, err = l.next() {
			var r row
			if bytes.Contains(ln.text, []byte(`"tool_use"`)) && decodeRow(ln.text, &r) == nil {
				for _, b := range r.Message.Content {
					sessions[b.ID] = r.origin()
				}
			}
		}
		f.Close()
	}
	delete(sessions, "")
	return func(toolUseID string) string { return sessions[toolUseID] }
}
