package http2

import (
	"cmp"
	"net/http"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/proxy/internal/wire"
)

// sendBody queues what is at hand and fits. A goroutine uploads the rest, so that both directions can stream at once.
func (s *call) sendBody() {
	request := &s.ex.Request.Message
	var piece []byte
	for last := request.Body == nil; !last; piece = nil {
		if request.Body.Ready() {
			if piece, last, s.readErr = pull(request, s.bytes); s.readErr != nil {
				s.cancel(s.readErr)
				return
			} else if s.sendIfFits(piece, last) {
				continue
			}
		}
		s.uploaded, s.uploading = make(chan struct{}), true
		go s.upload(piece, last)
		return
	}
}

func (s *call) sendIfFits(piece []byte, last bool) bool {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	out := &s.conn.out
	room := min(s.window, out.window, int64(roomForData-len(out.pending)))
	return int64(len(piece)) <= room && len(out.turns) == 0 && s.sendPiece(piece, last) == nil
}

func (s *call) sendPiece(piece []byte, last bool) error {
	trailer := &s.ex.Request.Trailer
	n, err := s.sendData(piece, last && len(trailer.Fields) == 0)
	if s.bytes += int64(n); err == nil && last {
		return s.sendEnd(trailer)
	}
	return cmp.Or(err, s.err)
}

func (s *call) upload(piece []byte, last bool) {
	defer close(s.uploaded)
	defer wire.Contain(s.ex.Peer.Log, func() {
		s.readErr = wire.ErrPanic
		s.cancel(s.readErr)
	})
	for s.uploadPiece(piece, last) {
		if piece, last, s.readErr = pull(&s.ex.Request.Message, s.bytes); s.readErr != nil {
			s.cancel(s.readErr) // the upstream must not take half a request for a whole one
			return
		}
	}
}

// uploadPiece reports whether more is wanted.
func (s *call) uploadPiece(piece []byte, last bool) bool {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	err := s.sendPiece(piece, last)
	if s.conn.flush(); err == nil {
		s.ex.Progress.Touch()
	}
	if s.uploading = err == nil && !last; !s.uploading {
		s.changed.Broadcast()
	}
	return s.uploading
}

// wantsUpload reports that the upstream has accepted the request early, and has not asked for the
// upload to stop (RFC 9113 §8.1). A gRPC call, though, is over with its reply, whose end the client waits for.
func (s *call) wantsUpload() bool {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	return s.uploading && s.err == nil && s.in.ended && s.status < http.StatusMultipleChoices &&
		!exchange.HasPrefixFold(s.ex.Request.Header.Get("Content-Type"), "application/grpc")
}

// awaitUpload needs no timeout, as the upload has its own.
func (s *call) awaitUpload() {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	for s.uploading && s.err == nil {
		s.changed.Wait()
	}
}
