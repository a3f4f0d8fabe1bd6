package engine

import (
	"debug/elf"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

const (
	// Version is the pinned release of the engine's package.
	Version = "26.7.3-stable.1"
	// SystemPath is where the package puts the engine, and where the system service looks.
	SystemPath = "/usr/lib/tooltrail/" + libraryName

	libraryName = "libchdb.so"
)

// ErrNotInstalled is Find's error when there is no engine in any of the usual places.
var ErrNotInstalled = errors.New("the embedded ClickHouse is not installed: run 'tooltrail engine install', or set clickhouse.dsn to use a server")

// Find returns the engine's library: the file that TOOLTRAIL_ENGINE names, or else the
// first of the one unpacked with this program, the system's and the one in the user's cache.
func Find() (path string, err error) {
	if path := os.Getenv("TOOLTRAIL_ENGINE"); path != "" {
		if !isFile(path) {
			return "", fmt.Errorf("TOOLTRAIL_ENGINE names %s, which is not a file: correct it, or unset it and run 'tooltrail engine install'", path)
		}
		return filepath.Abs(path)
	}
	var candidates []string
	if self, err := os.Executable(); err == nil {
		candidates = append(candidates, filepath.Join(self, "..", "..", "lib", "tooltrail", libraryName))
	}
	candidates = append(candidates, SystemPath)
	if cached, err := CachePath(); err == nil {
		candidates = append(candidates, cached)
	}
	for _, path := range candidates {
		if isFile(path) {
			return path, nil
		}
	}
	return "", ErrNotInstalled
}

// CachePath is where the engine lies in the user's cache.
func CachePath() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", errors.New("cannot find your cache folder: set HOME")
	}
	return filepath.Join(cache, "tooltrail", "engine-"+Version, libraryName), nil
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// checkWhole refuses a library that was cut short, which would crash whoever loads it.
func checkWhole(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	file, err := elf.Open(path)
	if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
		return err
	} else if err == nil {
		defer file.Close()
	}
	if err != nil || slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Off+p.Filesz > uint64(info.Size()) }) {
		return fmt.Errorf("the engine's library %s is cut short or damaged; run 'tooltrail engine install'", path)
	}
	return nil
}
