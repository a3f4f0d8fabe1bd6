package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tooltrail/tooltrail/internal/api"
	"github.com/tooltrail/tooltrail/internal/config"
	"github.com/tooltrail/tooltrail/internal/proof"

	"github.com/tooltrail/tooltrail/internal/store"

	"github.com/tooltrail/tooltrail/internal/derive"
)

func init() { commands = append(commands, verifyCommand) }

func verifyCommand(a *app) *cobra.Command {
	var keys, checkpoints []string
	var server config.ClickHouse
	var host, format string
	var rebuild bool
	cmd := &cobra.Command{
		Use:   "verify [EVIDENCE-FILE]",
		Short: "Check that no record was changed, removed, added or reordered",
		Long: `Recompute each log's hashes from the rows that queries read, and hold them against
its signed checkpoints. The first records that are wrong are named, and the exit
status is 1. A key and a checkpoint kept elsewhere also catch a history that was
cut short, or rewritten and signed again.

The tables of calls and sessions are then worked out again from the records, and
compared. If only they are wrong, --rebuild makes them anew.

With a FILE from 'tooltrail export --evidence' (- for standard input), check that
file against --key. This needs no collector and no database.`,
		Example: `  tooltrail verify
  tooltrail verify --key host.key --checkpoint host.checkpoints
  tooltrail verify --dsn clickhouse://auditor@ch1:9000 --key fleet.keys
  tooltrail verify --key host.key evidence.jsonl`,
		GroupID: groupProve,
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case format != "table" && format != "jsonl" && format != "json":
				return usagef("--format is table or jsonl")
			case host != "" && server.DSN == "":
				return usagef("--host needs --dsn")
			case len(args) == 1 && len(keys) == 0:
				return usagef("a file proves nothing without --key; get the key from its host, with `tooltrail checkpoint --public-key`")
			case len(args) == 1 && (server.DSN != "" || len(checkpoints) > 0 || rebuild):
				return usagef("a file is checked with --key alone")
			}
			request, err := trust(keys, checkpoints)
			if err != nil {
				return err
			}
			if len(args) == 1 {
				return verifyFile(cmd, args[0], request.Keys, format)
			}
			progress, done := recordProgress("verifying")
			report, err := a.verify(cmd, server, proof.Options{Request: request, Host: host, Progress: progress}, rebuild)
			if done(); err != nil {
				return err
			}
			return printVerdict(cmd.OutOrStdout(), format, report, report.OK)
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&keys, "key", nil, "trust only this public `KEY`, or those in the file of that name; may be repeated")
	flags.StringArrayVar(&checkpoints, "checkpoint", nil, "hold the store against the checkpoints in `FILE`; may be repeated")
	flags.StringVar(&server.DSN, "dsn", "", "verify a fleet, through the account at `DSN`")
	flags.StringVar(&server.PasswordFile, "password-file", "", "read that account's password from `FILE`")
	flags.StringVar(&server.CAFile, "ca-file", "", "trust the certificates in `FILE` for that server")
	flags.StringVar(&host, "host", "", "verify only the logs of the host `NAME`")
	flags.BoolVar(&rebuild, "rebuild", false, "first make the tables of calls and sessions anew; for admins")
	flags.StringVar(&format, "format", "table", "table or jsonl")
	return cmd
}

func (a *app) verify(cmd *cobra.Command, server config.ClickHouse, o proof.Options, rebuild bool) (*proof.Report, error) {
	if server.DSN == "" {
		p, err := a.places()
		if err != nil {
			return nil, err
		}
		return api.NewClient(p).Verify(cmd.Context(), api.VerifyRequest{Request: o.Request, Rebuild: rebuild}, o.Progress)
	}
	target, err := store.Outside(server)
	if err != nil {
		return nil, err
	}
	db, err := target.Pinned().Open()
	if err != nil {
		return nil, err
	}
	defer db.Close()
	if rebuild {
		if err := derive.Clear(cmd.Context(), db, &target, o.Host); err != nil {
			return nil, err
		}
		if err := derive.All(cmd.Context(), db, o.Host, o.Progress); err != nil {
			return nil, err
		}
	}
	return derive.Verify(cmd.Context(), db, o)
}

func verifyFile(cmd *cobra.Command, path string, keys []string, format string) error {
	input := cmd.InOrStdin()
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		input = file
	}
	report, err := proof.CheckEvidence(withoutBOM(input), keys)
	if err != nil {
		return err
	}
	return printVerdict(cmd.OutOrStdout(), format, report, report.OK)
}

// withoutBOM reads text as an editor or PowerShell may have saved it.
func withoutBOM(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

func printVerdict(w io.Writer, format string, report interface{ Print(io.Writer) }, ok bool) error {
	if format == "table" {
		report.Print(w)
	} else if err := json.MarshalEncode(jsontext.NewEncoder(w, jsontext.AllowInvalidUTF8(true)), report); err != nil {
		return err
	}
	if !ok {
		return errReported
	}
	return nil
}

// trust reads the values of --key and --checkpoint.
func trust(keys, checkpoints []string) (request proof.Request, err error) {
	for _, key := range keys {
		text, err := readSaved(key)
		if errors.Is(err, fs.ErrNotExist) && strings.Contains(key, "+") {
			text, err = key, nil
		}
		var found []string
		if err == nil {
			found, err = proof.FindKeys(text)
		}
		if err != nil {
			return request, fmt.Errorf("--key: %w", err)
		}
		request.Keys = append(request.Keys, found...)
	}
	for _, path := range checkpoints {
		text, err := readSaved(path)
		var found []string
		if err == nil {
			found, err = proof.FindCheckpoints(text)
		}
		if err != nil {
			return request, fmt.Errorf("--checkpoint %s: %w", path, err)
		}
		request.Checkpoints = append(request.Checkpoints, found...)
	}
	return request, nil
}

func readSaved(path string) (string, error) {
	const most = 48 << 20
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(withoutBOM(file), most+1))
	if len(text) > most {
		return "", errors.New("the file is over 48 MiB; the latest checkpoint of each log is enough")
	}
	return string(text), err
}

// recordProgress returns a progress bar's update and its end. Off a terminal, they show nothing.
func recordProgress(doing string) (update func(done, total uint64), end func()) {
	if !term.IsTerminal(int(os.Stderr.Fd())) {
		return func(_, _ uint64) {}, func() {}
	}
	bar := progressbar.NewOptions64(-1, progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetDescription(doing),
		progressbar.OptionShowCount(), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
	return func(done, total uint64) {
		if int64(total) != bar.GetMax64() {
			bar.ChangeMax64(int64(total))
		}
		_ = bar.Set64(int64(done))
	}, func() { _ = bar.Finish() }
}
