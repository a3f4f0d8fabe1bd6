package describe

import (
	"net/netip"
	"path"
	"strings"
)

// maxDir is the longest folder against which a name is resolved, and that Linux takes.
const maxDir = 4096

// join resolves name against dir. A path that starts with ~ or a variable
// stays so, since the call does not say what they hold.
func join(dir, name string) string {
	if name == "" {
		return ""
	}
	if !rooted(name) && dir != "" && len(dir) <= maxDir {
		name = dir + "/" + name
	}
	if name[0] == '/' || !rooted(name) {
		return path.Clean(name)
	}
	root, rest, _ := strings.Cut(name, "/")
	if rest = path.Clean(strings.TrimLeft(rest, "/")); rest == "." {
		return root
	}
	return root + "/" + rest
}

func rooted(name string) bool { return strings.IndexByte("/~$`", name[0]) >= 0 }

// stream reports whether a path is no file but a standard stream or a sink.
func stream(name string) bool {
	rest, ok := strings.CutPrefix(name, "/dev/")
	return ok && (rest == "null" || rest == "tty" || rest == "zero" || strings.HasSuffix(rest, "random") ||
		strings.HasPrefix(rest, "std") || strings.HasPrefix(rest, "fd/"))
}

// urlHost returns the host of text that is a URL, or "". It takes what net/url
// refuses: a redaction marker for a password, or a variable in the path.
func urlHost(text string) string {
	scheme, rest, ok := strings.Cut(text, "://")
	if !ok {
		return ""
	}
	scheme = strings.ToLower(scheme)
	if scheme == "" || strings.Trim(scheme, "abcdefghijklmnopqrstuvwxyz0123456789+:") != "" ||
		scheme == "file" || scheme == "unix" || scheme == "sqlite" {
		return ""
	}
	return bareHost(rest)
}

// bareHost returns the host of [user@]host[:port][/path], in lower case, or "".
func bareHost(text string) string {
	if end := strings.IndexAny(text, "/?#"); end >= 0 {
		text = text[:end]
	}
	text = text[strings.LastIndexByte(text, '@')+1:]
	if addr, err := netip.ParseAddr(strings.TrimPrefix(before(text, "]"), "[")); err == nil {
		return addr.String()
	}
	text = strings.ToLower(strings.TrimSuffix(before(before(text, ":"), ","), "."))
	if len(text) > 253 || strings.HasPrefix(text, ".") || strings.ContainsFunc(text, func(r rune) bool {
		return r < 0x80 && (r < 'a' || r > 'z') && (r < '0' || r > '9') && r != '.' && r != '-' && r != '_'
	}) {
		return ""
	}
	return text
}

// remotePath reports whether scp, rsync or git would take text as a place on
// another host, and returns the host if it is written out.
func remotePath(text string) (host string, remote bool) {
	if strings.Contains(text, "://") {
		return urlHost(text), !strings.HasPrefix(text, "file:")
	}
	if colon := strings.IndexByte(text, ':'); colon <= 0 || strings.Contains(text[:colon], "/") {
		return "", false
	}
	if strings.Contains(text, "]:") {
		return bareHost(before(text, "]:")), true
	}
	return bareHost(before(text, ":")), true
}

func before(text, separator string) string {
	text, _, _ = strings.Cut(text, separator)
	return text
}
