// Package damagetest damages files as disks, power cuts and people do.
package damagetest

import (
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
)

// A Kind is one way to damage a file.
type Kind struct {
	Name string
	Do   func(path string, random *rand.Rand) error
}

// Kinds are all of them.
var Kinds = []Kind{
	{"cut", func(path string, random *rand.Rand) error {
		info, err := os.Stat(path)
		if err != nil {
			return err
		}
		return os.Truncate(path, random.Int64N(max(info.Size(), 1)))
	}},
	{"zeroed", func(path string, random *rand.Rand) error {
		const block = 4096
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		size, err := file.Seek(0, io.SeekEnd)
		at := random.Int64N(max(size, 1)) / block * block
		if err == nil {
			_, err = file.WriteAt(make([]byte, min(block, size-at)), at)
		}
		return errors.Join(err, file.Close())
	}},
	{"removed", func(path string, _ *rand.Rand) error { return os.Remove(path) }},
}

// Files returns the paths of a folder's plain files, from it, in order.
func Files(dir string) (paths []string) {
	_ = fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}
