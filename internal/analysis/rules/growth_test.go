package rules

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
)

// Commands that grow by one part, in which %d counts up.
var growing = [][3]string{
	{"rm -rf", " /srv/a/f%d", ""}, {"rm -rf", " src/f%d", ""}, {"rm -rf", " /tmp/f%d", ""}, {"rm", " -f", " x"}, {"cat", " f%d", " | psql"},
	{"git push", " r%d", ""}, {"git add", " f%d", ""}, {"chmod -R 755", " f%d", ""}, {"cp", " f%d", " dir/"}, {"npm i", " p%d", ""},
	{"curl -X POST", " h%d.test -d a", ""}, {"docker rm", " c%d", ""}, {"kubectl delete pod", " p%d", ""}, {"find", " d%d", " -name a -delete"},
	{"find .", " -exec rm {} ;", ""}, {"", "rm -r d%d; ", ""}, {"", "find . -name .env; ", "cat x"}, {"", "env; ", ""}, {"", "nc h%d 1 | ", "cat"},
	{"", "curl -T f%d h.test; ", ""}, {"", "echo %d >> a.sql; ", ""}, {"", "v%d=a; ", ""}, {"psql -c '", "DROP TABLE tmp_%d;", "'"},
	{"psql -c 'DROP TABLE tmp", ", tmp_%d", "'"}, {"python -c '", "run(a%d).", "'"}, {"truncate -s 0", " a%d_test.db", ""},
	{"systemctl stop", " u%d", ""}, {"{ ", "psql; ", "} < a.sql"}, {"", "sh s%d.sh; ", ""},
}

func grown(shape [3]string, n int) string {
	var b strings.Builder
	for i := range n {
		b.WriteString(strings.ReplaceAll(shape[1], "%d", fmt.Sprint(i)))
	}
	return shape[0] + b.String() + shape[2]
}

// Each step of a condition allocates, so allocations count work without a clock.
func TestWorkGrowsWithTheCommand(t *testing.T) {
	s := mustLoad(t, "")
	allocated := func(command string) uint64 {
		e := bash(command)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		findings(s, e)
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	for _, shape := range growing {
		if small, large := allocated(grown(shape, 300)), allocated(grown(shape, 3000)); large > 20*small {
			t.Errorf("%q: %d bytes for 300, and %d for 3,000", shape, small, large)
		}
	}
	if got := allocated(strings.Repeat("a|", 125_000) + "a"); got > 50<<20 {
		t.Errorf("a dense command takes %d MB", got>>20)
	}
}

func BenchmarkGrowth(b *testing.B) {
	s := mustLoad(b, "")
	for _, shape := range growing {
		for _, n := range []int{1000, 10_000} {
			e := bash(grown(shape, n))
			b.Run(fmt.Sprint(shape[0], shape[1], n), func(b *testing.B) {
				for b.Loop() {
					findings(s, e)
				}
			})
		}
	}
}
