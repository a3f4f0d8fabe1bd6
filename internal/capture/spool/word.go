package spool

import (
	"os"
	"path/filepath"
	"syscall"

	"github.com/tooltrail/tooltrail/internal/durable"
)

// wordFile holds what a collector could not write into its state folder before it stopped.
const wordFile = "last-word"

// LeaveWord leaves a text for the collector's next start. The spool must no longer be drained.
func LeaveWord(dir, text string) error {
	return durable.WriteFile(filepath.Join(dir, wordFile), []byte(text), 0o600)
}

// TakeWord returns and removes the text that this account has left, if any.
func TakeWord(dir string) string {
	path := filepath.Join(dir, wordFile)
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		return ""
	}
	text, _ := os.ReadFile(path)
	_ = os.Remove(path) // or the drain does
	return string(text)
}
