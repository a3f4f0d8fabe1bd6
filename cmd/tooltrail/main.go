// Command tooltrail collects, stores and answers questions about Claude Code's tool calls.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/tooltrail/tooltrail/internal/host/places"
	"github.com/tooltrail/tooltrail/internal/store/engine"
)

// commands holds a constructor for each subcommand; each file adds its own.
var commands []func(*app) *cobra.Command

// The groups of the help page.
const (
	groupSetUp = "setup"
	groupRead  = "read"
	groupProve = "prove"
)

// app is what every subcommand shares.
type app struct {
	choice places.Choice
}

func (a *app) places() (places.Places, error) { return a.choice.Resolve() }

// usageError marks a mistake in the command line, which exits 2.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// errReported exits 1 for a failed check whose findings are already printed.
var errReported = errors.New("check failed")

func newRoot() *cobra.Command {
	a := &app{}
	root := &cobra.Command{
		Use:           "tooltrail",
		Short:         "The audit trail for Claude Code",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	flags := root.PersistentFlags()
	flags.StringVar(&a.choice.Dir, "dir", "", "keep config, state, sockets and spool under `DIR`")
	flags.StringVar(&a.choice.Config, "config", "", "read the config from `FILE`")
	flags.BoolVar(&a.choice.System, "system", false, "use the system service's folders")
	root.MarkFlagsMutuallyExclusive("dir", "system")
	root.AddGroup(
		&cobra.Group{ID: groupSetUp, Title: "Set up and run:"},
		&cobra.Group{ID: groupRead, Title: "Ask:"},
		&cobra.Group{ID: groupProve, Title: "Prove and look after:"},
	)
	for _, command := range commands {
		root.AddCommand(command(a))
	}
	return root
}

func main() {
	engine.RunChild()
	os.Exit(run())
}

func run() int {
	// The first signal asks for a clean stop; a second one ends the process.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)

	root := newRoot()
	started := false // cobra's own errors all come before a command's body
	markStart(root, &started)
	cmd, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errReported):
		return 1
	case !started || errors.As(err, &usageError{}):
		fmt.Fprintf(os.Stderr, "tooltrail: %v\nSee '%s --help'.\n", err, cmd.CommandPath())
		return 2
	default:
		fmt.Fprintf(os.Stderr, "tooltrail: %v\n", err)
		return 1
	}
}

func markStart(cmd *cobra.Command, started *bool) {
	if body := cmd.RunE; body != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			*started = true
			return body(cmd, args)
		}
	}
	for _, sub := range cmd.Commands() {
		markStart(sub, started)
	}
}
