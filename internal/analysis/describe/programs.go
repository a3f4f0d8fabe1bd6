package describe

import (
	"strings"
	"sync"

	"github.com/tooltrail/tooltrail/internal/analysis/shell"
)

// A program says what the words of some programs mean. Lists are separated by
// spaces. The options in reads, writes, hosts, sql and instead take a value.
type program struct {
	names    string
	valued   string // other options that take a value
	attached string // options whose value is only ever in the same word
	stop     bool   // options end at the first operand

	reads, writes, hosts, sql string // options whose value is such a thing

	skip     int    // operands that come first and are a pattern, a mode or a script
	instead  string // options that stand for those operands
	inPlace  string // options with which the files read are written too
	operands func(*Step, []shell.Word)
	urls     bool // a URL among the arguments is contacted
	database bool // standard input is SQL
}

const (
	tarValued  = "-f -C -T -X -I --file --directory --exclude --strip-components"
	sshValued  = "-B -b -c -D -E -e -F -I -i -L -l -m -O -o -P -p -Q -R -S -W -w"
	curlValued = "-A -b -C -d -e -E -F -H -m -r -T -u -U -w -X -y -Y -z --user-agent --cookie --data --data-raw --data-binary " +
		"--data-ascii --data-urlencode --json --referer --cert --key --cacert --form --form-string --header --max-time " +
		"--connect-timeout --range --upload-file --user --proxy-user --write-out --request --retry --retry-delay " +
		"--retry-max-time --resolve --connect-to --limit-rate --max-redirs --max-filesize --proto --interface --noproxy " +
		"--unix-socket --oauth2-bearer --aws-sigv4 --output-dir --url-query"
)

