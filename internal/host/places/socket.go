package places

import (
	"os"
	"path/filepath"
	"strconv"
	"syscall"
)

const (
	maxSocketPath = 107
	openPath      = 0x200000 // O_PATH, which package syscall lacks
)

// WithSocketPath calls use with a name for path that fits a socket address.
func WithSocketPath(path string, use func(name string) error) error {
	if len(path) <= maxSocketPath {
		return use(path)
	}
	dir, err := os.OpenFile(filepath.Dir(path), openPath, 0)
	if err != nil {
		return err
	}
	defer dir.Close()
	return use("/proc/self/fd/" + strconv.Itoa(int(dir.Fd())) + "/" + filepath.Base(path))
}

// HeldByCollector reports whether the other end of the connected socket fd is
// root, the service account or, outside the system's places, the caller's own
// uid. Nobody else may be sent an unredacted payload.
func (p Places) HeldByCollector(fd int) bool {
	peer, err := syscall.GetsockoptUcred(fd, syscall.SOL_SOCKET, syscall.SO_PEERCRED)
	if err != nil {
		return false
	}
	if peer.Uid == 0 || !p.IsSystem() && int(peer.Uid) == os.Getuid() {
		return true
	}
	// Only root can make the system's state folder, so its owner is the service account.
	var state syscall.Stat_t
	return syscall.Stat(System().State, &state) == nil && state.Uid == peer.Uid
}
