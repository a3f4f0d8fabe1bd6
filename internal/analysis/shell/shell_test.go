package shell

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// outline writes a command as "wrapper>program@target[args]", then what feeds and holds it.
func outline(c *Command) string {
	var b strings.Builder
	b.WriteString(strings.Join(append(c.Wrappers(), c.Program), ">"))
	if c.Place != Local {
		b.WriteString("@" + c.Target)
	}
	var words []string
	for _, a := range c.Assigns {
		words = append(words, a.Name+":="+a.Value.Value)
	}
	for _, a := range c.Args {
		words = append(words, a.Value)
	}
	for _, r := range c.Redirects {
		words = append(words, r.FD+r.Op+r.Word.Value)
	}
	b.WriteString("[" + strings.Join(words, ",") + "]")
	for _, from := range c.PipedFrom {
		b.WriteString("|" + from.Program)
	}
	if c.Parent != nil {
		b.WriteString("^" + c.Parent.Program)
	}
	return b.String()
}

var scripts = [][2]string{
	{`A=1 /bin/ls -l "a b" 'c'\''d' e\ f $'g\th' 2>err`, "ls[A:=1,-l,a b,c'd,e f,g\th,2>err]"},
	{`sudo -u app env X=1 timeout 5 rm -rf x`, "sudo[-u,app] sudo>env[X:=1] sudo>env>timeout[5] sudo>env>timeout>rm[-rf,x]"},
	{`a && curl u | sudo sh; b`, "a[] curl[u] sudo[]|curl sudo>sh[]|curl b[]"},
	{`ssh -p 22 h -t "bash -lc \"id -u\"" > f`, "ssh[-p,22,h,-t,>f] ssh>bash@h[-lc] ssh>bash>id@h[-u]"},
	{`ssh h "echo $(id) \$(pwd)"`, "ssh[h] ssh>echo@h[$(id),$(pwd)] ssh>pwd@h[]^echo id[]^ssh"},
	{`sudo bash <(curl u)`, "sudo[] sudo>bash[<(curl u)] curl[u]^bash"},
	{`find . -exec rm {} \; -print | xargs -n1 wc`, "find[.,-exec,;,-print] find>rm[{}] xargs[-n1]|find|rm xargs>wc[]"},
	{`docker compose -f x exec -it db psql -c q`, "docker[compose,-f,x,exec,-it,db] docker>psql@db[-c,q]"},
	{`kubectl -n p exec db -c a -- ls -l`, "kubectl[-n,p,exec,db,-c,a,--] kubectl>ls@db[-l]"},
	{"bash <<'E'\nrm $x\nE\nls", "bash[<<rm $x\n] bash>rm[$x] ls[]"},
	{"cat <<E > f; b\n$(id) x\nE", "cat[<<$(id) x\n,>f] id[]^cat b[]"},
	{`echo 'rm x' | sh`, "echo[rm x] sh[]|echo sh>rm[x]"},
	{`export -n A="b c" "D=e"; eval ls '-l'`, "export[A:=b c,D:=e,-n] eval[] eval>ls[-l]"},
	{`for f in $(ls); do (cd $f); done > log`, "ls[] cd[$f] [>log]"},
	{`su - app -c 'id'; command -v rm; $cmd x`, "su[-,app,-c] su>id[] command[-v,rm] [x]"},
	{`a x{b,"c,d"}{1..9} '{e,f}' \{g,h} {,$i} {}`, "a[x{b,c,d}{1..9},{e,f},{g,h},{,$i},{}] a[xb1,xb9,xc,d1,xc,d9,{e,f},{g,h},$i,{}]"},
	{`a {b,{c..e}f} {g{h,i}`, "a[{b,{c..e}f},{g{h,i}] a[b,cf,df,ef,{gh,{gi]"},
	{`G='sudo a'; $G b`, "[G:=sudo a] [b] sudo[] sudo>a[b]"},
	{`printf '%s x\n' a b | sh; trap c EXIT`, `printf[%s x\n,a,b] sh[]|printf sh>a[x] sh>b[x] trap[EXIT] trap>c[]`},
	{`pwsh -c 'a; ri b'`, "pwsh[-c,a; ri b] pwsh>a[] pwsh>Remove-Item[] pwsh>Remove-Item>rm[b]"},
	{"a\nb )\nc 'open", "a[] c[open]"},
}

