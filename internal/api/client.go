package api

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"strings"
	"syscall"

	"github.com/go-json-experiment/json"

	"github.com/tooltrail/tooltrail/internal/host/places"
)

// ErrNoCollector means that nothing listens on the socket.
var ErrNoCollector = errors.New("no collector is running")

// ErrBrokeOff means that the connection ended before the answer did.
var ErrBrokeOff = errors.New("the answer broke off, so it is not complete: the collector has stopped, or has cut off a reader that had paused or had too many connections")

// brokenOff words the errors of a connection that has ended.
func brokenOff(err error) error {
	for _, ended := range []error{io.EOF, io.ErrUnexpectedEOF, syscall.ECONNRESET, syscall.EPIPE} {
		if _, ofFile := errors.AsType[*fs.PathError](err); !ofFile && errors.Is(err, ended) {
			return ErrBrokeOff
		}
	}
	return err
}

// Dial connects to one of the collector's sockets, if the collector holds it.
func Dial(ctx context.Context, p places.Places, socket string) (*net.UnixConn, error) {
	var conn net.Conn
	err := places.WithSocketPath(socket, func(name string) (err error) {
		conn, err = new(net.Dialer).DialContext(ctx, "unix", name)
		return err
	})
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED) {
		start := "tooltrail serve"
		if p.IsSystem() {
			start = "systemctl start tooltrail"
		} else if p.Explicit {
			start += " --dir " + p.Dir
		}
		return nil, fmt.Errorf("%w at %s; start one with `%s`", ErrNoCollector, socket, start)
	} else if err != nil {
		return nil, err
	}
	held := false
	if raw, err := conn.(*net.UnixConn).SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { held = p.HeldByCollector(int(fd)) })
	}
	if !held {
		conn.Close()
		return nil, fmt.Errorf("%s is held by another user, who is neither root nor the service account", socket)
	}
	return conn.(*net.UnixConn), nil
}

// A Client asks a collector. Requests go wherever its transport sends them.
type Client struct{ Transport http.RoundTripper }

// NewClient returns a client of the collector at p.
func NewClient(p places.Places) Client {
	return Client{&http.Transport{DisableCompression: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		conn, err := Dial(ctx, p, p.QuerySocket())
		if err != nil {
			return nil, err
		}
		return conn, nil
	}}}
}

// Do sends a request with body, if any, as JSON. A status other than 200 is an
// error, and may be a refusal. The caller closes the response's body.
func (c Client) Do(ctx context.Context, method, path string, query url.Values, body any) (*http.Response, error) {
	var content io.Reader
	if body != nil {
		b, err := json.Marshal(body)
		if err != nil {
			return nil, err
		}
		content = bytes.NewReader(b)
	}
	request, err := http.NewRequestWithContext(ctx, method, "http://tooltrail"+path+"?"+query.Encode(), content)
	if err != nil {
		return nil, err
	}
	response, err := c.Transport.RoundTrip(request)
	if err != nil || response.StatusCode == http.StatusOK {
		return response, brokenOff(err)
	}
	defer response.Body.Close()
	message, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10))
	return nil, errorOf(response.StatusCode, strings.TrimSpace(string(message)))
}

// Get decodes the JSON answer to a GET into answer.
func (c Client) Get(ctx context.Context, path string, query url.Values, answer any) error {
	return c.call(ctx, http.MethodGet, path, query, nil, answer)
}

// Post sends body and decodes the JSON answer into answer.
func (c Client) Post(ctx context.Context, path string, body, answer any) error {
	return c.call(ctx, http.MethodPost, path, nil, body, answer)
}

func (c Client) call(ctx context.Context, method, path string, query url.Values, body, answer any) error {
	response, err := c.Do(ctx, method, path, query, body)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return brokenOff(json.UnmarshalRead(response.Body, answer))
}

// Close closes the client's idle connections, of which a user may have only a few.
func (c Client) Close() { (&http.Client{Transport: c.Transport}).CloseIdleConnections() }