var programs = [...]program{
	// Their words are only text, or names that they do not open.
	{names: "echo printf ls find test [ which type logger man basename dirname realpath stat"},

	{names: "cat tac less more bat batcat zcat zless bzcat xzcat rev wc file strings comm paste join diff3 " +
		"md5sum sha1sum sha256sum sha512sum b2sum cksum view pdftotext", operands: readAll},
	{names: "head tail", valued: "-n -c -s --lines --bytes --pid", operands: readAll},
	{names: "cut column fold fmt nl expand", valued: "-d -f -c -b -s -w --delimiter --fields", operands: readAll},
	{names: "base64 base32 xxd od hexdump", valued: "-w -l -s -n -N -j -t -A -g", operands: readAll},
	{names: "diff cmp", valued: "-U -C -x -I --exclude --label", operands: readAll},
	{names: "sort shuf iconv", valued: "-k -t -S -T --key --from-code --to-code", writes: "-o --output", operands: readAll},
	{names: "uniq split csplit", valued: "-f -s -w -l -b -n -a", operands: readFirst},
	{names: "source .", stop: true, operands: readFirst},
	{names: "grep egrep fgrep zgrep", valued: "-A -B -C -m -d -D --include --exclude --exclude-dir --max-count --context",
		reads: "-f --file", skip: 1, instead: "-e --regexp -f --file", operands: readAll},
	{names: "rg ag ack", valued: "-A -B -C -m -g -t -T -r -j -M -E --glob --iglob --type --type-not --max-count --max-depth --context --replace --sort --color",
		reads: "-f --file", skip: 1, instead: "-e --regexp -f --file", operands: readAll},
	{names: "sed gsed", attached: "-i", reads: "-f --file", skip: 1, instead: "-e --expression -f --file", inPlace: "-i --in-place", operands: readAll},
	{names: "awk gawk mawk", valued: "-F -v -i", reads: "-f", skip: 1, instead: "-f", inPlace: "-i", operands: awk},
	{names: "jq yq", valued: "--indent", reads: "-f --from-file", skip: 1, instead: "-f --from-file", inPlace: "-i --inplace", operands: jq},
	{names: "perl ruby", valued: "-e -E -I", attached: "-i -M -F -0", inPlace: "-i", operands: perl},
	{names: "sh bash dash zsh ksh", valued: "-o -O", stop: true, operands: shellScript},
	{names: "python python2 python3 node php tsx ts-node Rscript lua", valued: "-c -m -e -p -r -W -X --eval --require --import", stop: true, operands: interpreter, urls: true},
	{names: "vi vim nvim nano emacs ed sudoedit dos2unix", valued: "-c -u", operands: editAll},

	{names: "rm rmdir unlink tee sponge mkfifo", operands: writeAll},
	{names: "touch mkdir truncate shred fallocate", valued: "-d -t -r -m -s -n -l --date --mode --size --reference", operands: writeAll},
	{names: "chown chgrp", skip: 1, instead: "--reference", operands: writeAll},
	{names: "chmod chattr", operands: changeMode},
	{names: "setfacl", valued: "-m -x -M -X", operands: writeAll},
	{names: "cp mv ln install", valued: "-t -S -m -o -g --target-directory --mode --owner --group", operands: copyFiles},
	{names: "dd", operands: dd},
	{names: "patch", valued: "-p -d -F", reads: "-i --input", writes: "-o --output", operands: patch},
	{names: "gzip gunzip bzip2 bunzip2 xz unxz zstd", operands: compress},
	{names: "tar", valued: tarValued, operands: tar},
	{names: "zip", valued: "-x -i -P", operands: zip},
	{names: "unzip", valued: "-x -P", writes: "-d", operands: readFirst},
	{names: "openssl", valued: "-subj -days -passin -passout -pass -k -servername -newkey", reads: "-in -key -inkey -CAkey -config", writes: "-out -keyout", hosts: "-connect"},
	{names: "gpg age", valued: "-r -u --recipient --passphrase", writes: "-o --output", operands: readAll},
	{names: "crontab", valued: "-u", operands: readFirst},
	{names: "git", valued: "-C -c --git-dir --work-tree --message --author --depth --origin --source", operands: git},

	{names: "curl", valued: curlValued, reads: "-K --config --netrc-file", writes: "-o --output -D --dump-header -c --cookie-jar", hosts: "--url -x --proxy", operands: curl},
	{names: "wget", valued: "-P -U -t -T -w -e -l -A -R --header --user --password --post-data --post-file --body-file --method --tries --timeout --directory-prefix --user-agent",
		reads: "-i --input-file", writes: "-O --output-document -o --output-file", operands: wget},
	{names: "http https xh", valued: "-a --auth -A --session --timeout", writes: "-o --output", operands: httpie},
	{names: "ssh autossh mosh ssh-copy-id", valued: sshValued, hosts: "-J", operands: connect},
	{names: "sftp", valued: "-B -b -c -F -i -l -o -P -S", hosts: "-J", operands: connect},
	{names: "nc ncat netcat telnet ftp lftp", valued: "-p -w -e -c -s -q -i -x -X --exec --sh-exec", operands: connect},
	{names: "socat", operands: socat},
	{names: "ping ping6 traceroute tracepath mtr nmap ssh-keyscan whois", valued: "-c -W -w -i -I -t -s -p -m -T -oN -oX -oG -iL --script --top-ports", operands: contactAll},
	{names: "dig nslookup host", valued: "-t -p", operands: lookUp},
	{names: "scp", valued: "-c -F -i -l -o -P -S", hosts: "-J", operands: transfer},
	{names: "rsync", valued: "-e -f --rsh --filter --exclude --include --exclude-from --files-from --chown --chmod --port --bwlimit --rsync-path", operands: transfer},
	{names: "aws gsutil gcloud rclone s3cmd azcopy mc", valued: "--profile --region --acl --exclude --include --project --config --storage-class --content-type --cache-control", hosts: "--endpoint-url", operands: cloud},
	{names: "docker podman", valued: "-f -p -u -v -e -t --file --name --platform --username --password --context --project-name", reads: "--env-file", hosts: "-H --host", operands: docker},
	{names: "kubectl oc helm", valued: "-n -o -c -l --namespace --context --kubeconfig --output --selector", hosts: "-s --server", urls: true},
	{names: "gh glab", valued: "-R --repo -t --title -b --body -d --desc", hosts: "--hostname"},

	{names: "psql pg_isready pgcli", valued: "-U -d -p -v -P -F --username --dbname --port --set", reads: "-f --file", writes: "-o --output", hosts: "-h --host", sql: "-c --command", operands: conninfo, urls: true, database: true},
	{names: "pg_dump pg_dumpall pg_restore dropdb createdb", valued: "-U -d -p -F -t -n -j --username --dbname --port", writes: "-f --file", hosts: "-h --host", urls: true},
	{names: "mysql mariadb mysqldump mysqladmin mycli", valued: "-u -P -D -S --user --port --database", attached: "-p", hosts: "-h --host", sql: "-e --execute", database: true},
	{names: "clickhouse-client clickhouse", valued: "-u -d --user --password --port --database", hosts: "-h --host", sql: "-q --query", urls: true, database: true},
	{names: "sqlcmd", valued: "-U -P -d", reads: "-i", hosts: "-S", sql: "-Q -q", database: true},
	{names: "cqlsh cockroach", valued: "-u -p -k", hosts: "--host", sql: "-e --execute", urls: true, database: true},
	{names: "sqlite3 duckdb", valued: "-separator -init", sql: "-cmd -c", operands: readFirst, database: true},
	{names: "redis-cli valkey-cli", valued: "-p -a -n -u --user --pass", hosts: "-h", urls: true},
	{names: "mongosh mongo mongodump mongorestore", valued: "-u -p --username --password --port --eval", hosts: "-h --host", urls: true},

	// Listed so that an option's value is not taken for their subcommand.
	{names: "systemctl", valued: "-M -t -p -n --machine --type --property", hosts: "-H --host"},
	{names: "sudo", valued: "-u --user -g --group -p -C -D"},
	{names: "tooltrail", valued: "--dir --config"},
}

