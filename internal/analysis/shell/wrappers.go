package shell

import (
	"cmp"
	"slices"
	"strings"
	"sync"
)

// wrapper says how a program finds the command it runs.
type wrapper struct {
	program  string
	verbs    string // subcommands, one of which must come first: "exec run"
	valued   string // options that take a value
	attached string // options whose value, if any, is the rest of their word
	skip     int    // operands before the command; with a place, the first is the target
	place    Place
	code     string // options whose value is shell text
	inert    string // options with which nothing is run
	joins    bool   // the operands are joined into shell text
	assigns  bool   // NAME=value may come before the command
	dashes   bool   // the command is what follows "--"
	only     bool   // the command is only ever the value of a code option
	shell    bool   // with no command, standard input is shell text
	login    string // options without one of which it starts no shell
	feeds    bool   // standard input is used up, not passed on
}

const (
	containerValued = "-e --env --env-file -u --user -w --workdir -v --volume -p --publish --name --network --net " +
		"--entrypoint --mount -l --label -h --hostname -m --memory --cpus --platform --restart --add-host --cap-add " +
		"--cap-drop --device --dns --gpus --link --log-driver --log-opt --pid --ipc --pull --security-opt --shm-size " +
		"--tmpfs --ulimit --volumes-from --group-add --expose --runtime --userns --health-cmd --secret --index " +
		"-H --host --context -f --file --project-name --profile --project-directory"
	kubeValued = "-n --namespace -c --container --context --kubeconfig --cluster --user --token -s --server --as --image --env"
	sshValued  = "-B -b -c -D -E -e -F -I -i -J -L -l -m -O -o -P -p -Q -R -S -W -w"
	suValued   = "-c --command -s --shell -g --group -G -w"
)

var wrappers = [...]wrapper{
	{program: "sudo", valued: "-u --user -g --group -h --host -p --prompt -C -D --chdir -R -r -t -T -U", inert: "-l --list -e --edit", assigns: true, shell: true, login: "-s --shell -i --login"},
	{program: "doas run0 pkexec", valued: "-u --user -C"},
	{program: "env", valued: "-u --unset -C --chdir -S --split-string", code: "-S --split-string", assigns: true},
	{program: "command", inert: "-v -V"},
	{program: "builtin nohup setsid busybox unbuffer chronic caffeinate torsocks proxychains proxychains4 eatmydata fakeroot"},
	{program: "exec", valued: "-a"},
	{program: "time", valued: "-f --format -o --output"},
	{program: "timeout", valued: "-s --signal -k --kill-after", skip: 1},
	{program: "nice ionice", valued: "-n --adjustment -c --class", inert: "-p"},
	{program: "stdbuf", valued: "-i -o -e"},
	{program: "taskset chrt", skip: 1, inert: "-p"},
	{program: "chroot gosu su-exec setuidgid", valued: "--userspec --groups", skip: 1},
	{program: "flock", valued: "-w --timeout -E -c --command", skip: 1, code: "-c --command"},
	{program: "strace ltrace", valued: "-e -o -p -s -u -E -P"},
	{program: "nsenter", valued: "-t --target -S -G"},
	{program: "unshare setpriv", valued: "-R -w -S -G --reuid --regid"},
	{program: "systemd-run", valued: "-u --unit -p --property -E --setenv --uid --gid -M --machine --slice --description --on-calendar --on-active"},
	{program: "sshpass", valued: "-p -f -d -P"},
	{program: "xargs", valued: "-a --arg-file -d --delimiter -E -I -L -n --max-args -P --max-procs -s", attached: "-i", feeds: true},
	{program: "watch", valued: "-n --interval", joins: true},
	{program: "eval", joins: true},
	{program: "su", valued: suValued, code: "-c --command", only: true, shell: true},
	{program: "runuser", valued: suValued + " -u --user", code: "-c --command", dashes: true},
	{program: "script sg", valued: "-c --command", code: "-c --command", only: true},
	{program: "uv poetry pipenv pdm hatch conda", verbs: "run", valued: "--with --python -p --project --directory --env-file --extra --group -n --name"},
	{program: "bundle", verbs: "exec"},
	{program: "ssh autossh", valued: sshValued + " -M", skip: 1, place: Remote, joins: true, shell: true},
	{program: "docker podman nerdctl docker-compose podman-compose", verbs: "exec run", valued: containerValued, skip: 1, place: Container, shell: true},
	{program: "kubectl oc", verbs: "exec run debug", valued: kubeValued, skip: 1, place: Container, dashes: true},
	{program: "lxc incus", verbs: "exec", valued: "--env --user --cwd", skip: 1, place: Container},
}

