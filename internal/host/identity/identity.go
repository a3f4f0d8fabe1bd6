// Package identity asks the kernel who is at the other end of a socket, and the
// system's databases what they are called.
package identity

import (
	"bytes"
	"context"
	"errors"
	"net"
	"os/exec"
	"os/user"
	"strconv"
	"strings"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/tooltrail/tooltrail/internal/record"
)

// A Peer is a process, as the kernel tells of it.
type Peer struct {
	UID, GID     uint32
	PID          int32
	LoginUID     int64 // the person who logged in, or record.Unset
	AuditSession int64
}

// Owner returns the peer of whom only the uid is known.
func Owner(uid uint32) Peer {
	return Peer{UID: uid, LoginUID: record.Unset, AuditSession: record.Unset}
}

func control(conn *net.UnixConn, f func(fd int) error) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	return errors.Join(raw.Control(func(fd uintptr) { err = f(int(fd)) }), err)
}

// Of returns the peer of a connection, without its login.
func Of(conn *net.UnixConn) (peer Peer, err error) {
	err = control(conn, func(fd int) error {
		cred, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
		if err == nil {
			peer = Owner(cred.Uid)
			peer.GID, peer.PID = cred.Gid, cred.Pid
		}
		return err
	})
	return peer, err
}

// ReadLogin fills in the login, which can be read only while the process lives.
func (p *Peer) ReadLogin() {
	if p.AuditSession = p.procNumber("sessionid"); p.AuditSession != record.Unset {
		p.LoginUID = p.procNumber("loginuid")
	}
}

func (p *Peer) procNumber(name string) int64 {
	fd, err := unix.Open("/proc/"+strconv.Itoa(int(p.PID))+"/"+name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return record.Unset
	}
	defer unix.Close(fd)
	var b [16]byte
	size, _ := unix.Read(fd, b[:])
	n := AuditNumber(string(b[:max(size, 0)]))
	// The owner shows that the pid has not passed to another user's process.
	var stat unix.Stat_t
	if n == record.Unset || unix.Fstat(fd, &stat) != nil || stat.Uid != p.UID {
		return record.Unset
	}
	return n
}

// AuditNumber reads a login uid or audit session as the kernel prints it.
func AuditNumber(text string) int64 {
	n, err := strconv.ParseUint(text, 10, 32)
	if err != nil || n == 1<<32-1 {
		return record.Unset
	}
	return int64(n)
}

// InGroup reports whether the peer of conn had the named group when it connected.
func (p *Peer) InGroup(conn *net.UnixConn, name string) bool {
	gid, err := strconv.ParseUint(groupID(name), 10, 32)
	if err != nil {
		return false
	}
	found := p.GID == uint32(gid)
	_ = control(conn, func(fd int) error {
		groups := make([]uint32, 1<<16) // NGROUPS_MAX
		size := uint32(4 * len(groups))
		_, _, errno := unix.Syscall6(unix.SYS_GETSOCKOPT, uintptr(fd), unix.SOL_SOCKET, unix.SO_PEERGROUPS,
			uintptr(unsafe.Pointer(&groups[0])), uintptr(unsafe.Pointer(&size)), 0)
		for i := uint32(0); errno == 0 && i < size/4; i++ {
			found = found || groups[i] == uint32(gid)
		}
		return nil
	})
	return found
}

func groupID(name string) string {
	return lookUp(query{"group", name}, 2, func() string {
		if g, err := user.LookupGroup(name); err == nil {
			return g.Gid
		}
		return ""
	})
}

// Name returns the user's name, or the uid in digits if it has none.
func Name(uid uint32) string {
	digits := strconv.FormatUint(uint64(uid), 10)
	name := lookUp(query{"passwd", digits}, 0, func() string {
		if u, err := user.LookupId(digits); err == nil {
			return u.Username
		}
		return ""
	})
	if name == "" {
		return digits
	}
	return name
}

type query struct{ database, key string }

type answer struct {
	mu      sync.Mutex
	text    string
	expires time.Time
}

var answers sync.Map // query to *answer

// lookUp asks the local files, then getent, since without cgo Go cannot see
// LDAP. A slow directory delays only those it is asked about, and briefly.
func lookUp(q query, field int, local func() string) string {
	entry, ok := answers.Load(q)
	if !ok {
		entry, _ = answers.LoadOrStore(q, &answer{})
	}
	a := entry.(*answer)
	a.mu.Lock()
	defer a.mu.Unlock()
	if time.Until(a.expires) > 0 {
		return a.text
	}
	text, keep := local(), time.Minute
	if text == "" {
		ctx, cancel := context.WithTimeout(context.Background(), 200*time.Millisecond)
		defer cancel()
		out, _ := exec.CommandContext(ctx, "getent", q.database, q.key).Output()
		if fields := bytes.Split(out, []byte(":")); len(fields) > 2 {
			text = string(fields[field])
		} else if keep = 2 * time.Second; ctx.Err() != nil {
			text, keep = a.text, 30*time.Second
		}
	}
	a.text, a.expires = strings.ToValidUTF8(text, "\uFFFD"), time.Now().Add(keep)
	return a.text
}
