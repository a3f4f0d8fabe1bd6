package engine

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"text/template"
	"time"
)

const (
	// DefaultMemory suits a machine with 1 GB.
	DefaultMemory = 640 << 20
	// ReaderTimeLimit is the longest that a reader's query runs, and the highest
	// max_execution_time that it may ask for.
	ReaderTimeLimit = 30 * time.Minute
)

//go:embed config.xml users.xml
var templates embed.FS

// configValues fill the templates. They hold hashes, never a password.
type configValues struct {
	Port                                   int
	Memory                                 int64
	AdminHash, ReaderHash                  string
	ExtraConfig, ExtraUsers, ExtraProfiles string
}

// Share returns one nth of the memory.
func (v configValues) Share(n int64) int64 { return v.Memory / n }

// ReaderMemory leaves a third of the memory for inserts and merges.
func (v configValues) ReaderMemory() int64 { return v.Memory / 3 * 2 }

// Threads is how many threads of a query the memory can feed.
func (v configValues) Threads() int { return max(1, min(runtime.NumCPU(), int(v.Memory>>28))) }

func (configValues) ReaderSeconds() int { return int(ReaderTimeLimit.Seconds()) }

func writeConfig(o Options, l Listener) error {
	values := configValues{
		Port:          l.Port,
		Memory:        o.MemoryBytes,
		AdminHash:     fmt.Sprintf("%x", sha256.Sum256([]byte(l.AdminPassword))),
		ReaderHash:    fmt.Sprintf("%x", sha256.Sum256([]byte(l.ReaderPassword))),
		ExtraConfig:   l.ExtraConfig,
		ExtraUsers:    l.ExtraUsers,
		ExtraProfiles: l.ExtraProfiles,
	}
	if values.Memory == 0 {
		values.Memory = DefaultMemory
	}
	files, err := template.ParseFS(templates, "*.xml")
	if err != nil {
		return err
	}
	for _, file := range files.Templates() {
		var text bytes.Buffer
		if err := file.Execute(&text, values); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(o.Dir, file.Name()), text.Bytes(), 0o600); err != nil {
			return err
		}
	}
	return nil
}
