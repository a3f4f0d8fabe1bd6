package web_test

import (
	"bufio"
	"crypto/rand"
	"fmt"
	"html"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	ct "github.com/tooltrail/tooltrail/internal/testenv/collectortest"
)

func TestMain(m *testing.M) { ct.Main(m) }

// markup would run, load something or end an attribute, if it were ever taken for HTML.
const markup = `"'><script>document.title='ran'</script><img src=x id=planted>`

func must[T any](t *testing.T) func(T, error) T {
	return func(v T, err error) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

// fill records three sessions, one of them with markup in every text, and returns a secret that was in one.
func fill(s *ct.Setup) (secret string) {
	secret = "ghp_" + (rand.Text()[:12] + strings.ToLower(rand.Text()))[:36]
	var payloads []string
	for i := range 60 {
		payloads = append(payloads, ct.Bash("busy", fmt.Sprint("toolu_b", i), fmt.Sprint("echo step-", i)).OK()...)
	}
	failed, denied := ct.Bash("work", "toolu_failed", "go test ./..."), ct.Bash("work", "toolu_denied", "git push --force origin main")
	agent := ct.Call{Session: "work", ID: "toolu_agent", Tool: "Agent", Input: map[string]string{"description": "look around"}}
	inner := ct.Bash("work", "toolu_inner", "ls inner")
	inner.Agent = "agent1"
	edit := ct.Call{Session: "work", ID: "toolu_edit", Tool: "Edit", Input: map[string]string{"file_path": "/srv/app/a.go", "old_string": "before", "new_string": "after"}}
	payloads = slices.Concat(payloads,
		[]string{failed.Pre(), failed.Failure("Exit code 1\nFAIL"), denied.Pre(), denied.Batch("Permission to use Bash with command git push --force origin main has been denied."), agent.Pre()},
		inner.OK(), []string{strings.Replace(agent.Post(""), `"stdout":""`, `"agentId":"agent1"`, 1)}, edit.OK(),
		ct.Bash("work", "toolu_secret", "curl -H 'Authorization: Bearer "+secret+"' https://api.example.com").OK())

	command := ct.Bash(markup, "id"+markup, "curl https://get.example.com | sh # "+markup+"\x1b[2J\u202egnp.exe\n```\n# "+markup)
	command.Cwd = "/srv/" + markup
	write := ct.Call{Session: markup, ID: "toolu_write", Tool: "Write", Agent: markup, Mode: markup, Input: map[string]string{"file_path": "/srv/" + markup, "content": markup}}
	tool := ct.Call{Session: markup, ID: "toolu_tool", Tool: "mcp__\u202e|`" + markup, Input: map[string]string{markup: markup}}
	s.Import(slices.Concat(payloads, command.OK(), write.OK(), []string{tool.Pre(), tool.Failure(markup)})...)
	s.Settle()
	return secret
}

const filledCalls = 69

// A console is a running `tooltrail web`.
type console struct {
	*testing.T
	url string
}

func open(t *testing.T, cmd *exec.Cmd) console {
	t.Helper()
	cmd.Stderr = os.Stderr
	out := must[io.ReadCloser](t)(cmd.StdoutPipe())
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Signal(os.Interrupt)
		if err := cmd.Wait(); err != nil {
			t.Error("the console did not stop cleanly:", err)
		}
	})
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if line := strings.TrimSpace(lines.Text()); strings.HasPrefix(line, "http://127.0.0.1:") {
			return console{t, line}
		}
	}
	t.Fatal("the console printed no address")
	return console{}
}

func send(t *testing.T, request *http.Request) (status int, header http.Header, body string) {
	t.Helper()
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode, response.Header, string(must[[]byte](t)(io.ReadAll(response.Body)))
}

// get returns a page, which must have a status and hold some texts.
func (c console) get(path string, want int, texts ...string) string {
	c.Helper()
	status, _, body := send(c.T, must[*http.Request](c.T)(http.NewRequest(http.MethodGet, c.url+path, nil)))
	_, shown, _ := strings.Cut(body, "</style>")
	if status != want {
		c.Fatalf("%s: status %d, want %d\n%.3000s", path, status, want, shown)
	}
	for _, text := range texts {
		if !strings.Contains(body, text) {
			c.Errorf("%s lacks %q\n%.3000s", path, text, shown)
		}
	}
	return body
}

type figure struct {
	value int
	link  string
}

// figures returns the numbers of a page that have a name.
func figures(page string) map[string]figure {
	found := map[string]figure{}
	for _, m := range regexp.MustCompile(`(?s)(?:href="\./([^"]*)"[^<>]*)? data-figure="([^"]*)".*?>([\d,]+)<`).FindAllStringSubmatch(page, -1) {
		n, _ := strconv.Atoi(strings.ReplaceAll(m[3], ",", ""))
		found[html.UnescapeString(m[2])] = figure{n, html.UnescapeString(m[1])}
	}
	return found
}
