package engine_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tooltrail/tooltrail/internal/store/engine"
)

func tgz(name string, content []byte) []byte {
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zip)
	_ = archive.WriteHeader(&tar.Header{Name: name, Size: int64(len(content))})
	_, _ = archive.Write(content)
	archive.Close()
	zip.Close()
	return packed.Bytes()
}

func TestInstall(t *testing.T) {
	library := []byte("\x7fELF" + strings.Repeat("a small library ", 999))
	digest := fmt.Sprintf("%X", sha256.Sum256(library))
	whole := tgz("package/libchdb.so", library)
	interrupted, cancel := context.WithCancel(t.Context())
	cancel()

	for name, c := range map[string]struct {
		ctx          context.Context
		file         []byte
		digest, fail string
	}{
		"a package":        {t.Context(), whole, digest, ""},
		"the bare library": {t.Context(), library, digest, ""},
		"not the pinned":   {t.Context(), whole, "", "SHA-256"},
		"cut short":        {t.Context(), whole[:len(whole)/2], digest, "EOF"},
		"another package":  {t.Context(), tgz("package/index.js", nil), digest, "holds no libchdb.so"},
		"a web page":       {t.Context(), []byte("<html>"), digest, "neither"},
		"interrupted":      {interrupted, whole, digest, "cannot install"},
	} {
		t.Run(name, func(t *testing.T) {
			o := engine.InstallOptions{
				From: filepath.Join(t.TempDir(), "from"), To: filepath.Join(t.TempDir(), "libchdb.so"),
				SHA256: c.digest, Progress: io.Discard,
			}
			_ = os.WriteFile(o.From, c.file, 0o600)
			_ = os.MkdirAll(o.To+".partial/left/over", 0o700)
			_, err := engine.Install(c.ctx, o)
			left, _ := os.ReadDir(filepath.Dir(o.To))
			if c.fail != "" {
				if err == nil || !strings.Contains(err.Error(), c.fail) || len(left) != 0 {
					t.Errorf("got %v and the files %v, want %q and none", err, left, c.fail)
				}
			} else if got, _ := os.ReadFile(o.To); err != nil || !bytes.Equal(got, library) || len(left) != 1 {
				t.Errorf("got %v and the files %v", err, left)
			}
		})
	}
}
