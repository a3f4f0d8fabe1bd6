package describe

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/analysis/shell"
)

// The readings of operands that name hosts. Each may be given none.

// contactWord takes a URL or a bare host.
func (s *Step) contactWord(w shell.Word) {
	s.partial = s.partial || s.unexpanded(w)
	if text := s.expand(w); strings.Contains(text, "://") {
		s.contact(urlHost(text))
	} else if host := bareHost(text); strings.Trim(host, "0123456789") != "" { // not a port or a count
		s.contact(host)
	}
}

func contactAll(s *Step, words []shell.Word) {
	for _, w := range words {
		s.contactWord(w)
	}
}

func lookUp(s *Step, words []shell.Word) {
	for _, w := range words {
		if strings.Contains(w.Value, ".") {
			s.contactWord(w)
		}
	}
}

// connect reads the programs that pass their input on to the host they name first.
func connect(s *Step, words []shell.Word) {
	if len(words) == 0 || strings.HasPrefix(s.Program, "n") && s.options.Has("-l --listen") {
		return
	}
	s.contactWord(words[0])
	s.uploadInput()
}

// uploadInput notes a file, or the output of a program that reads files, sent as input.
func (s *Step) uploadInput() {
	for _, r := range s.Redirects {
		if file := s.file(r.Word); r.Reads() && file != "" {
			s.Uploads = append(s.Uploads, file)
		}
	}
	if slices.ContainsFunc(s.PipedFrom, func(c *shell.Command) bool {
		return c.Program != "echo" && c.Program != "printf" && c.Program != "yes" && c.Stdin() == nil
	}) {
		s.Uploads = append(s.Uploads, "-")
	}
}

func socat(s *Step, words []shell.Word) {
	for _, w := range words {
		kind, address, _ := strings.Cut(strings.ToLower(w.Value), ":")
		if shell.Listed("tcp tcp4 tcp6 tcp-connect udp openssl ssl", kind) {
			s.contact(bareHost(address))
			s.uploadInput()
		}
	}
}

func curl(s *Step, words []shell.Word) {
	if !s.options.Has("--unix-socket") {
		contactAll(s, words)
	}
	method, _ := s.options.Value("-X --request")
	bodies := s.values("-d --data --data-raw --data-binary --data-ascii --data-urlencode --json -F --form --form-string")
	if s.options.Has("-G --get") {
		bodies = nil
	}
	if url, given := s.options.Value("--url"); given {
		words = append(slices.Clip(words), url)
	}
	s.request(method.Value, words, bodies)
	for _, flag := range s.options.Flags {
		switch v := flag.Value; {
		case shell.Listed("-T --upload-file", flag.Name):
			s.upload(v)
		case shell.Listed("-d --data --data-binary --data-ascii --data-urlencode --json", flag.Name):
			if strings.HasPrefix(v.Value, "@") {
				s.upload(v.From(1))
			}
		case shell.Listed("-F --form", flag.Name):
			if n := strings.IndexByte(v.Value, '=') + 1; n > 0 && strings.IndexAny(v.Value[n:], "@<") == 0 {
				s.upload(v.Slice(n+1, n+1+len(before(v.Value[n+1:], ";"))))
			}
		case shell.Listed("-O --remote-name", flag.Name) && len(words) > 0:
			s.download(words[0], "--output-dir")
		}
	}
}

func wget(s *Step, words []shell.Word) {
	contactAll(s, words)
	method, _ := s.options.Value("--method")
	s.request(method.Value, words, s.values("--post-data --body-data"))
	if file, ok := s.options.Value("--post-file --body-file"); ok {
		s.upload(file)
	}
	if len(words) > 0 && !s.options.Has("-O --output-document --spider") {
		s.download(words[0], "-P --directory-prefix")
	}
}

// download notes the file that is named after a URL.
func (s *Step) download(url shell.Word, folderOptions string) {
	_, address, _ := strings.Cut(before(s.expand(url), "?"), "://")
	if strings.Contains(address, "/") && !strings.HasSuffix(address, "/") {
		dir, _ := s.options.Value(folderOptions)
		s.within(dir, func() { s.write(shell.Literal("./"+path.Base(address), 0)) })
	}
}

func httpie(s *Step, words []shell.Word) {
	method := ""
	if len(words) > 1 && shell.Listed("GET POST PUT PATCH DELETE HEAD", strings.ToUpper(words[0].Value)) {
		method, words = words[0].Value, words[1:]
	}
	var fields []string
	for _, w := range rest(words) {
		if strings.Contains(w.Value, "=") && !strings.Contains(w.Value, "==") {
			fields = append(fields, w.Value)
		}
	}
	s.request(method, first(words), fields)
	contactAll(s, first(words))
	for _, w := range rest(words) {
		if name, _, ok := strings.Cut(w.Value, "@"); ok && !strings.ContainsAny(strings.TrimRight(name, ":="), ":=") {
			s.upload(w.From(len(name) + 1))
		}
	}
	s.uploadInput()
}

// transfer reads SOURCE… TARGET, of which any may be on another host.
func transfer(s *Step, words []shell.Word) {
	if len(words) == 0 {
		return
	}
	sources, target := words[:len(words)-1], words[len(words)-1]
	host, outward := remotePath(s.expand(target))
	s.contact(host)
	for _, w := range sources {
		switch host, remote := remotePath(s.expand(w)); {
		case remote:
			s.contact(host)
		case outward:
			s.upload(w)
		default:
			s.read(w)
		}
	}
	if !outward {
		s.writeInto(target, sources, false)
	}
	if s.Effect == "sync-delete" && len(sources) > 0 && strings.HasSuffix(sources[0].Value, "/") {
		s.mirror(target, outward)
	}
}

// mirror notes a folder in which a sync leaves only what it brings.
func (s *Step) mirror(target shell.Word, outward bool) {
	if !outward {
		s.Mirrors = s.file(target)
		if s.Mirrors != "" {
			s.Deletes = append(s.Deletes, strings.TrimSuffix(s.Mirrors, "/")+"/**")
		}
	} else if _, dir, _ := strings.Cut(target.Value, ":"); !strings.HasPrefix(dir, "//") {
		s.Mirrors = join("~", cmp.Or(dir, "."))
	}
}

// cloud reads the storage tools. A bucket, or an rclone remote, counts as a host.
func cloud(s *Step, words []shell.Word) {
	for i, w := range words[:min(2, len(words))] {
		if shell.Listed("cp mv sync rsync copy copyto move put get", w.Value) {
			transfer(s, words[i+1:])
			return
		}
	}
	for _, w := range words {
		s.contact(urlHost(w.Value))
	}
}

func docker(s *Step, words []shell.Word) {
	if len(words) < 2 || !shell.Listed("pull push login", words[0].Value) {
		return
	}
	registry, _, slash := strings.Cut(words[1].Value, "/")
	if (slash || words[0].Value == "login") && strings.ContainsAny(registry, ".:") {
		s.contact(bareHost(registry))
	}
}

// conninfo reads PostgreSQL's "host=db user=app".
func conninfo(s *Step, words []shell.Word) {
	for _, w := range first(words) {
		for field := range strings.FieldsSeq(w.Value) {
			if host, ok := strings.CutPrefix(field, "host="); ok {
				s.contact(bareHost(host))
			}
		}
	}
}
