package spool

import (
	"errors"
	"testing"
)

// An envelope of format 1 may wait in a spool or a journal through any upgrade.
const format1 = `{"format":1,"id":"AAAByXxJ7yzaeK8A/7DaSQ==","unix_ms":1798906148000,"journaled":true,"blocked":true,"shortened":true,"event":{` +
	`"kind":"PostToolUseFailure","session":"s","prompt_id":"p","agent_id":"a","agent_type":"Explore","tool_use_id":"t","tool":"Bash",` +
	`"permission_mode":"default","cwd":"/srv","outcome":"failed","exit_code":2,"duration_ms":7,"background":true,"approval":"person",` +
	`"input":{"command":"make"},"error":"no rule","text":"out","detail":{"model":"m"},"input_bytes":18,"text_bytes":3,"cut_bytes":1}}`

func TestFormat1IsReadWhole(t *testing.T) {
	e, err := Decode([]byte(format1))
	again, _ := e.Encode()
	if err != nil || string(again) != format1 {
		t.Errorf("got %s, %v", again, err)
	}
	for text, want := range map[string]error{`{"format":2,"id":7}`: ErrNewerFormat, `{"event":{}}`: ErrNotEnvelope, format1[:99]: ErrNotEnvelope} {
		if _, err := Decode([]byte(text)); !errors.Is(err, want) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