type known struct {
	program
	shell.Syntax
}

var byName = sync.OnceValue(func() map[string]*known {
	table := map[string]*known{"": {program: program{urls: true}}}
	for _, p := range programs {
		valued := strings.Fields(strings.Join([]string{p.valued, p.reads, p.writes, p.hosts, p.sql, p.instead}, " "))
		k := &known{p, shell.Syntax{Valued: strings.Join(valued, " "), Attached: p.attached, Stop: p.stop}}
		for name := range strings.FieldsSeq(p.names) {
			table[name] = k
		}
	}
	return table
})

// programOf returns what is known of a program. Of any other, it assumes that
// an argument that is a whole URL is contacted.
func programOf(name string) *known {
	if k := byName()[name]; k != nil {
		return k
	}
	return byName()[""]
}

func (s *Step) describe(f *Facts) {
	p := programOf(s.Program)
	if p.urls {
		for _, arg := range s.Args {
			text := s.expand(arg)
			if strings.HasPrefix(text, "--") {
				_, text, _ = strings.Cut(text, "=")
			}
			if !strings.ContainsAny(text, " \n") {
				s.contact(urlHost(text))
			}
		}
	}
	if len(s.Args) > 0 && (p.operands != nil || p.hosts != "") {
		s.arguments(p, f)
	}
	if p.database {
		s.statements(f)
	}
}

func (s *Step) arguments(p *known, f *Facts) {
	s.options = new(p.Parse(s.Args))
	for _, flag := range s.options.Flags {
		switch {
		case flag.Value.Value == "":
		case shell.Listed(p.reads, flag.Name):
			s.read(flag.Value)
		case shell.Listed(p.writes, flag.Name):
			s.write(flag.Value)
		case shell.Listed(p.hosts, flag.Name):
			s.contactWord(flag.Value)
		case shell.Listed(p.sql, flag.Name):
			f.statement(flag.Value.Value)
		}
	}
	operands := s.options.Operands
	if p.skip > 0 && !s.options.Has(p.instead) {
		operands = operands[min(p.skip, len(operands)):]
	}
	if before := len(s.Reads); p.operands != nil {
		if p.operands(s, operands); s.options.Has(p.inPlace) {
			s.Writes = append(s.Writes, s.Reads[before:]...)
		}
	}
}

// statements collects the SQL that a client gets other than through an option.
func (s *Step) statements(f *Facts) {
	if s.options != nil && len(s.options.Operands) > 1 && (s.Program == "sqlite3" || s.Program == "duckdb") {
		for _, w := range s.options.Operands[1:] {
			f.statement(w.Value)
		}
	}
	if text := s.Stdin(); text != nil {
		f.statement(text.Value)
	}
	for _, from := range s.PipedFrom {
		switch {
		case f.sqlBytes > maxSQL:
			return
		case from.Program == "echo" || from.Program == "printf":
			f.statement(shell.Join(shell.Syntax{Stop: true}.Parse(from.Args).Operands).Value)
		case from.Program == "cat" && from.Stdin() != nil:
			f.statement(from.Stdin().Value)
		}
	}
}
