package engine

import (
	"archive/tar"
	"bufio"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// A release is one build of the engine, as its makers publish it on npm.
type release struct {
	Package string // name@version
	Packed  int64  // the size of the package
	Size    int64  // the size of the library in it
	SHA256  string // the digest of that library
}

// pinned is the build for amd64, the only one that this version was tested with.
var pinned = release{
	Package: "@chdb/lib-linux-x64-gnu@" + Version,
	Packed:  177_817_999,
	Size:    566_330_096,
	SHA256:  "36ad4e999882821ef13cf2d0f52c93f48e6ee1b4498b35a201c23ce4b8d15bf5",
}

// InstallOptions say where the engine comes from and where it goes.
type InstallOptions struct {
	To       string    // the library's path
	From     string    // the npm package or the library itself; empty runs npm pack
	SHA256   string    // accept the library with this digest, not the pinned one
	Progress io.Writer // told of each step; on a terminal, with a bar
}

// Install puts the engine at o.To, and reports whether it had to. The file appears whole
// and checked or not at all, and the next run clears what an interrupted one left.
func Install(ctx context.Context, o InstallOptions) (changed bool, err error) {
	build := pinned
	if o.SHA256 != "" {
		build = release{Size: -1, SHA256: strings.ToLower(o.SHA256)}
	} else if runtime.GOARCH != "amd64" {
		return false, fmt.Errorf("no engine is pinned for %s: pass --from FILE and --sha256 DIGEST for chDB %s, or set clickhouse.dsn", runtime.GOARCH, Version)
	}
	if err := os.MkdirAll(filepath.Dir(o.To), 0o755); err != nil {
		return false, err
	}
	lock, err := os.Open(filepath.Dir(o.To))
	if err != nil {
		return false, err
	}
	defer lock.Close()
	if err := awaitLock(ctx, lock); err != nil {
		return false, fmt.Errorf("another install into %s did not end: %w", lock.Name(), err)
	}
	if info, err := os.Stat(o.To); err == nil && o.From == "" && info.Size() == build.Size {
		return false, nil
	}

	scratch := o.To + ".partial"
	if err := errors.Join(os.RemoveAll(scratch), os.Mkdir(scratch, 0o700)); err != nil {
		return false, err
	}
	defer os.RemoveAll(scratch)
	if o.From == "" {
		if o.From, err = download(ctx, build, scratch, o.Progress); err != nil {
			return false, err
		}
	}
	unpacked := filepath.Join(scratch, libraryName)
	if err := unpack(ctx, build, o.From, unpacked, o.Progress); err != nil {
		return false, fmt.Errorf("cannot install the engine from %s: %w", o.From, err)
	}
	return true, os.Rename(unpacked, o.To)
}

func download(ctx context.Context, build release, dir string, progress io.Writer) (string, error) {
	fmt.Fprintf(progress, "Downloading %s (%d MB) with npm...\n", build.Package, build.Packed/1e6)
	npm := exec.CommandContext(ctx, "npm", "pack", "--ignore-scripts", "--loglevel=error", build.Package)
	npm.Dir, npm.WaitDelay = dir, time.Second
	// npm says nothing until it is done, so the bar can only show that time passes.
	bar := progressbar.NewOptions(-1, progressbar.OptionSetWriter(onTerminal(progress)), progressbar.OptionClearOnFinish(),
		progressbar.OptionSetSpinnerChangeInterval(200*time.Millisecond), progressbar.OptionSetDescription("downloading"))
	output, err := npm.CombinedOutput()
	_ = bar.Finish()
	const byHand = "run 'npm pack %s' where it works, and pass its file to --from"
	switch {
	case ctx.Err() != nil:
		return "", errors.New("interrupted; nothing was installed")
	case errors.Is(err, exec.ErrNotFound):
		return "", fmt.Errorf("the engine comes from npm, which is not installed: install it, or "+byHand, build.Package)
	case err != nil:
		return "", fmt.Errorf("npm could not fetch the engine: %w\n%s\nTry again, or "+byHand, err, strings.TrimSpace(string(output)), build.Package)
	}
	files, err := os.ReadDir(dir)
	if err != nil || len(files) != 1 {
		return "", fmt.Errorf("npm left no package: "+byHand, build.Package)
	}
	return filepath.Join(dir, files[0].Name()), nil
}

func unpack(ctx context.Context, build release, from, to string, progress io.Writer) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	defer context.AfterFunc(ctx, func() { source.Close() })()
	library, err := libraryIn(bufio.NewReaderSize(source, 1<<20))
	if err != nil {
		return err
	}
	file, err := os.Create(to)
	if err != nil {
		return err
	}
	defer file.Close()

	bar := progressbar.NewOptions64(build.Size, progressbar.OptionSetWriter(onTerminal(progress)), progressbar.OptionClearOnFinish(),
		progressbar.OptionShowBytes(true), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionSetDescription("unpacking"))
	digest := sha256.New()
	const largest = 4 << 30
	_, err = io.Copy(io.MultiWriter(file, digest), io.TeeReader(io.LimitReader(library, largest), lenient{bar}))
	_ = bar.Finish()
	if ctx.Err() != nil {
		return errors.New("interrupted; nothing was installed")
	} else if err != nil {
		return err
	}
	if got := fmt.Sprintf("%x", digest.Sum(nil)); got != build.SHA256 {
		return fmt.Errorf("its library has the SHA-256 digest %s, not %s; fetch release %s again", got, build.SHA256, Version)
	}
	return errors.Join(file.Chmod(0o644), file.Sync())
}

func onTerminal(w io.Writer) io.Writer {
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		return w
	}
	return io.Discard
}

// lenient keeps a progress bar's complaints, such as an overrun, from ending a copy.
type lenient struct{ io.Writer }

func (l lenient) Write(b []byte) (int, error) {
	_, _ = l.Writer.Write(b)
	return len(b), nil
}

// libraryIn returns the library's bytes from a package, or from the bare library.
func libraryIn(source *bufio.Reader) (io.Reader, error) {
	if magic, _ := source.Peek(4); string(magic) == "\x7fELF" {
		return source, nil
	}
	plain, err := gzip.NewReader(source)
	if err != nil {
		return nil, fmt.Errorf("it is neither a .tgz package nor %s", libraryName)
	}
	for archive := tar.NewReader(plain); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil, fmt.Errorf("it holds no %s", libraryName)
		} else if err != nil {
			return nil, err
		}
		if filepath.Base(header.Name) == libraryName {
			return archive, nil
		}
	}
}
