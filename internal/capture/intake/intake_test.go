package intake

import (
	"bytes"
	"crypto/rand"
	"strings"
	"testing"

	"github.com/tooltrail/tooltrail/internal/capture/spool"
	"github.com/tooltrail/tooltrail/internal/config"
)

func cleaner(t testing.TB) *Cleaner {
	settings := config.Default()
	settings.Limits.Input, settings.Capture.Output, settings.Capture.Prompts = 1<<10, true, true
	c, err := New(settings, nil)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// A limit that falls inside a secret must not leave its start behind.
func TestRedactsBeforeItCuts(t *testing.T) {
	c, secret := cleaner(t), "ghp_"+(rand.Text()[:12] + strings.ToLower(rand.Text()))[:36]
	for pad := 0; pad < 2200; pad += 7 {
		text := strings.Repeat("a ", pad/2) + secret + strings.Repeat(" b", pad/2)
		events, _ := c.Parse([]byte(`{"hook_event_name":"PostToolUseFailure","tool_input":{"content":"`+text+`"},"error":"`+text+`","tool_response":"`+text+`"}`), nil, 0)
		c.Clean(&events[0])
		b, err := spool.Envelope{Event: events[0]}.Encode()
		if err != nil || bytes.Contains(b, []byte(secret[4:12])) || bytes.Contains(b, []byte(secret[32:])) || len(events[0].Input) > c.MaxInput {
			t.Fatalf("with %d bytes around it: %v: %s", pad, err, b)
		}
	}
}

// Whatever the hook was given, the spool can carry it.
func FuzzSecondRoute(f *testing.F) {
	f.Add([]byte(`{"hook_event_name":"PreToolUse","tool_input":{"command":"mysql -pa1b2c3d4e5","password":1}}`))
	f.Add([]byte(`password=a1b2c3d4e5`))
	c := cleaner(f)
	f.Fuzz(func(t *testing.T, payload []byte) {
		events, _ := c.Parse(payload, nil, 0)
		for _, e := range events {
			c.Clean(&e)
			b, err := spool.Envelope{Event: e}.Shorten(256).Encode()
			if err != nil {
				t.Fatalf("%q: %v", payload, err)
			}
			if back, err := spool.Decode(b); err != nil || back.Event.Kind != e.Kind {
				t.Fatalf("%q came back as %+v: %v", payload, back, err)
			}
		}
	})
}