var wrapperOf = sync.OnceValue(func() map[string]*wrapper {
	byName := map[string]*wrapper{}
	for i := range wrappers {
		for name := range strings.FieldsSeq(wrappers[i].program) {
			byName[name] = &wrappers[i]
		}
	}
	return byName
})

// IsShell reports whether program reads shell text.
func IsShell(program string) bool {
	switch program {
	case "sh", "bash", "dash", "zsh", "ksh", "ash", "mksh", "rbash":
		return true
	}
	return false
}

// run adds the command argv and what it wraps, and returns the innermost that
// is written in argv itself.
func (s scope) run(argv []Word) *Command {
	c := s.add()
	if len(argv) == 0 {
		return c
	}
	c.Name, c.Args = argv[0], argv[1:]
	base := c.Name.From(strings.LastIndexByte(c.Name.Value, '/') + 1)
	if base.Dynamic {
		return s.computed(c)
	}
	c.Program = strings.TrimSuffix(base.Value, ".exe")
	if s.isPattern(c.Program) {
		s.script.Incomplete = true
	}
	w, read := wrapperOf()[c.Program], readerOf(c.Program)
	if w == nil && read == nil {
		return c
	}
	if s.wrappers++; s.wrappers > maxWrappers {
		s.script.Incomplete = true
		return c
	}
	s.wrapper = c
	if w != nil {
		return s.unwrap(c, w)
	}
	read(s, c)
	return c
}

// readerOf returns what finds the commands of a program that no wrapper describes, or nil.
func readerOf(program string) func(scope, *Command) {
	if IsShell(program) {
		return scope.shell
	}
	switch strings.ToLower(program) {
	case "find":
		return scope.find
	case "trap":
		return scope.trap
	case "source", ".":
		return scope.source
	case "pwsh", "powershell", "pwsh-preview":
		return scope.psHost
	case "fish", "csh", "tcsh", "nu", "cmd":
		return scope.foreignShell
	case "alias", "hash":
		return scope.rename
	}
	return nil
}

func (s scope) unwrap(c *Command, w *wrapper) *Command {
	syntax := Syntax{Valued: w.valued, Attached: w.attached, Stop: !w.only}
	rest := c.Args
	if w.verbs != "" {
		rest = syntax.Parse(rest).Operands
		if len(rest) > 0 && Listed("compose container", rest[0].Value) {
			rest = syntax.Parse(rest[1:]).Operands
		}
		if len(rest) == 0 || !Listed(w.verbs, rest[0].Value) {
			return c
		}
		rest = rest[1:]
	}
	options := syntax.Parse(rest)
	if rest = options.Operands; options.Has(w.inert) || len(rest) < w.skip {
		return c
	}
	if w.skip > 0 {
		if w.place != Local {
			s.place, s.target = w.place, rest[0].Value
		}
		options = syntax.Parse(rest[1:]) // options may follow the host, too
		rest = options.Operands
	}
	if code, ok := options.Value(w.code); ok {
		c.Args = slices.DeleteFunc(slices.Clone(c.Args), func(a Word) bool { return a.Value == code.Value })
		s.code(c, code)
		return c
	}
	if w.only || w.dashes && !slices.ContainsFunc(c.Args, func(a Word) bool { return a.Value == "--" }) {
		rest = nil
	}
	c.Args = c.Args[:len(c.Args)-len(rest)]
	for w.assigns && len(rest) > 0 {
		assign, ok := assignment(rest[0])
		if !ok {
			break
		}
		c.Assigns, rest = append(c.Assigns, assign), rest[1:]
	}
	if w.feeds {
		s.piped, s.stdin, s.fed = nil, nil, false
		s.placeholder = placeholder(options)
		s.appends = s.placeholder == ""
	}
	switch {
	case len(rest) == 0:
		if s.appends && !w.feeds { // the command is among the words that are added
			s.script.Incomplete = true
		}
		if w.shell && w.place != Container && (w.login == "" || options.Has(w.login)) {
			s.input(c)
		}
	case w.joins:
		s.code(c, Join(rest))
	default:
		next := len(s.script.Commands)
		innermost := s.run(rest)
		c.Wrapped = s.script.Commands[next]
		return innermost
	}
	return c
}

