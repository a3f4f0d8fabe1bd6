// Package shell lists the simple commands of a Bash or PowerShell script without
// running anything, seeing through wrappers (sudo, env, xargs, find -exec), other
// places (ssh, docker exec) and nested scripts (bash -c, eval, substitutions).
//
// Nothing is expanded: $HOME and $(date) stay as written, and the word says so.
// Where the text alone tells what a command turns into, as with braces or a
// constant for its program, that command follows it, in words that have no spans.
package shell

// Limits of Parse. What lies past one is left out and sets Script.Incomplete.
const (
	maxSource = 9 << 20       // the largest input that can be stored, and its margin
	maxNested = 2 * maxSource // bytes of all nested scripts
	// Structure is the text outside long heredocs and quotes. It is what takes memory,
	// a word far more than a byte, and a command more again: a script's tree stays under 25 MB.
	wordCost, commandCost = 8, 24
	maxStructure          = 1 << 20          // of one script
	maxAllStructure       = 3 * maxStructure // with its nested scripts
	maxCommands           = 20_000
	maxLines              = 10 * maxCommands // read one at a time, after a syntax error
	maxWrappers           = 16               // wrappers and nested scripts around one command
	maxNesting            = 200              // blocks and substitutions around one command
	maxPiped              = 16 * maxCommands // entries of every PipedFrom together
	maxDerived            = 1 << 20          // bytes worked out from braces, constants and printf
	maxSearched           = 4 * maxSource    // bytes searched to tell that a variable is constant
)

// Script is a parsed command line. It is read-only once Parse returns.
type Script struct {
	// Commands holds every simple command in source order. A wrapper comes
	// before what it runs, and a command before the substitutions in its words.
	Commands []*Command
	// Incomplete says that some text did not parse, was left open or lay past a limit,
	// or that a program's name or a shell's code is only known once it runs.
	Incomplete bool
	// Overrun says that it is so because text lay past a limit.
	Overrun bool

	source string // if it is Bash

	// What has been spent of the limits.
	nested, structure, piped, lines, words, derived, searched int
}

// Command is one simple command. "sudo -u app rm -r x" is two: sudo with the
// arguments "-u app", and rm, whose Wrapper is sudo.
type Command struct {
	// Program is the base name of Name. It is empty when that is computed
	// ("$cmd"), and for an entry that only holds assignments, or the redirects
	// of a block or loop.
	Program string
	Name    Word
	// Args are the command's own arguments, without what it wraps or its Code.
	Args []Word
	// Assigns are the NAME=value words before the command, and those given to
	// export, declare, local, env and sudo.
	Assigns []Assign
	// Redirects belong to the outermost command, as written: in
	// "ssh host cat f > g", ssh holds "> g".
	Redirects []Redirect
	// Code is the shell text the command was given to run (bash -c, eval, ssh, a
	// heredoc fed to a shell), or nil. Its commands follow in the list.
	Code *Word

	// Wrapper is the command that runs this one, or nil.
	Wrapper *Command
	// Wrapped is the command that this one's remaining arguments form, or nil.
	Wrapped *Command
	// Place says where the command runs; the innermost move counts.
	Place Place
	// Target is the host, container, image or pod of Place, as written.
	Target string
	// PipedFrom holds the commands of the pipeline's previous stage, wrappers
	// and substitutions included. A wrapped command shares its wrapper's.
	PipedFrom []*Command
	// Parent is the command in whose $(…), `…` or <(…) this one sits, or nil.
	// For a wrapped command line it is the innermost: bash in "sudo bash <(…)".
	Parent *Command

	stdin *Word
	fed   bool   // as of its scope
	line  []Word // of a runner
}

// Place is where a command runs.
type Place uint8

// The places.
const (
	Local Place = iota
	Remote
	Container
)

// Assign is NAME=value.
type Assign struct {
	Name  string
	Value Word
}

// Redirect is one redirection.
type Redirect struct {
	// Op is the operator as written: ">", ">>", "&>", ">&", "<", "<<", "<<<"…
	Op string
	// FD is the descriptor before the operator, if one is written.
	FD string
	// Word is the file or descriptor, or the text of a heredoc or here-string.
	Word Word
}

// Inline reports whether Word is the text itself: a heredoc or here-string.
func (r Redirect) Inline() bool { return r.Op == "<<" || r.Op == "<<-" || r.Op == "<<<" }

// Reads reports whether Word names a file that is read.
func (r Redirect) Reads() bool { return r.Op == "<" || r.Op == "<>" }

// Writes reports whether Word names a file that is written.
func (r Redirect) Writes() bool {
	switch r.Op {
	case ">", ">>", ">|", "&>", "&>>", "<>":
		return true
	case ">&":
		v := r.Word.Value
		return v != "" && v != "-" && (v[0] < '0' || v[0] > '9')
	}
	return false
}

// Stdin is the heredoc or here-string that the command reads, its own or a
// wrapper's, or nil.
func (c *Command) Stdin() *Word { return c.stdin }

// Line returns Args, and for a runner such as npx the command that it is given as well.
func (c *Command) Line() []Word {
	if c.line != nil {
		return c.line
	}
	return c.Args
}

// Wrappers names the programs the command runs under, outermost first.
func (c *Command) Wrappers() []string {
	if c.Wrapper == nil {
		return nil
	}
	return append(c.Wrapper.Wrappers(), c.Wrapper.Program)
}
