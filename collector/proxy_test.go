package collector_test

import (
	"bytes"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// A proxy stands between the collector and ClickHouse, to lose what passes.
type proxy struct {
	net.Listener
	away        atomic.Bool  // connections are closed
	dropReplies atomic.Int32 // of so many inserts, the server's last word is lost
	conns       sync.Map
}

func newProxy(t *testing.T, server string) *proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &proxy{Listener: listener}
	t.Cleanup(func() { listener.Close(); p.setAway(true) })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go p.relay(client, server)
		}
	}()
	return p
}

func (p *proxy) setAway(away bool) {
	p.away.Store(away)
	for conn := range p.conns.Range {
		conn.(net.Conn).Close()
	}
}

func (p *proxy) relay(client net.Conn, address string) {
	defer client.Close()
	p.conns.Store(client, nil)
	defer p.conns.Delete(client)
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	if p.away.Load() {
		return
	}
	var mute atomic.Bool
	go func() {
		defer server.Close()
		_, _ = io.Copy(writerFunc(func(b []byte) (int, error) {
			// The DSN turns compression off, so an insert's rows can be seen.
			if bytes.Contains(b, []byte("make step-")) && p.dropReplies.Load() > 0 {
				p.dropReplies.Add(-1)
				mute.Store(true)
			}
			return server.Write(b)
		}), client)
	}()
	_, _ = io.Copy(writerFunc(func(b []byte) (int, error) {
		if mute.Load() {
			return 0, io.ErrClosedPipe
		}
		return client.Write(b)
	}), server)
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(b []byte) (int, error) { return f(b) }