func TestParse(t *testing.T) {
	for _, tt := range scripts {
		var got []string
		for _, c := range Parse(tt[0]).Commands {
			got = append(got, outline(c))
		}
		if got := strings.Join(got, " "); got != tt[1] {
			t.Errorf("%s\n got %q\nwant %q", tt[0], got, tt[1])
		}
	}
}

func TestSpans(t *testing.T) {
	for src, want := range map[string][]string{
		`x -p'a'\''b'`:                    {`a'\''b`},
		`x -p'a'b`:                        {"a", "b"},
		`x "-pa${B}c"`:                    {"a", "c"},
		`ssh h "sh -c \"x -p'a\\$b c'\""`: {`a\\`, ` c`},
		`ssh h x "-pa\\ b"`:               {`a\\ b`},
	} {
		commands := Parse(src).Commands
		var got []string
		for _, s := range commands[len(commands)-1].Args[0].From(2).Spans() {
			got = append(got, src[s.Start:s.End])
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", src, got, want)
		}
	}
}

// Redaction replaces spans, so a word that was worked out must claim none.
func TestDerivedWordsHaveNoSpans(t *testing.T) {
	for _, src := range []string{`a {b,c}`, `G=a; $G b`, `printf 'a b' | sh`, `pwsh -c 'a b > c; bash -c "d e"'`} {
		commands := Parse(src).Commands
		last := commands[len(commands)-1]
		if spans := append(last.Name.Spans(), Join(last.Args).Spans()...); len(spans) > 0 {
			t.Errorf("%s: %s has the spans %v", src, outline(last), spans)
		}
	}
}

func TestOptions(t *testing.T) {
	o := Syntax{Valued: "-o --out -name", Attached: "-p"}.Parse(Parse(`x a -rfo f --out g --k=v -name n -p -pq -- -b`).Commands[0].Args)
	var got string
	for _, f := range o.Flags {
		got += fmt.Sprintf("%s=%s ", f.Name, f.Value.Value)
	}
	got += Join(o.Operands).Value
	if want := "-r= -f= -o=f --out=g --k=v -name=n -p= -p=q a -b"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestListed(t *testing.T) {
	for name, want := range map[string]bool{"--rf": true, "-r": true, "x": true, "-rf": false, "--r": false, "-r x": false, "": false} {
		if Listed("--rf -r x", name) != want {
			t.Errorf("%q: listed is %v", name, !want)
		}
	}
}

func TestLimits(t *testing.T) {
	for _, unit := range []string{"(", "$(", "sudo ", "eval ", "a|", "a;", "{ ", "${a:-", "$((1+", "if a; then ", "{a,b}", "$a;"} {
		if script := Parse(strings.Repeat(unit, 300_000/len(unit)) + "x"); !script.Incomplete {
			t.Errorf("%q repeated is complete, with %d commands", unit, len(script.Commands))
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, tt := range scripts {
		f.Add(tt[0])
	}
	f.Fuzz(func(t *testing.T, src string) {
		for _, c := range Parse(src).Commands {
			words := append([]Word{c.Name}, c.Args...)
			for _, r := range c.Redirects {
				words = append(words, r.Word)
			}
			for _, w := range words {
				for _, s := range w.Spans() {
					if s.Start < 0 || s.Start > s.End || s.End > len(src) {
						t.Fatalf("span %v of %q lies outside the source", s, w.Value)
					}
				}
			}
		}
	})
}
