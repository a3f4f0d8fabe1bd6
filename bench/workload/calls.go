package workload

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode"
)

var commands = []string{
	"ls -la {dir}", "git status --short && git diff --stat", "git log --oneline -{n} -- {file}", "go test ./{dir}/... -run {word} 2>&1 | tail -{n}",
	"grep -rn '{word}' {dir} --include='*.go' | head -{n}", "sed -n '{n},+40p' {file}", "cd {dir} && go build ./... && go vet ./...",
	`git add {file} && git commit -m "Handle {word} in {word}"`, "find {dir} -name '*{word}*' -type f | xargs wc -l", "npm run build -- --filter {word}",
	"curl -s https://api.example.com/v1/{word}?page={n} | jq '.items[] | .name'", "docker compose logs --tail {n} {word}", "cat {file} | wc -l",
	`python3 -c "import json; print(json.load(open('{word}.json'))['{word}'])"`, "mkdir -p {dir}/{word} && cp {file} {dir}/{word}/",
}

var secretCommands = []string{
	"PGPASSWORD={secret} psql -h db.example.com -U app -c 'select count(*) from {word}'",
	"curl -H 'Authorization: Bearer {secret}{secret}' https://api.example.com/{word}",
}

func (g *Generator) excerpt(file string, n int) string {
	if g.lines[file] == nil {
		b, _ := os.ReadFile(file)
		g.lines[file] = strings.SplitAfter(strings.ToValidUTF8(string(b), ""), "\n")
	}
	lines := g.lines[file]
	start := g.random.IntN(len(lines))
	text := strings.Join(lines[start:min(len(lines), start+n)], "")
	return strings.ToValidUTF8(text[:min(len(text), 120*n)], "")
}

func (g *Generator) word(s *session) string {
	words := strings.FieldsFunc(g.excerpt(pick(g, s.files...), 4)+" main", func(r rune) bool { return !unicode.IsLetter(r) })
	return pick(g, words...)
}

func (g *Generator) sentence(s *session) string {
	return pick(g, "Check", "Fix", "Add", "Update", "Find") + " " + g.word(s) + " in " + g.word(s) + " for the " + g.word(s)
}

func (g *Generator) fill(s *session, template, path string) string {
	parts := strings.Split(template, "{")
	for i, part := range parts[1:] {
		name, rest, _ := strings.Cut(part, "}")
		value := map[string]func() string{
			"dir": func() string { return g.word(s) }, "word": func() string { return g.word(s) }, "file": func() string { return path },
			"n": func() string { return fmt.Sprint(1 + g.random.IntN(200)) }, "secret": func() string { return g.text(base62, 18) },
		}[name]
		parts[i+1] = value() + rest
	}
	return strings.Join(parts, "")
}

func (g *Generator) call(s *session) Call {
	if g.recorded != nil {
		c := pick(g, g.recorded...)
		members := strings.TrimSuffix(string(c.Input), "}")
		if members != "{" {
			members += ","
		}
		return Call{c.Tool, fmt.Appendf(nil, `%s"timeout":%d}`, members, g.random.IntN(1e6))}
	}
	file := pick(g, s.files...)
	path := s.cwd + "/" + filepath.Base(file)
	input := func(tool, format string, texts ...string) Call {
		quoted := make([]any, len(texts))
		for i, text := range texts {
			quoted[i] = quote(text)
		}
		return Call{tool, fmt.Appendf(nil, format, quoted...)}
	}
	// The mix of tools follows public Claude Code transcripts.
	switch n := g.random.IntN(100); {
	case n < 1:
		return input("Bash", `{"command":%s}`, g.fill(s, pick(g, secretCommands...), path))
	case n < 32:
		return input("Bash", `{"command":%s,"description":%s}`, g.fill(s, pick(g, commands...), path), g.sentence(s))
	case n < 56:
		old := g.excerpt(file, 2+g.random.IntN(32))
		return input("Edit", `{"file_path":%s,"old_string":%s,"new_string":%s}`, path, old, old+g.excerpt(file, 1+g.random.IntN(10)))
	case n < 76:
		return input("Read", fmt.Sprintf(`{"file_path":%%s,"offset":%d}`, g.random.IntN(2000)), path)
	case n < 80:
		return input("Write", `{"file_path":%s,"content":%s}`, path, g.excerpt(file, 20+g.random.IntN(220)))
	case n < 90:
		return input("Grep", `{"pattern":%s,"path":%s,"output_mode":"content"}`, g.word(s)+"|"+g.word(s), s.cwd)
	}
	todos := make([]string, 3+g.random.IntN(8))
	for i := range todos {
		todos[i] = fmt.Sprintf(`{"content":%s,"status":%q,"id":"%d"}`, quote(g.sentence(s)), pick(g, "pending", "in_progress", "completed"), i+1)
	}
	return Call{"TodoWrite", []byte(`{"todos":[` + strings.Join(todos, ",") + "]}")}
}
