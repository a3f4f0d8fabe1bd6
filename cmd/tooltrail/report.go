package main

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tooltrail/tooltrail/internal/proof"
	"github.com/tooltrail/tooltrail/internal/ui/report"
	"github.com/tooltrail/tooltrail/internal/ui/web"
)

func init() { commands = append(commands, reportCommand) }

func reportCommand(a *app) *cobra.Command {
	var output string
	var unverified bool
	var keys, checkpoints []string
	r := a.reading(&cobra.Command{
		Use:   "report",
		Short: "Write an audit report as HTML, Markdown or JSON",
		Long: `Write one document on a period, by default the last 30 days: activity, findings,
denials, secrets, coverage and gaps, who read the log, and erasures.

For an auditor the whole log is verified, and the report names the checkpoint. If
verification fails, the report says so and the exit status is 1.`,
		Example: `  tooltrail report --since 30d -o report.html
  tooltrail report --since 2026-01 --until 2026-03 --key host.key --checkpoint host.checkpoints -o q1.html
  tooltrail report --since yesterday --until yesterday --format markdown`,
	}, func(r *reading, _ []string) error {
		if unverified && len(keys)+len(checkpoints) > 0 {
			return usagef("--key and --checkpoint are for verifying, so they do not go with --no-verify")
		}
		request, err := trust(keys, checkpoints)
		if err != nil {
			return err
		}
		if !r.cmd.Flags().Changed("format") {
			r.format = cmp.Or(map[string]string{".md": "markdown", ".markdown": "markdown", ".json": "json"}[strings.ToLower(filepath.Ext(output))], r.format)
		}
		if r.filter.Since.IsZero() {
			r.filter.Since = cmp.Or(r.filter.Until, time.Now()).Add(-30 * 24 * time.Hour)
		}
		ctx, source := r.cmd.Context(), r.source()
		made, err := source.Gather(ctx, r.filter, r.limit)
		if err != nil {
			return err
		}
		if !unverified {
			progress, done := recordProgress("verifying")
			err := source.Verify(ctx, made, func() (*proof.Report, error) {
				return r.verify(r.cmd, r.server, proof.Options{Request: request, Progress: progress}, false)
			})
			if done(); err != nil {
				return fmt.Errorf("the log could not be verified (--no-verify writes the report without): %w", err)
			}
		}
		if err := writeReport(made, r.format, output); err != nil || !made.Integrity.Failed() {
			return err
		}
		notef("verification failed, and the report says so; 'tooltrail verify' names the records")
		return errReported
	}).withFilter("user", "host")
	flags := r.cmd.Flags()
	flags.StringVarP(&output, "output", "o", "", "write to `FILE`, whose ending also chooses the format")
	flags.StringArrayVar(&keys, "key", nil, "verify with this public `KEY` alone, or those in the file of that name")
	flags.StringArrayVar(&checkpoints, "checkpoint", nil, "verify against the checkpoints in `FILE` too")
	flags.BoolVar(&unverified, "no-verify", false, "quote the last verification, and make no new one")
	return r.withOutput(report.DefaultLimit, "html", "markdown", "json")
}

func writeReport(made *report.Report, format, path string) error {
	write := map[string]func(io.Writer) error{
		"html": func(w io.Writer) error { return web.WriteReport(w, made) }, "markdown": made.WriteMarkdown, "json": made.WriteJSON,
	}[format]
	var whole bytes.Buffer
	if err := write(&whole); err != nil {
		return err
	}
	if path == "" || path == "-" {
		_, err := whole.WriteTo(os.Stdout)
		return err
	}
	return os.WriteFile(path, whole.Bytes(), 0o600) // it quotes other users' commands
}
