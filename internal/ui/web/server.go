// Package web is the console, and the report as HTML. Both are rendered here, run
// no script and load nothing.
package web

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tooltrail/tooltrail/internal/api"
	"github.com/tooltrail/tooltrail/internal/ui/report"

	"github.com/tooltrail/tooltrail/internal/refusal"

	"github.com/tooltrail/tooltrail/internal/ui/export"
)

// mostPages are made at once, so that their questions stay within the connections
// that one user may have to the collector.
const mostPages = 6

// A Console serves a source to whoever has its token.
//
// The token is the first part of every path, and links are relative. It is never
// a cookie, which a browser would also send to any other user's port on this host.
type Console struct {
	source report.Source
	token  string
	slots  chan struct{}
}

// New returns a console with a fresh token.
func New(source report.Source) *Console {
	return &Console{source, strings.ToLower(rand.Text()), make(chan struct{}, mostPages)}
}

// URL returns the overview's address, which holds the token.
func (c *Console) URL(at net.Addr) string { return "http://" + at.String() + "/" + c.token + "/" }

// Serve serves until ctx ends.
func (c *Console) Serve(ctx context.Context, l net.Listener) error {
	server := &http.Server{Handler: c, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute, MaxHeaderBytes: 256 << 10}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(l); ctx.Err() == nil {
		return err
	}
	return nil
}

func (c *Console) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	for name, value := range map[string]string{
		"Content-Security-Policy":      policy() + "; frame-ancestors 'none'",
		"Referrer-Policy":              "no-referrer",
		"Cache-Control":                "no-store",
		"X-Content-Type-Options":       "nosniff",
		"Cross-Origin-Opener-Policy":   "same-origin",
		"Cross-Origin-Resource-Policy": "same-origin",
	} {
		w.Header().Set(name, value)
	}
	token, name, slash := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	switch origin := r.Header.Get("Origin"); {
	// Any port will do, since a tunnel's own end may have another.
	case !slices.Contains([]string{"127.0.0.1", "localhost", "::1"}, (&url.URL{Host: r.Host}).Hostname()), origin != "" && origin != "http://"+r.Host:
		http.Error(w, "The console answers only its own pages, at 127.0.0.1.", http.StatusForbidden)
	case subtle.ConstantTimeCompare([]byte(token), []byte(c.token)) != 1:
		http.Error(w, "Open the whole address that `tooltrail web` printed. It is new at each start.", http.StatusForbidden)
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "The console only reads.", http.StatusMethodNotAllowed)
	case !slash || strings.Contains(name, "/"): // relative links would go astray
		http.Redirect(w, r, "/"+c.token+"/", http.StatusFound)
	default:
		select {
		case c.slots <- struct{}{}:
			defer func() { <-c.slots }()
			c.serve(w, r, name)
		case <-r.Context().Done():
		}
	}
}

func (c *Console) serve(w http.ResponseWriter, r *http.Request, name string) {
	v := &view{source: c.source, Name: name}
	v.source.Source = noting{c.source.Source, &v.notice}
	err := v.read(r)
	if err == nil && name == "export" {
		if err = v.export(r.Context(), w); err == nil {
			return
		}
	} else if err == nil {
		v.Data, err = v.Page.ask(v, r.Context())
	}
	status, file := http.StatusOK, v.Page.template
	if err != nil {
		status, file = http.StatusBadGateway, "error"
		if refusal.KindOf(err) != 0 {
			status = api.StatusOf(err)
		}
		v.Data = failure{status, err.Error()}
		w.Header().Del("Content-Disposition")
	}
	var page bytes.Buffer
	if err := v.render(&page, file); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	if file == "report" && r.URL.Query().Has("save") {
		attach(w, "report", "html")
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = page.WriteTo(w) // a reader who left needs no error
}

type failure struct {
	Status  int
	Message string
}

func attach(w http.ResponseWriter, what, extension string) {
	w.Header().Set("Content-Disposition", `attachment; filename="tooltrail-`+what+time.Now().Format("-20060102-150405.")+extension+`"`)
}

// export returns an error only if it has written nothing. After a later one it
// breaks the connection, so that a browser never takes part of a file for the whole.
func (v *view) export(ctx context.Context, w http.ResponseWriter) error {
	format, extension, kind := cmp.Or(v.query.Get("format"), "jsonl"), "jsonl", "application/x-ndjson"
	if format == "csv" {
		extension, kind = "csv", "text/csv; charset=utf-8"
	}
	attach(w, "calls", extension)
	w.Header().Set("Content-Type", kind)
	out := &watched{ResponseWriter: w}
	_, err := export.Write(ctx, v.source.Client, out, v.Filter, format, 0)
	if err != nil && out.written {
		panic(http.ErrAbortHandler)
	}
	return err
}

type watched struct {
	http.ResponseWriter
	written bool
}

func (w *watched) Write(b []byte) (int, error) {
	w.written = true
	return w.ResponseWriter.Write(b)
}
