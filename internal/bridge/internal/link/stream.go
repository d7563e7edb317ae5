package link

import (
	"context"

	"github.com/libp2p/go-yamux/v5"
)

// Stream is one connection within a link.
type Stream struct {
	*yamux.Stream

	alive   context.Context //nolint:containedctx // the link's
	release func()
}

// Read delivers all that has arrived. Yamux fails a read whose window it cannot renew, though more bytes may wait.
func (s *Stream) Read(p []byte) (int, error) {
	n, err := s.Stream.Read(p)
	if n > 0 {
		return n, nil
	}
	return 0, err
}

// Accept tells the other end that its request is granted.
func (s *Stream) Accept() error { return Write(s, Reply{}) }

// Refuse answers the request with err, and ends the stream.
func (s *Stream) Refuse(err error) {
	if Write(s, Reply{AsRefusal(err)}) == nil {
		_ = s.CloseWrite() // after this, a reset no longer discards the answer
	}
}

// Close resets the stream, unless both directions have ended.
func (s *Stream) Close() error {
	defer s.release()
	return s.Reset()
}

// Abort implements [Conn].
func (s *Stream) Abort() { s.Close() }
