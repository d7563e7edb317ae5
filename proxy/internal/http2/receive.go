package http2

import (
	"io"
	"os"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/proxy/internal/wire"
)

// A few of a connection's bodies that are really being read get a window that fills a long path.
const (
	bulkWindow     = 1 << 20
	maxBulkStreams = 4
)

// inbound is a body between the peer and whoever reads it.
type inbound struct {
	chunks [][]byte
	// lent is the chunk that was read last.
	lent               []byte
	declared, received int64
	// begun is set by the message's head.
	begun, ended     bool
	stopped, awaited bool
	// Of the window's size, the peer may send window more, and taken has been read since its last update.
	size, window, taken int
	bulk                bool
}

func newInbound(declared int64, window int, ended bool) inbound {
	return inbound{declared: declared, begun: true, ended: ended, size: window, window: window}
}

// discard leaves a body that is cut short.
func (b *inbound) discard() {
	for _, chunk := range b.chunks {
		wire.PutBuffer(chunk)
	}
	b.chunks, b.ended = nil, false
}

// receive takes a frame of that length, and reports whether the body still fits its declared one.
func (s *stream) receive(data []byte, length int, last bool) bool {
	b := &s.in
	b.received += int64(len(data))
	if b.declared != exchange.NoLength && (b.received > b.declared || last && b.received < b.declared) {
		return false
	}
	b.window, b.ended = b.window-length, last
	b.taken += length - len(data) // padding
	s.refund()
	// Frames are packed, so that tiny ones take no more memory than their bytes.
	for len(data) > 0 {
		n := len(b.chunks)
		if n == 0 || len(b.chunks[n-1]) == cap(b.chunks[n-1]) {
			b.chunks = append(b.chunks, wire.GetBuffer(len(data)+n*wire.SmallBuffer))
			n++
		}
		chunk := b.chunks[n-1]
		room := min(len(data), cap(chunk)-len(chunk))
		b.chunks[n-1], data = append(chunk, data[:room]...), data[room:]
	}
	s.closeIfEnded()
	s.changed.Broadcast()
	return true
}

// refund gives back window, once that is worth a frame.
func (s *stream) refund() {
	c, b := s.link, &s.in
	if b.taken < b.size/4 || b.ended || s.err != nil {
		return
	}
	if !b.bulk && b.lent != nil && c.in.bulkStreams < maxBulkStreams {
		c.in.bulkStreams++
		b.bulk, b.size, b.taken = true, bulkWindow, b.taken+bulkWindow-b.size
	}
	_ = c.framer.WriteWindowUpdate(s.id, uint32(b.taken))
	b.window, b.taken = b.window+b.taken, 0
	c.flush()
}

// Ready implements [exchange.Body].
func (s *stream) Ready() bool {
	s.link.mu.Lock()
	defer s.link.mu.Unlock()
	return s.ready()
}

func (s *stream) ready() bool { return len(s.in.chunks) > 0 || s.in.ended || s.err != nil }

// next is [exchange.Body.Next] for the body of m. What has arrived comes before any failure.
func (s *stream) next(m *exchange.Message) ([]byte, error) {
	s.link.mu.Lock()
	defer s.link.mu.Unlock()
	b := &s.in
	wire.PutBuffer(b.lent)
	b.lent = nil
	for since := time.Duration(0); !s.ready(); {
		if b.stopped {
			return nil, exchange.ErrUploadStopped
		} else if !s.wait(s.ex.Timeouts.Idle, &since, &b.awaited) {
			return nil, os.ErrDeadlineExceeded
		}
	}
	if len(b.chunks) > 0 {
		b.lent = b.chunks[0]
		b.chunks = slices.Delete(b.chunks, 0, 1)
		b.taken += len(b.lent)
		s.refund()
	}
	switch {
	case b.ended && len(b.chunks) == 0:
		moveFields(&m.Trailer, &s.trailer)
		return b.lent, io.EOF
	case b.lent == nil:
		return nil, s.err
	}
	return b.lent, nil
}

func moveFields(dst, src *exchange.Header) {
	dst.AddAll(src)
	src.Reset()
}
