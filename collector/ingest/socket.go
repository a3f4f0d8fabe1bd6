package ingest

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tooltrail/tooltrail/internal/capture/wire"

	"github.com/tooltrail/tooltrail/internal/pace"
)

const (
	// A sender has its whole frame before it connects, so these are generous.
	frameWait      = 2 * time.Second
	bytesPerSecond = 16 << 20
)

// ServeSocket takes events from the event socket until ctx ends.
func (c *Ingest) ServeSocket(ctx context.Context, socket *net.UnixListener) {
	defer context.AfterFunc(ctx, func() { socket.Close() })()
	var conns sync.WaitGroup
	defer conns.Wait()
	// Workers are kept between connections, because a new goroutine spends as
	// long growing its stack as handling the event.
	idle := make(chan *Conn)
	defer close(idle)
	for admitted := (listener{socket, c, c.quotas}); ctx.Err() == nil; {
		conn, err := admitted.Accept()
		if err != nil {
			pace.Sleep(ctx, 50*time.Millisecond) // out of descriptors, or closed
			continue
		}
		select {
		case idle <- conn.(*Conn):
		default:
			conns.Go(func() { c.work(ctx, conn.(*Conn), idle) })
		}
	}
}

func (c *Ingest) work(ctx context.Context, g *Conn, next <-chan *Conn) {
	r := receiver{batch: batch{Ingest: c}, in: bufio.NewReader(nil)}
	retire := time.NewTimer(0)
	for g != nil {
		if err := r.serve(ctx, g); errors.Is(err, wire.ErrProtocol) {
			r.reply(g, wire.Ack{Text: err.Error()})
		}
		g.Close()
		r.reset()
		retire.Reset(time.Second)
		select {
		case g = <-next:
		case <-retire.C:
			return
		}
	}
}

// A receiver reads the frames of one connection after another.
type receiver struct {
	batch
	in   *bufio.Reader // so that a usual frame takes one read
	body []byte
}

// serve reads frames up to one without More, and acknowledges them all.
func (r *receiver) serve(ctx context.Context, g *Conn) error {
	in := r.in
	in.Reset(g.UnixConn)
	for bulk := false; ; {
		if in.Buffered() < wire.HeaderBytes {
			_ = g.SetReadDeadline(time.Now().Add(frameWait))
		}
		h, err := wire.ReadHeader(in)
		if err != nil {
			return err
		}
		if !bulk {
			g.Peer.ReadLogin()
		}
		if !bulk && h.Flags&wire.More != 0 {
			if err := g.quota.bulk.Acquire(ctx, 1); err != nil {
				return err
			}
			defer g.quota.bulk.Release(1)
			bulk, in = true, bufio.NewReaderSize(in, 64<<10)
		}
		err = r.frame(ctx, g, in, h)
		if err == nil && h.Flags&wire.More != 0 {
			continue
		}
		if r.ack.Stored = err == nil; err != nil {
			r.ack.Text = err.Error()
		}
		if !r.reply(g, r.ack) && err == nil && h.Type == wire.Hook && time.Since(time.UnixMilli(h.UnixMS)) > h.Patience() {
			for _, key := range r.ended {
				r.Journaled(key)
			}
		}
		return nil
	}
}

func (r *receiver) reply(g *Conn, ack wire.Ack) bool {
	_, err := g.Write(ack.Append(r.body[:0])) // it fits the socket's buffer, so it cannot block
	return err == nil
}

// frame reads one frame's body into the batch, and commits the batch when it is due.
func (r *receiver) frame(ctx context.Context, g *Conn, in *bufio.Reader, h wire.Header) error {
	size := min(int64(h.Length), int64(r.quotas.limits.Payload))
	if h.Type == wire.Hook && size > smallPayload {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, frameWait+h.Patience()) // by then the hook has gone
		defer cancel()
	}
	release, err := r.quotas.reserve(ctx, g.quota, size)
	if err != nil {
		return err
	}
	defer release()
	body, free, err := r.room(int(size))
	if err != nil {
		return err
	}
	if in.Buffered() < int(h.Length) {
		_ = g.SetReadDeadline(time.Now().Add(frameWait + time.Duration(h.Length)*time.Second/bytesPerSecond))
	}
	if err = readBody(in, &h, body); err == nil {
		o := origin{peer: g.Peer}
		if h.Type == wire.Hook && h.Flags&wire.Guard != 0 {
			o.strict = h.Flags&wire.Strict != 0
			o.tell = func(verdict wire.Ack) (wire.Verdict, error) { return r.tell(g, in, h, verdict) }
		}
		err = r.addFrame(ctx, o, h, body)
	}
	free()
	if err == nil && (h.Flags&wire.More == 0 || r.full() || size > smallPayload) {
		err = r.commit()
	}
	return err
}

// tell gives a guard its verdict, and returns what the hook says that it told the client.
func (r *receiver) tell(g *Conn, in *bufio.Reader, h wire.Header, verdict wire.Ack) (wire.Verdict, error) {
	if h.Flags&wire.Confirms == 0 {
		r.ack.Text = verdict.Text
		return verdict.Verdict, nil
	}
	if failure := r.Logbook.WriteError(); failure != nil && h.Flags&wire.Strict != 0 {
		return 0, failure // a strict guard lets nothing through that cannot be recorded
	}
	_, _ = g.Write(verdict.Append(nil)) // a hook that gave up has left its word already
	_ = g.SetReadDeadline(time.Now().Add(frameWait))
	told, err := in.ReadByte()
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return 0, err // the hook is held up, and will report by the fallback
	}
	return wire.Verdict(told), nil // zero if it was killed
}

// room returns a buffer. A large one is mapped, so that it goes back to the
// system at once and unredacted text does not linger in the heap.
func (r *receiver) room(size int) (body []byte, free func(), err error) {
	const kept = 16 << 10
	switch {
	case size <= kept:
		if r.body == nil || size > cap(r.body) {
			r.body = make([]byte, min(kept, 2*size+wire.HeaderBytes))
		}
		return r.body[:size], func() {}, nil
	case size <= smallPayload:
		return make([]byte, size), func() {}, nil
	}
	if body, err = syscall.Mmap(-1, 0, size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON); err != nil {
		return nil, nil, err
	}
	_ = syscall.Madvise(body, unix.MADV_HUGEPAGE)
	return body, func() { _ = syscall.Munmap(body) }, nil
}

// readBody fills body. If the frame is longer, it leaves out bytes before the
// tail, as the hook does, and adds them to h.Cut.
func readBody(in io.Reader, h *wire.Header, body []byte) error {
	rest := body
	if extra := int64(h.Length) - int64(len(body)); extra > 0 {
		head := body[:len(body)-wire.TailBytes]
		if _, err := io.ReadFull(in, head); err != nil {
			return err
		}
		if _, err := io.CopyN(io.Discard, in, extra); err != nil {
			return err
		}
		h.Cut, rest = uint32(min(int64(h.Cut)+extra, 1<<32-1)), body[len(head):]
	}
	_, err := io.ReadFull(in, rest)
	return err
}
