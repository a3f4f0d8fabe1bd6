package settings

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A Scope is one of the places from which Claude Code reads settings.
type Scope string

// The scopes, from the weakest to the one that users cannot override.
const (
	User    Scope = "user"
	Project Scope = "project"
	Local   Scope = "local"
	Managed Scope = "managed"
)

// Shared reports whether other people's clients read the scope, whose versions are not known.
func (s Scope) Shared() bool { return s == Managed || s == Project }

// Set and Type make a Scope a flag.
func (s *Scope) Set(value string) error {
	if *s = Scope(value); !slices.Contains([]Scope{User, Project, Local, Managed}, *s) {
		return errors.New("choose user, project, local or managed")
	}
	return nil
}
func (s *Scope) Type() string   { return "scope" }
func (s *Scope) String() string { return string(*s) }

// Folders are where the scopes keep their files.
type Folders struct{ User, Project, Managed string }

// UsualFolders returns the folders that a client started here would read. Project is the
// working folder. User is empty if neither CLAUDE_CONFIG_DIR nor HOME is set.
func UsualFolders() (f Folders, err error) {
	f.Managed = "/etc/claude-code"
	if f.Project, err = os.Getwd(); err != nil {
		return f, err
	}
	if dir := os.Getenv("CLAUDE_CONFIG_DIR"); dir != "" {
		f.User, err = filepath.Abs(dir)
	} else if home := os.Getenv("HOME"); home != "" {
		f.User = filepath.Join(home, ".claude")
	}
	return f, err
}

// Path returns the file in which tooltrail registers its hook for a scope.
func (f Folders) Path(s Scope) (string, error) {
	switch s {
	case Managed:
		return filepath.Join(f.dropIns(), "50-tooltrail.json"), nil
	case Project:
		return filepath.Join(f.Project, ".claude", "settings.json"), nil
	case Local:
		return filepath.Join(f.Project, ".claude", "settings.local.json"), nil
	}
	if f.User == "" {
		return "", errors.New("cannot find your Claude Code settings: set HOME or CLAUDE_CONFIG_DIR")
	}
	return filepath.Join(f.User, "settings.json"), nil
}

func (f Folders) dropIns() string { return filepath.Join(f.Managed, "managed-settings.d") }

// A File is a settings file that exists.
type File struct {
	Scope Scope
	Path  string
	Contents
	Err error // why it cannot be read or parsed
}

// Read returns the files of the given scopes, in the order in which a later one overrides an earlier.
func (f Folders) Read(scopes ...Scope) (files []File) {
	var seen []fs.FileInfo
	for _, scope := range scopes {
		for _, path := range f.paths(scope) {
			info, err := os.Stat(path)
			// In the home folder, the project's settings are the user's.
			if errors.Is(err, fs.ErrNotExist) || slices.ContainsFunc(seen, func(s fs.FileInfo) bool { return os.SameFile(s, info) }) {
				continue
			}
			seen = append(seen, info)
			file := File{Scope: scope, Path: path}
			var text []byte
			if text, file.Err = readFile(path); file.Err == nil {
				file.Contents, file.Err = Parse(text)
			}
			files = append(files, file)
		}
	}
	return files
}

func (f Folders) paths(s Scope) (paths []string) {
	if s != Managed {
		if path, err := f.Path(s); err == nil {
			paths = append(paths, path)
		}
		return paths
	}
	paths = append(paths, filepath.Join(f.Managed, "managed-settings.json"))
	entries, err := os.ReadDir(f.dropIns())
	if err != nil {
		return append(paths, f.dropIns()) // reading it again gives the reason
	}
	for _, entry := range entries {
		if name := entry.Name(); strings.HasSuffix(name, ".json") && !strings.HasPrefix(name, ".") {
			paths = append(paths, filepath.Join(f.dropIns(), name))
		}
	}
	return paths
}

const largestFile = 2 << 20

func readFile(path string) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case info.Size() > largestFile:
		return nil, fmt.Errorf("it is over %d MiB, too large for a settings file", largestFile>>20)
	case !info.Mode().IsRegular() && !info.IsDir():
		return nil, errors.New("it is not a regular file")
	}
	return os.ReadFile(path)
}
