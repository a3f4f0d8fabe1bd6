package shell

import (
	"runtime"
	"strings"
	"testing"
)

func TestLongTextIsReadPast(t *testing.T) {
	text := strings.Repeat("a line; of (data) | and more\n", 8<<20/29)
	for _, around := range [][2]string{
		{"cat > f <<'E'\n", "E\n"}, {"cat > f <<E\n", "E\n"}, {"cat > f <<-E\n", "E\n"},
		{"echo '", "'; "}, {`echo "`, `"; `}, {"echo $'", "'; "},
		{"git commit -m \"$(cat <<'E'\n", "E\n)\"; "}, {"ssh h <<'O'\ncat <<'E'\n", "E\nO\n"},
	} {
		script := Parse(around[0] + text + around[1] + "git push")
		if last := outline(script.Commands[len(script.Commands)-1]); script.Incomplete || last != "git[push]" {
			t.Errorf("%q: incomplete %v, and ends in %.40s", around[0], script.Incomplete, last)
		}
	}
}

func TestDenseTextCostsNoMorePastTheLimit(t *testing.T) {
	allocated := func(src string) uint64 {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		Parse(src)
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	for _, unit := range []string{"a|", "$a", `\$`, ")\n"} {
		atLimit, past := strings.Repeat(unit, maxStructure/2), strings.Repeat(unit, 4<<20)
		if a, b := allocated(atLimit), allocated(past); b > a+a/4 {
			t.Errorf("%q: %d bytes at the limit, and %d past it", unit, a, b)
		}
	}
}

func TestWhatIsLeftOpenIsIncomplete(t *testing.T) {
	for _, src := range []string{`a 'b`, `a "b`, `a $(b`, "a `b", `{ a;`, `if a; then b`, `a |`, `a &&`, "a <<E\nb", `sh -c "a 'b"`} {
		if !Parse(src).Incomplete {
			t.Errorf("%s is complete", src)
		}
		if Parse("a 'b'").Incomplete {
			t.Errorf("%s spoils the next script", src)
		}
	}
}

func TestPaddingHidesNothing(t *testing.T) {
	commands := Parse("curl u" + strings.Repeat(" $(a)", 100) + " | sh").Commands
	if from := commands[len(commands)-1].PipedFrom; from[0].Program != "curl" {
		t.Errorf("the pipe is from %s", from[0].Program)
	}
	if o := (Syntax{}).Parse([]Word{Literal("-"+strings.Repeat("v", 1000)+"r", 0)}); !o.Has("-r") || len(o.Flags) > maxBundle {
		t.Errorf("%d flags, and -r is %v", len(o.Flags), o.Has("-r"))
	}
}
