package shell

import (
	"slices"
	"strings"
	"sync"
)

// wrapper says how a program finds the command it runs.
type wrapper struct {
	program string
	verbs   string // subcommands, one of which must come first: "exec run"
	valued  string // options that take a value
	skip    int    // operands before the command; with a place, the first is the target
	place   Place
	code    string // options whose value is shell text
	inert   string // options with which nothing is run
	joins   bool   // the operands are joined into shell text
	assigns bool   // NAME=value may come before the command
	dashes  bool   // the command is what follows "--"
	only    bool   // the command is only ever the value of a code option
	shell   bool   // with no command, standard input is shell text
	feeds   bool   // standard input is used up, not passed on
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
	{program: "sudo", valued: "-u --user -g --group -h --host -p --prompt -C -D --chdir -R -r -t -T -U", inert: "-l --list -e --edit", assigns: true, shell: true},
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
	{program: "xargs", valued: "-a --arg-file -d --delimiter -E -I -L -n --max-args -P --max-procs -s", feeds: true},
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
	case "sh", "bash", "dash", "zsh", "ksh", "ash", "mksh":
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
	if base := c.Name.From(strings.LastIndexByte(c.Name.Value, '/') + 1); !base.Dynamic {
		c.Program = base.Value
	}
	w := wrapperOf()[c.Program]
	if w == nil && c.Program != "find" && !IsShell(c.Program) {
		return c
	}
	if s.wrappers++; s.wrappers > maxWrappers {
		s.script.Incomplete = true
		return c
	}
	s.wrapper = c
	switch {
	case w != nil:
		return s.unwrap(c, w)
	case c.Program == "find":
		s.find(c)
	default:
		s.shell(c)
	}
	return c
}

func (s scope) unwrap(c *Command, w *wrapper) *Command {
	syntax := Syntax{Valued: w.valued, Stop: !w.only}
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
		s.piped, s.stdin = nil, nil
	}
	switch {
	case len(rest) == 0:
		if w.shell && w.place != Container {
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

func (s scope) shell(c *Command) {
	options := Syntax{Valued: "-o -O --rcfile --init-file", Stop: true}.Parse(c.Args)
	switch n := len(options.Operands); {
	case n > 0 && options.Has("-c"):
		at := len(c.Args) - n
		c.Args = slices.Delete(slices.Clone(c.Args), at, at+1)
		s.code(c, options.Operands[0])
	case n == 0 || options.Has("-s") || options.Operands[0].Value == "-":
		s.input(c)
	}
}

// input reads the text that a heredoc or an echo feeds to a shell.
func (s scope) input(c *Command) {
	text := s.stdin
	if text == nil && len(s.piped) == 1 && s.script.nested <= maxNested {
		switch from := s.piped[0]; from.Program {
		case "echo":
			text = new(Join(Syntax{Stop: true}.Parse(from.Args).Operands))
		case "cat":
			text = from.stdin
		}
	}
	if text != nil {
		s.piped, s.stdin = nil, nil
		s.code(c, *text)
	}
}

func (s scope) code(c *Command, text Word) {
	c.Code = &text
	s.text, s.outer = text.Value, c.Code
	// Several shells can be fed one heredoc, so the depth alone is no bound.
	if s.script.nested += len(s.text); s.script.nested > maxNested {
		s.script.Incomplete = true
		return
	}
	s.parse()
}

func (s scope) find(c *Command) {
	s.piped, s.stdin = nil, nil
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
