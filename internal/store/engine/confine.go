package engine

import (
	"slices"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// systemFiles are what the engine reads outside its own folder.
var systemFiles = []string{
	"/proc", "/sys", "/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/share/zoneinfo", "/dev/urandom", "/dev/null",
	"/etc/hosts", "/etc/host.conf", "/etc/nsswitch.conf", "/etc/resolv.conf", "/etc/localtime",
}

// confine keeps the process to the working folder, so that no query reaches the
// collector's keys. It is a second fence behind the reader's grants, and does
// nothing on a kernel without Landlock 2 (Linux 5.19).
func confine(library string) error {
	const read = ll.AccessFSReadFile
	const change = ll.AccessFSWriteFile | ll.AccessFSMakeReg | ll.AccessFSMakeDir | ll.AccessFSRemoveFile | ll.AccessFSRemoveDir | ll.AccessFSRefer
	readable := slices.DeleteFunc(append(systemFiles, library), func(path string) bool { return unix.Access(path, unix.F_OK) != nil })
	return landlock.Config{HandledAccessFS: read | change | ll.AccessFSExecute}.BestEffort().RestrictPaths(
		landlock.PathAccess(read|change, "."), landlock.PathAccess(read, readable...))
}
