package shell

import (
	"strings"
	"testing"
)

var powerShellScripts = [][2]string{
	{"Git.exe push `\n --force; & 'C:\\Program Files\\x.exe' a`tb # c", "git[push,--force] x[a\tb]"},
	{`rEmOvE-iTeM -Rec -Force -Path C:\a\b, .\c -ea Stop`, "Remove-Item[] Remove-Item>rm[-r,/a/b,./c]"},
	{`rm -rf x; rm -Recurse:$true y; del z -WhatIf`, "rm[-rf,x] Remove-Item[] Remove-Item>rm[-r,y] Remove-Item[]"},
	{`ri @('a', 'b') -Recurse:$false`, "Remove-Item[] Remove-Item>rm[a,b]"},
	{`gc "$env:USERPROFILE\it""s" -Tail 5`, `Get-Content[] Get-Content>cat[${HOME}/it"s]`},
	{`Set-Content a 'it''s'; Add-Content -Value v -Path:b`, "Set-Content[] Set-Content>tee[a] Add-Content[] Add-Content>tee[-a,b]"},
	{`Copy-Item -Destination b a`, "Copy-Item[] Copy-Item>cp[a,b]"},
	{`curl -o f u; curl -Uri u -OutFile f`, "curl[-o,f,u] Invoke-WebRequest[] Invoke-WebRequest>curl[-o,f,u]"},
	{`iex 'git push -f'`, "Invoke-Expression[] Invoke-Expression>pwsh[git push -f] Invoke-Expression>pwsh>git[push,-f]"},
	{`pwsh -NoProfile -c "a; b"; bash -c 'c d'`, "pwsh[-NoProfile,-c,a; b] pwsh>a[] pwsh>b[] bash[-c] bash>c[d]"},
	{`Start-Process git -Wait -ArgumentList 'push', '-f'`, "Start-Process[] Start-Process>git[push,-f]"},
	{"@'\nrm x\n'@ | a > f 2>&1", "echo[rm x] a[>f]|echo"},
	{"a @\"\n\"$(b)\"\n\"@\nc", `a["$(…)"] b[]^a c[]`},
	{`if (a) { b } else { c } d <# e #> && f`, "a[] b[] c[] d[] f[]"},
	{`foreach ($x in a 1) { b $X }; & { c }; @{ k = d; l=1 }`, "[x:=$(…)] a[1] b[${x}] c[] d[]"},
	{`$p = 'a\b'; $q=git status; return e`, "[p:=a/b] [q:=$(…)] git[status] e[]"},
	{"a |\n b | % { c }", "a[] b[]|a %[$(…)]|b c[]|b"},
	{`git push –f “a b”`, "git[push,-f,a b]"},
	{`$n += 1; $n -gt 2; [int]$m = 3`, "[n:=$(…)]"},
}

func TestPowerShell(t *testing.T) {
	for _, tt := range powerShellScripts {
		script := ParsePowerShell(tt[0])
		var got []string
		for _, c := range script.Commands {
			got = append(got, outline(c))
		}
		if got := strings.Join(got, " "); got != tt[1] || script.Incomplete {
			t.Errorf("%s\n got %q, incomplete %v\nwant %q", tt[0], got, script.Incomplete, tt[1])
		}
	}
}

func TestPowerShellThatIsNotRead(t *testing.T) {
	for _, src := range []string{
		`a 'b`, `a "b`, `a (b`, `a }`, `a |`, "@'\nb", `<# a`, `git --% push`, `cmd /c del x`, `pwsh -enc AAAA`,
		`Remove-Item @options`, `[IO.File]::Delete('a')`, `(Get-Item a).Delete()`, `$f.$method()`, `$f.'Delete'()`, `Set-Alias g git`,
		strings.Repeat("(", 1000) + strings.Repeat(")", 1000), strings.Repeat("a;", 30_000), strings.Repeat("pwsh -c ", 100) + "a",
	} {
		if !ParsePowerShell(src).Incomplete {
			t.Errorf("%.40s is complete", src)
		}
	}
}

func FuzzPowerShell(f *testing.F) {
	for _, tt := range powerShellScripts {
		f.Add(tt[0])
	}
	f.Fuzz(func(t *testing.T, src string) {
		listed := map[*Command]bool{nil: true}
		for _, c := range ParsePowerShell(src).Commands {
			if !listed[c.Wrapper] || !listed[c.Parent] {
				t.Fatalf("%s comes before what runs it", outline(c))
			}
			listed[c] = true
		}
	})
}
