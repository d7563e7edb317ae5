package http2

import (
	"io"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/proxy/internal/wire"
)

// A stream starts with the default window. A few whose bodies are really being read get one that fills a long path.
const (
	bulkWindow     = 1 << 20
	maxBulkUploads = 4
)

// serverUpload is the body of a request, between the client and whoever reads it.
type serverUpload struct {
	chunks [][]byte
	// lent is the chunk that Next has returned last.
	lent               []byte
	declared, received int64
	ended, stopped     bool
	awaited            bool
	// Of the window's size, the client may send window more, and taken has been read since its last update.
	size, window, taken int
}

func (u *serverUpload) discard() {
	for _, chunk := range u.chunks {
		wire.PutBuffer(chunk)
	}
	u.chunks = nil
}

// receive takes a frame of that length, and reports whether the body still fits its declared one.
func (s *stream) receive(data []byte, length int, last bool) bool {
	u := &s.upload
	u.received += int64(len(data))
	if u.declared != exchange.NoLength && (u.received > u.declared || last && u.received < u.declared) {
		return false
	}
	u.window, u.ended = u.window-length, last
	u.taken += length - len(data) // padding
	s.refund()
	// Frames are packed, so that tiny ones take no more memory than their bytes.
	for len(data) > 0 {
		n := len(u.chunks)
		if n == 0 || len(u.chunks[n-1]) == cap(u.chunks[n-1]) {
			u.chunks = append(u.chunks, wire.GetBuffer(len(data)+n*wire.SmallBuffer))
			n++
		}
		chunk := u.chunks[n-1]
		room := min(len(data), cap(chunk)-len(chunk))
		u.chunks[n-1], data = append(chunk, data[:room]...), data[room:]
	}
	s.changed.Broadcast()
	return true
}

// refund gives back window, once that is worth a frame.
func (s *stream) refund() {
	c, u := s.conn, &s.upload
	if u.taken < u.size/4 || u.ended {
		return
	}
	if u.size == defaultWindow && u.lent != nil && c.in.bulkUploads < maxBulkUploads {
		c.in.bulkUploads++
		u.size, u.taken = bulkWindow, u.taken+bulkWindow-defaultWindow
	}
	_ = c.framer.WriteWindowUpdate(s.id, uint32(u.taken))
	u.window, u.taken = u.window+u.taken, 0
	c.flush()
}

// Ready implements [exchange.Body].
func (s *stream) Ready() bool {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	return len(s.upload.chunks) > 0 || s.upload.ended || s.err != nil
}

// Next implements [exchange.Body]. Its errors say what the client did wrong.
func (s *stream) Next() ([]byte, error) {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	u := &s.upload
	wire.PutBuffer(u.lent)
	u.lent = nil
	for since := time.Duration(0); s.err == nil && len(u.chunks) == 0 && !u.ended; {
		if u.stopped {
			return nil, exchange.ErrUploadStopped
		} else if !s.wait(&since, &u.awaited) {
			return nil, exchange.ErrUploadStalled
		}
	}
	if s.err != nil {
		return nil, s.err
	}
	if len(u.chunks) > 0 {
		u.lent = u.chunks[0]
		u.chunks = slices.Delete(u.chunks, 0, 1)
		s.ex.Record.Received += int64(len(u.lent))
		u.taken += len(u.lent)
		s.refund()
	}
	if u.ended && len(u.chunks) == 0 {
		return u.lent, io.EOF
	}
	return u.lent, nil
}

// StopUpload implements [exchange.Client].
func (s *stream) StopUpload() {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	s.stopUpload()
}

func (s *stream) stopUpload() {
	s.upload.stopped = true
	s.changed.Broadcast()
}
