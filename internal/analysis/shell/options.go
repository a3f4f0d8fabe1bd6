package shell

import (
	"strings"

	"github.com/tooltrail/tooltrail/internal/analysis/catalogue"
)

// Syntax says how a program reads its options. Lists are separated by spaces
// and keep their dashes: "-u --user -name".
type Syntax struct {
	// Valued options take the rest of their word, or else the next word.
	Valued string
	// Attached short options take the rest of their word only, like mysql's -p.
	Attached string
	// Stop ends the options at the first operand, as wrappers do.
	Stop bool
}

// SyntaxOf returns how a program of the catalogue reads its options.
func SyntaxOf(p *catalogue.Program) Syntax {
	return Syntax{Valued: p.Valued, Attached: p.Attached, Stop: p.Stop}
}

// Flag is one option, with its dashes: "-rf" gives "-r" and "-f".
type Flag struct {
	Name  string
	Value Word
}

// Options is a command line taken apart.
type Options struct {
	Flags    []Flag
	Operands []Word
}

// Parse splits args as getopt_long would: flags in any order, bundled short
// flags, "--key=value", and "--" to end them. An unlisted option takes no value
// but after "=".
func (s Syntax) Parse(args []Word) Options {
	var o Options
	for i := 0; i < len(args); i++ {
		arg := args[i]
		v := arg.Value
		next := func() (w Word) {
			if i++; i < len(args) {
				w = args[i]
			}
			return w
		}
		name, _, joined := strings.Cut(v, "=")
		switch {
		case v == "--":
			o.Operands = append(o.Operands, args[i+1:]...)
			return o
		case len(v) < 2 || v[0] != '-':
			if s.Stop {
				o.Operands = args[i:]
				return o
			}
			if o.Operands == nil {
				o.Operands = make([]Word, 0, len(args)-i)
			}
			o.Operands = append(o.Operands, arg)
		case joined && (v[1] == '-' || Listed(s.Valued, name)):
			o.Flags = append(o.Flags, Flag{name, arg.From(len(name) + 1)})
		case Listed(s.Valued, v):
			o.Flags = append(o.Flags, Flag{v, next()})
		case v[1] == '-':
			o.Flags = append(o.Flags, Flag{Name: v})
		default:
			var seen [256]bool
			for j := 1; j < len(v); j++ {
				if j >= maxBundle && seen[v[j]] {
					continue
				}
				seen[v[j]] = true
				flag := Flag{Name: shortFlags[v[j]]}
				if valued := Listed(s.Valued, flag.Name); valued || Listed(s.Attached, flag.Name) {
					if flag.Value = arg.From(j + 1); valued && j+1 == len(v) {
						flag.Value = next()
					}
					j = len(v)
				}
				o.Flags = append(o.Flags, flag)
			}
		}
	}
	return o
}

// shortFlags holds a dash and each byte, so that reading a flag allocates nothing.
var shortFlags = func() (names [256]string) {
	for i := range names {
		names[i] = string([]byte{'-', byte(i)})
	}
	return names
}()

// maxBundle is how far into a word a repeated flag is listed again.
const maxBundle = 64

// Has reports whether any of the listed flags was given.
func (o Options) Has(names string) bool {
	_, ok := o.Value(names)
	return ok
}

// Value is the value of the last of the listed flags that was given.
func (o Options) Value(names string) (Word, bool) {
	for i := len(o.Flags) - 1; i >= 0; i-- {
		if Listed(names, o.Flags[i].Name) {
			return o.Flags[i].Value, true
		}
	}
	return Word{}, false
}

// Listed reports whether name is in a list separated by spaces.
func Listed(list, name string) bool {
	if name == "" || len(name) > len(list) || strings.IndexByte(name, ' ') >= 0 {
		return false
	}
	for from := 0; ; {
		n := strings.Index(list[from:], name)
		if n < 0 {
			return false
		}
		start, end := from+n, from+n+len(name)
		if (start == 0 || list[start-1] == ' ') && (end == len(list) || list[end] == ' ') {
			return true
		}
		from = end
	}
}