// placeholder returns the text that xargs replaces with its input, if any.
func placeholder(options Options) string {
	if text, ok := options.Value("-I -i --replace"); ok {
		return cmp.Or(text.Value, "{}")
	}
	return ""
}

func (s scope) shell(c *Command) {
	args := slices.Clone(c.Args)
	for i, arg := range args {
		if strings.HasPrefix(arg.Value, "+") { // +x and +o NAME are read as -x and -o NAME are
			args[i] = Literal("-"+arg.Value[1:], 0)
		}
	}
	options := Syntax{Valued: "-o -O --rcfile --init-file", Stop: true}.Parse(args)
	switch at := len(args) - len(options.Operands); {
	case options.Has("-c") && at < len(args):
		s.codeAt(c, at)
	case options.Has("-c"): // xargs may add the code
		s.script.Incomplete = true
	case options.Has("--version --help"):
	case at == len(args) || options.Has("-s"):
		s.input(c)
	default:
		s.scriptFile(c, c.Args[at])
	}
}

func (s scope) trap(c *Command) {
	if operands := (Syntax{Stop: true}).Parse(c.Args).Operands; len(operands) > 1 && operands[0].Value != "-" {
		s.codeAt(c, len(c.Args)-len(operands))
	}
}

func (s scope) source(c *Command) {
	if operands := (Syntax{Stop: true}).Parse(c.Args).Operands; len(operands) > 0 {
		s.scriptFile(c, operands[0])
	}
}

// foreignShell gives up on code in a language that is not read.
func (s scope) foreignShell(c *Command) {
	given := slices.ContainsFunc(c.Args, func(a Word) bool { return Listed("/c /k //c", strings.ToLower(a.Value)) })
	options := Syntax{Stop: true}.Parse(c.Args)
	if given || options.Has("-c -C --command --commands") || len(options.Operands) == 0 && s.fedText() != nil {
		s.script.Incomplete = true
	}
}

// rename gives up on a new name for a command: alias g=git, or hash -p /bin/git g.
func (s scope) rename(c *Command) {
	if slices.ContainsFunc(c.Args, func(a Word) bool { return strings.Contains(a.Value, "=") || c.Program == "hash" && a.Value == "-p" }) {
		s.script.Incomplete = true
	}
}

// codeAt reads one of c's arguments as its code.
func (s scope) codeAt(c *Command, at int) {
	text := c.Args[at]
	c.Args = slices.Delete(slices.Clone(c.Args), at, at+1)
	s.code(c, text)
}

func (s scope) code(c *Command, text Word) {
	c.Code = &text
	s.text, s.outer, s.appends = text.Value, c.Code, false
	// Several shells can be fed one heredoc, so the depth alone is no bound.
	if s.script.nested += len(s.text); s.script.nested > maxNested {
		s.script.Incomplete = true
		return
	}
	s.parse()
}

func (s scope) find(c *Command) {
	s.piped, s.stdin, s.fed, s.placeholder = nil, nil, false, "{}"
	args := c.Args
	c.Args = make([]Word, 0, len(args))
	for len(args) > 0 {
		c.Args = append(c.Args, args[0])
		runs := Listed("-exec -execdir -ok -okdir", args[0].Value)
		if args = args[1:]; !runs {
			continue
		}
		end := slices.IndexFunc(args, func(a Word) bool { return a.Value == ";" || a.Value == "+" })
		if end < 0 {
			end = len(args)
		}
		if end > 0 && !s.full() {
			s.run(args[:end])
		}
		args = args[end:]
	}
}
