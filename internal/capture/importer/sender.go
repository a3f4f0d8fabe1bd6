package importer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/tooltrail/tooltrail/internal/api"
	"github.com/tooltrail/tooltrail/internal/capture/wire"
	"github.com/tooltrail/tooltrail/internal/host/places"
)

const (
	batchBytes = 4 << 20
	// How long a collector that went away or refuses is waited for.
	patience = time.Minute
)

// A sender passes frames to the collector in batches, filling one while the last
// is on its way. A batch that gets no ack is sent again, which ids make safe.
type sender struct {
	ctx    context.Context
	places places.Places
	result *Result

	batch, spare []byte
	last         wire.Header
	lastAt       int
	sending      chan error
}

func (s *sender) send(h wire.Header, body ...[]byte) error {
	for _, part := range body {
		h.Length += uint32(len(part))
	}
	h.Flags, s.last, s.lastAt = wire.More, h, len(s.batch)
	s.batch = h.Append(s.batch)
	for _, part := range body {
		s.batch = append(s.batch, part...)
	}
	if len(s.batch) >= batchBytes {
		return s.launch()
	}
	return nil
}

func (s *sender) launch() error {
	if err := s.wait(); err != nil || len(s.batch) == 0 {
		return err
	}
	batch, done := s.batch, make(chan error, 1)
	s.last.Append(batch[:s.lastAt]) // without More
	s.batch, s.spare, s.sending = s.spare[:0], batch, done
	go func() {
		_, err := backoff.Retry(s.ctx, func() (struct{}, error) { return struct{}{}, s.deliver(batch) },
			backoff.WithMaxElapsedTime(patience),
			backoff.WithBackOff(backoff.NewConstantBackOff(250*time.Millisecond)))
		if err != nil {
			err = fmt.Errorf("the import stopped, and is safe to run again: %w", err)
		}
		done <- err
	}()
	return nil
}

func (s *sender) wait() (err error) {
	if s.sending != nil {
		err, s.sending = <-s.sending, nil
	}
	return err
}

// flush returns when everything sent is acknowledged.
func (s *sender) flush() error {
	if err := s.launch(); err != nil {
		return err
	}
	return s.wait()
}

func (s *sender) deliver(batch []byte) error {
	conn, err := api.Dial(s.ctx, s.places, s.places.EventSocket())
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(s.ctx, func() { conn.Close() })()
	_, _ = conn.Write(batch) // if the collector refuses half-way, its ack says why
	ack, err := wire.ReadAck(conn)
	switch {
	case err != nil:
		return fmt.Errorf("the collector gave no ack: %w", err)
	case !ack.Stored:
		return errors.New(ack.Text)
	}
	s.result.Added += int(ack.Added)
	s.result.Repeats += int(ack.Repeats)
	s.result.WithSecrets += int(ack.WithSecrets)
	return nil
}
