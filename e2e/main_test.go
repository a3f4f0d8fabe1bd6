//go:build e2e

// Package e2e tests the built packages with the real Claude Code, on throwaway machines:
// a Debian with a booted systemd, in private namespaces that have only loopback.
//
// It needs root, cgroup v2, debootstrap and npm. Debian and the client are fetched once,
// into the user's cache or TOOLTRAIL_E2E_CACHE. TOOLTRAIL_E2E_DIST names packages to
// test in place of building them.
package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/tooltrail/tooltrail/internal/store/engine"
)

const (
	// The client on a machine's PATH, and the older ones beside it.
	newestClient, middleClient, oldestClient = "2.1.358", "2.1.300", "2.1.139"

	debianRelease = "trixie"
	// A machine's root is this unprivileged uid of the host, so it can change nothing there.
	firstUID = 0x70000000
)

// What every machine is made from.
var (
	rootfs, dist string
	clients      = map[string]string{} // folders, by version
)

func TestMain(m *testing.M) {
	engine.RunChild()
	scratch, err := os.MkdirTemp("", "tooltrail-e2e")
	if err == nil {
		defer os.RemoveAll(scratch)
		err = prepare(scratch)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "e2e:", err)
		os.RemoveAll(scratch)
		os.Exit(1)
	}
	m.Run()
}

func prepare(scratch string) (err error) {
	if os.Geteuid() != 0 {
		return fmt.Errorf("these tests make namespaces and a cgroup, so they need root")
	}
	syscall.Umask(0o022)
	if rootfs, err = cached("debian-"+debianRelease, makeRootfs); err != nil {
		return err
	}
	for _, version := range []string{oldestClient, middleClient, newestClient} {
		if clients[version], err = cached("claude-code-"+version, func(dir string) error { return fetchClient(dir, version) }); err != nil {
			return err
		}
	}
	if dist = os.Getenv("TOOLTRAIL_E2E_DIST"); dist != "" {
		return nil
	}
	dist = filepath.Join(scratch, "dist")
	return host("..", `DIST="$1" ARCHES=amd64 deploy/package.sh`, dist)
}

// host runs a shell script outside any machine.
func host(dir, script string, args ...string) error {
	cmd := exec.Command("sh", append([]string{"-ec", script, "sh"}, args...)...)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", script, err, output)
	}
	return nil
}

// cached returns a folder of the cache, which fill makes whole the first time.
func cached(name string, fill func(dir string) error) (string, error) {
	cache := os.Getenv("TOOLTRAIL_E2E_CACHE")
	if cache == "" {
		user, err := os.UserCacheDir()
		if err != nil {
			return "", err
		}
		cache = filepath.Join(user, "tooltrail", "e2e")
	}
	dir := filepath.Join(cache, name)
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	if err := host("/", `rm -rf --one-file-system "$1"; mkdir -p "$1"`, dir+".partial"); err != nil {
		return "", err
	}
	if err := fill(dir + ".partial"); err != nil {
		return "", err
	}
	return dir, os.Rename(dir+".partial", dir)
}

func fetchClient(dir, version string) error {
	return host(dir, `npm pack --ignore-scripts "$1"; tar -xzf ./*.tgz --strip-components=1; rm ./*.tgz; chmod -R a+rX .`,
		"@anthropic-ai/claude-code-linux-x64@"+version)
}

func makeRootfs(dir string) error {
	err := host(dir, `unshare --mount debootstrap --variant=minbase --include=systemd,systemd-sysv,dbus,dbus-user-session,libpam-systemd,procps,rpm "$1" .
		rm -rf dev/* var/cache/apt/archives/*.deb var/log/journal; mkdir var/log/journal; : >etc/machine-id`, debianRelease)
	if err != nil {
		return err
	}
	return filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		owner := info.Sys().(*syscall.Stat_t)
		if owner.Uid >= firstUID {
			return nil // a second link to the same file
		}
		if err := os.Lchown(path, firstUID+int(owner.Uid), firstUID+int(owner.Gid)); err != nil || info.Mode()&fs.ModeSymlink != 0 {
			return err
		}
		return os.Chmod(path, info.Mode()) // chown clears setuid
	})
}
