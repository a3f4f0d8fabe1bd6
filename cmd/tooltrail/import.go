package main

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/tooltrail/tooltrail/internal/capture/importer"

	"github.com/tooltrail/tooltrail/internal/ui/table"
)

func init() { commands = append(commands, importCommand) }

func importCommand(a *app) *cobra.Command {
	var journal bool
	cmd := &cobra.Command{
		Use:   "import [PATH...]",
		Short: "Import transcripts, files of hook payloads, or old journal entries",
		Long: `Send history to the collector, under your own uid. A PATH is a folder of Claude
Code's transcripts, one transcript, a file with a hook payload on each line, or -
for payloads on standard input. With no PATH, your own transcripts are read.
An import is safe to repeat: nothing is stored twice.`,
		Example: "  tooltrail import\n  zcat hooks.jsonl.gz | tooltrail import -\n  sudo tooltrail import --journal",
		GroupID: groupSetUp,
		RunE: func(cmd *cobra.Command, paths []string) error {
			if journal && len(paths) > 0 {
				return usagef("--journal takes no PATH")
			}
			p, err := a.places()
			if err != nil {
				return err
			}
			settings, err := a.sendersConfig(cmd)
			if err != nil {
				return err
			}
			progress, done := byteProgress("importing")
			im := importer.Importer{Places: p, MaxInput: int(settings.Limits.Input), Stdin: cmd.InOrStdin(), Progress: progress}
			var result importer.Result
			switch {
			case journal:
				result, err = im.Journal(cmd.Context())
			case len(paths) == 0:
				result, err = im.Own(cmd.Context())
			default:
				result, err = im.Paths(cmd.Context(), paths)
			}
			if done(); err != nil {
				return err
			}
			return printImport(cmd.OutOrStdout(), cmd.ErrOrStderr(), result, journal)
		},
	}
	cmd.Flags().BoolVar(&journal, "journal", false, "import what the jq | logger recipe left in the journal")
	return cmd
}

func printImport(out, warnings io.Writer, r importer.Result, journal bool) error {
	fmt.Fprintf(out, "Imported %s; %d already stored.\n", english.Plural(r.Added, "new event", ""), r.Repeats)
	if journal {
		fmt.Fprintf(out, "%s held secrets, which are still in the journal.\n", english.Plural(r.WithSecrets, "entry", "entries"))
		if r.WithSecrets > 0 {
			fmt.Fprintln(out, "Rotate them (see `tooltrail secrets`); `journalctl --rotate --vacuum-time=1s` deletes the whole journal.")
		}
	} else if r.WithSecrets > 0 {
		fmt.Fprintf(out, "%s held secrets, which are still in the files.\n", english.Plural(r.WithSecrets, "event", ""))
	}
	printLines(warnings, r.Malformed, "not a JSON object, and kept as a malformed record")
	printLines(warnings, r.Unread, "not wholly readable, so calls may be missing")
	for _, err := range r.Skipped {
		fmt.Fprintf(warnings, "Not read: %q\n", err.Error())
	}
	if len(r.Skipped) > 0 || r.Unread.Count > 0 {
		return errReported
	}
	return nil
}

func printLines(w io.Writer, lines importer.Lines, what string) {
	if lines.Count == 0 {
		return
	}
	fmt.Fprintf(w, "%s %s:\n", english.Plural(lines.Count, "line was", "lines were"), what)
	for _, place := range lines.Named {
		fmt.Fprintf(w, "  %s\n", table.Safe(place))
	}
	if more := lines.Count - len(lines.Named); more > 0 {
		fmt.Fprintf(w, "  and %d more\n", more)
	}
}

// byteProgress returns a progress bar's update and its end. Off a terminal, they show nothing.
func byteProgress(doing string) (update func(done, total int64), end func()) {
	if !term.IsTerminal(int(os.Stderr.Fd())) {
		return nil, func() {}
	}
	bar := progressbar.NewOptions64(-1, progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetDescription(doing),
		progressbar.OptionShowBytes(true), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
	return func(done, total int64) {
		if total > 0 && total != bar.GetMax64() {
			bar.Reset()
			bar.ChangeMax64(total)
		}
		_ = bar.Set64(done)
	}, func() { _ = bar.Finish() }
}
