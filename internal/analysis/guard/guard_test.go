package guard

import (
	"testing"

	"github.com/tooltrail/tooltrail/internal/analysis/rules"
	"github.com/tooltrail/tooltrail/internal/capture/wire"
)

func TestDecide(t *testing.T) {
	ask, deny := &rules.Rule{ID: "a", Guard: rules.Ask, Reason: "asks"}, &rules.Rule{ID: "d", Guard: rules.Deny, Reason: "denies"}
	const unread = "tooltrail guard: not-understood: the call could not be wholly read, and the guard is strict"
	for _, c := range []struct {
		matched            []*rules.Rule
		understood, strict bool
		want               Decision
	}{
		{nil, true, true, Decision{wire.Pass, ""}},
		{nil, false, false, Decision{wire.Pass, ""}},
		{nil, false, true, Decision{wire.Deny, unread}}, // with its rule disabled, or after a crash
		{[]*rules.Rule{ask}, true, true, Decision{wire.Ask, "tooltrail guard: a: asks"}},
		{[]*rules.Rule{ask}, false, true, Decision{wire.Deny, unread}},
		{[]*rules.Rule{ask, deny}, false, true, Decision{wire.Deny, "tooltrail guard: d: denies"}},
	} {
		if got := Decide(c.matched, c.understood, c.strict); got != c.want {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}
