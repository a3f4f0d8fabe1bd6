package main

import (
	"math"
	"syscall"
	"time"

	"github.com/tooltrail/tooltrail/internal/capture/wire"
)

// readFrame reads stdin to its end and returns it behind h, which it completes.
// Of a payload over the limit it keeps the start and the end.
func readFrame(h *wire.Header) []byte {
	const limit, spare = wire.HeaderBytes + wire.MaxBody, 256 << 10
	buf, n, cut := make([]byte, 16<<10), wire.HeaderBytes, 0
	for {
		if n == len(buf) && n < limit {
			buf = grow(buf, limit+spare)
		}
		got, err := syscall.Read(0, buf[n:])
		if err == syscall.EAGAIN {
			time.Sleep(time.Millisecond)
		} else if err != syscall.EINTR && got <= 0 {
			break
		}
		if n += max(got, 0); n > limit {
			copy(buf[limit-wire.TailBytes:], buf[n-wire.TailBytes:n])
			cut, n = cut+n-limit, limit
		}
	}
	h.Length, h.Cut = uint32(n-wire.HeaderBytes), uint32(min(cut, math.MaxUint32))
	h.Append(buf[:0])
	return buf[:n]
}

// grow moves buf to room for the largest payload. The kernel gives pages only
// as they are used, so this costs less than growing by steps.
func grow(buf []byte, size int) []byte {
	room, err := syscall.Mmap(-1, 0, size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON|syscall.MAP_NORESERVE)
	if err != nil {
		panic(err)
	}
	const hugePages = 14 // MADV_HUGEPAGE: one fault for 2 MiB, past the first
	_ = syscall.Madvise(room[1<<20:], hugePages)
	copy(room, buf)
	return room
}
