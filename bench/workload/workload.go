// Package workload makes hook payloads that look like real work: sessions of
// varied calls, three events to a call, about 1.3 KB an event, no two calls alike.
package workload

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"iter"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A Call is a tool and its input.
type Call struct {
	Tool  string         `json:"tool_name"`
	Input jsontext.Value `json:"tool_input"`
}

// A Generator is deterministic for its seed and the Go version, whose standard
// library is the code that its calls read and edit.
type Generator struct {
	random   *rand.Rand
	files    []string
	lines    map[string][]string
	recorded []Call
}

// New returns a generator. If recorded names a gzipped file of Calls as JSON
// lines, those are drawn from, each made unique, in place of synthetic ones.
func New(seed uint64, recorded string) (*Generator, error) {
	g := &Generator{random: rand.New(rand.NewPCG(seed, 0)), lines: map[string][]string{}}
	root, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		return nil, err
	}
	if g.files, _ = filepath.Glob(filepath.Join(strings.TrimSpace(string(root)), "src", "*", "*", "*.go")); len(g.files) == 0 {
		return nil, errors.New("GOROOT has no source files")
	}
	if recorded != "" {
		g.recorded, err = readCalls(recorded)
	}
	return g, err
}

func readCalls(path string) (calls []Call, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := gzip.NewReader(file)
	if err != nil {
		return nil, err
	}
	for decoder := jsontext.NewDecoder(text); ; {
		var c Call
		if err := json.UnmarshalDecode(decoder, &c); errors.Is(err, io.EOF) {
			return calls, nil
		} else if err != nil {
			return nil, err
		}
		if err := c.Input.Compact(); err != nil {
			return nil, err
		}
		calls = append(calls, c)
	}
}

type session struct {
	id, prompt, cwd string
	files           []string
	left            int
}

func (g *Generator) text(alphabet string, n int) string {
	b := make([]byte, n)
	for i := range b {
		b[i] = alphabet[g.random.IntN(len(alphabet))]
	}
	return string(b)
}

const (
	hex    = "0123456789abcdef"
	base62 = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
)

func (g *Generator) uuid() string {
	h := g.text(hex, 32)
	return h[:8] + "-" + h[8:12] + "-4" + h[13:16] + "-a" + h[17:20] + "-" + h[20:]
}

func pick[T any](g *Generator, from ...T) T { return from[g.random.IntN(len(from))] }

// Events yields the payloads of n calls, from eight sessions at a time.
func (g *Generator) Events(n int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		var sessions [8]session
		for range n {
			s := &sessions[g.random.IntN(len(sessions))]
			if s.left--; s.left <= 0 {
				first := g.random.IntN(len(g.files) - 24)
				*s = session{id: g.uuid(), cwd: "/home/deploy/" + filepath.Base(filepath.Dir(g.files[first])), files: g.files[first : first+24], left: 20 + g.random.IntN(300)}
			}
			if s.prompt == "" || g.random.IntN(12) == 0 {
				s.prompt = g.uuid()
			}
			for _, payload := range g.payloads(s) {
				if !yield(payload) {
					return
				}
			}
		}
	}
}

func (g *Generator) payloads(s *session) [3][]byte {
	c, id := g.call(s), "toolu_01"+g.text(base62, 22)
	common := fmt.Sprintf(`{"session_id":%q,"transcript_path":"/home/deploy/.claude/projects/%s/%[1]s.jsonl","cwd":%[3]q,"prompt_id":%q,`+
		`"permission_mode":"default","effort":{"level":"medium"},"model":"claude-opus-5-6","context_window":{"context_window_size":1000000},"hook_event_name":`,
		s.id, strings.ReplaceAll(s.cwd, "/", "-"), s.cwd, s.prompt)
	call := fmt.Sprintf(`"tool_name":%q,"tool_input":%s`, c.Tool, []byte(c.Input))
	output := quote(g.excerpt(pick(g, s.files...), 1+g.random.IntN(8)))
	post := fmt.Appendf(nil, `%s"PostToolUse",%s,"tool_response":{"stdout":%s,"stderr":"","interrupted":false},"tool_use_id":%q,"duration_ms":%d}`,
		common, call, output, id, g.random.IntN(1<<g.random.IntN(14)))
	if g.random.IntN(16) == 0 {
		output = quote(fmt.Sprintf("Exit code 1\n%s:%d: undefined: %s", filepath.Base(pick(g, s.files...)), g.random.IntN(900), g.word(s)))
		post = fmt.Appendf(nil, `%s"PostToolUseFailure",%s,"tool_use_id":%q,"error":%s,"is_interrupt":false,"duration_ms":%d}`, common, call, id, output, g.random.IntN(4000))
	}
	return [3][]byte{
		fmt.Appendf(nil, `%s"PreToolUse",%s,"tool_use_id":%q}`, common, call, id),
		post,
		fmt.Appendf(nil, `%s"PostToolBatch","tool_calls":[{%s,"tool_use_id":%q,"tool_response":%s}]}`, common, call, id, output),
	}
}

func quote(s string) []byte {
	b, _ := jsontext.AppendQuote(nil, s)
	return b
}

// Write writes the payloads of n calls as JSON lines, and returns their size.
func (g *Generator) Write(path string, n int) (size int64, err error) {
	file, err := os.Create(path)
	if err != nil {
		return 0, err
	}
	w := bufio.NewWriterSize(file, 1<<20)
	for payload := range g.Events(n) {
		size += int64(len(payload) + 1)
		_, _ = w.Write(append(payload, '\n')) // Flush reports it
	}
	return size, errors.Join(w.Flush(), file.Close())
}
