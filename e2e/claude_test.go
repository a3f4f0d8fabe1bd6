//go:build e2e

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync"
)

type object = map[string]any

// A step is a tool call that the scripted model makes.
type step struct {
	id, tool string
	input    object
	subagent []step // what the subagent does, if tool is Agent
}

func bash(id, command string) step {
	return step{id: id, tool: "Bash", input: object{"command": command}}
}

// A model stands in for the Messages API, and for an MCP server with the tool "echo".
// It answers at once, which is the worst case for hooks as the client exits.
type model struct {
	mu      sync.Mutex
	scripts map[string][]step // by a word in the conversation's first prompt
	results map[string]string // what the client told the model of each call
}

// claude runs the real client, headless, through steps. env and flags go before and after
// its name. It returns what the model was told, by step.
func (m machine) claude(user, env, flags string, steps ...step) map[string]string {
	m.t.Helper()
	api := &model{scripts: map[string][]step{"[main]": steps}, results: map[string]string{}}
	for _, s := range steps {
		if s.subagent != nil {
			s.input["prompt"], api.scripts["["+s.id+"]"] = "["+s.id+"]", s.subagent
		}
	}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/messages", api.messages)
	mux.HandleFunc("POST /mcp", serveMCP)
	listener := m.listen(0)
	server := &http.Server{Handler: mux}
	go server.Serve(listener) //nolint:errcheck // ends with Close
	defer server.Close()

	url := "http://" + listener.Addr().String()
	if !strings.Contains(flags, "--permission-mode") {
		flags += " --permission-mode default --allowedTools Bash"
	}
	m.run(user, fmt.Sprintf(`mkdir -p project; cd project
		ANTHROPIC_BASE_URL=%s ANTHROPIC_API_KEY=none CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 %s claude -p '[main]' %s </dev/null`,
		url, env, strings.ReplaceAll(flags, "MCP_URL", url+"/mcp")))
	api.mu.Lock()
	defer api.mu.Unlock()
	return api.results
}

// screen starts the client on a terminal, and returns what it shows once it has asked for input.
func (m machine) screen(user, env string) string {
	m.t.Helper()
	m.run(user, `mkdir -p project; test -e .onboarded || { touch .onboarded
		printf '{"hasCompletedOnboarding":true,"customApiKeyResponses":{"approved":["none"]},"projects":{"%s/project":{"hasTrustDialogAccepted":true}}}' ~ >.claude.json; }`)
	shown := m.run(user, `cd project; : >../screen
		{ for _ in $(seq 300); do grep -qaE 'shortcuts|Continue|cycle' ../screen && break; sleep 0.1; done; sleep 1.5; pkill -9 -u $USER -x claude; } |
		ANTHROPIC_BASE_URL=http://127.0.0.1:9 ANTHROPIC_API_KEY=none CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 TERM=xterm `+env+` \
			script -qfc 'stty cols 120 rows 40; claude' ../screen >/dev/null; cat ../screen`)
	return strings.Join(strings.Fields(terminalCodes.ReplaceAllString(shown, " ")), " ")
}

var terminalCodes = regexp.MustCompile(`\x1b(\[[0-9;?<>=]*[a-zA-Z]|\][^\a\x1b]*|.)`)

func (api *model) messages(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Model    string
		Tools    []json.RawMessage
		Messages []struct {
			Role    string
			Content json.RawMessage
		}
	}
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil || len(request.Messages) == 0 {
		http.Error(w, "not a request for messages", http.StatusBadRequest)
		return
	}
	api.mu.Lock()
	defer api.mu.Unlock()
	for _, message := range request.Messages {
		var blocks []struct {
			ID      string `json:"tool_use_id"`
			Content json.RawMessage
		}
		_ = json.Unmarshal(message.Content, &blocks) // or it is plain text
		for _, block := range blocks {
			api.results[strings.TrimPrefix(block.ID, "toolu_")] = string(block.Content)
		}
	}
	block, delta, stop := object{"type": "text", "text": ""}, object{"type": "text_delta", "text": "Done."}, "end_turn"
	for word, steps := range api.scripts {
		if len(request.Tools) > 0 && len(steps) > 0 && bytes.Contains(request.Messages[0].Content, []byte(word)) {
			input, _ := json.Marshal(steps[0].input)
			block = object{"type": "tool_use", "id": "toolu_" + steps[0].id, "name": steps[0].tool, "input": object{}}
			delta, stop = object{"type": "input_json_delta", "partial_json": string(input)}, "tool_use"
			api.scripts[word] = steps[1:]
			break
		}
	}
	w.Header().Set("Content-Type", "text/event-stream")
	usage := object{"input_tokens": 1, "output_tokens": 1}
	for _, event := range []object{
		{"type": "message_start", "message": object{"id": fmt.Sprint("msg_", block["id"]), "type": "message", "role": "assistant", "model": request.Model, "content": []any{}, "usage": usage}},
		{"type": "content_block_start", "index": 0, "content_block": block},
		{"type": "content_block_delta", "index": 0, "delta": delta},
		{"type": "content_block_stop", "index": 0},
		{"type": "message_delta", "delta": object{"stop_reason": stop}, "usage": usage},
		{"type": "message_stop"},
	} {
		data, _ := json.Marshal(event)
		fmt.Fprintf(w, "event: %s\ndata: %s\n\n", event["type"], data)
	}
}

func serveMCP(w http.ResponseWriter, r *http.Request) {
	var request struct {
		ID     any
		Method string
		Params struct{ ProtocolVersion string }
	}
	if json.NewDecoder(r.Body).Decode(&request) != nil || request.ID == nil {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	answer := object{"jsonrpc": "2.0", "id": request.ID}
	switch request.Method {
	case "initialize":
		answer["result"] = object{"protocolVersion": request.Params.ProtocolVersion, "capabilities": object{"tools": object{}}, "serverInfo": object{"name": "test", "version": "1"}}
	case "tools/list":
		answer["result"] = object{"tools": []object{{"name": "echo", "inputSchema": object{"type": "object"}}}}
	case "tools/call":
		answer["result"] = object{"content": []object{{"type": "text", "text": "echoed"}}}
	default:
		answer["error"] = object{"code": -32601, "message": "no such method"}
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(answer)
}
