package main

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/ui/report"
	"github.com/tooltrail/tooltrail/internal/ui/table"
	"github.com/tooltrail/tooltrail/internal/ui/web"
)

func init() { commands = append(commands, webCommand) }

func webCommand(a *app) *cobra.Command {
	var port uint16
	r := a.reading(&cobra.Command{
		Use:   "web",
		Short: "Serve a read-only console on this machine's loopback",
		Long: `Serve the console until interrupted. It shows what you may see, to whoever has
the address that it prints: the token in it is new at each start.`,
		Example: `  tooltrail web
  tooltrail web --dsn clickhouse://auditor@ch1:9000 --password-file ~/.ch-password`,
	}, func(r *reading, _ []string) error {
		ctx, source := r.cmd.Context(), r.source()
		_, err := source.Status(ctx)
		if source.Collector == nil { // a wrong password should show here, not in the browser
			_, _, err = source.Calls(ctx, history.Filter{}, history.Page{Limit: 1})
		}
		if err != nil {
			return err
		}
		listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(int(port))))
		if err != nil {
			return fmt.Errorf("%w; choose another --port, or leave it out", err)
		}
		console := web.New(source)
		host, _ := os.Hostname() // only a hint
		fmt.Printf(`The console is at

  %s

Whoever has this address sees what you see, so paste it into your browser and keep it off command lines.
From another machine, first run this there:

  ssh -N -o ExitOnForwardFailure=yes -L %[2]s:%[2]s %[3]s

Press Ctrl-C to stop.
`, console.URL(listener.Addr()), listener.Addr(), table.Safe(cmp.Or(os.Getenv("SUDO_USER"), os.Getenv("USER"), "USER")+"@"+cmp.Or(host, "HOST")))
		return console.Serve(ctx, listener)
	})
	r.cmd.Flags().Uint16Var(&port, "port", 0, "listen on this `PORT` of 127.0.0.1 (default: a free one)")
	return r.withFleet()
}

// source returns the client with the rules, which only explain findings, so it does without them if it must.
func (r *reading) source() report.Source {
	set, err := r.rules(r.cmd)
	if err != nil {
		notef("findings are shown without their rules' reasons: %s", table.Safe(err.Error()))
	}
	return report.Source{Client: r.Client, Collector: r.local, Rules: set}
}
