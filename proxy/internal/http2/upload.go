package http2

import (
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/proxy/internal/wire"
)

// upload lends a request's body to net/http, whose goroutine may go on reading
// after the round trip. Once joined, it no longer touches the exchange.
type upload struct {
	ex      *exchange.Exchange
	trailer http.Header
	piece   []byte
	ended   bool
	err     error // why the client's body failed

	mu      sync.Mutex
	joined  bool
	reading chan struct{} // closed when the read under way returns
}

func (u *upload) Read(p []byte) (_ int, err error) {
	if !u.enter() {
		return 0, io.ErrClosedPipe
	}
	defer u.leave()
	defer wire.Contain(u.ex.Peer.Log, func() { u.err, err = wire.ErrPanic, wire.ErrPanic })
	request := &u.ex.Request
	for len(u.piece) == 0 && !u.ended {
		piece, err := request.Body.Next()
		u.ex.Progress.Touch()
		if u.piece, u.ended = piece, err == io.EOF; u.ended { //nolint:errorlint // the contract of a body
			exportFields(u.trailer, &request.Trailer, "")
		} else if err != nil {
			u.err = err
			return 0, err
		}
	}
	n := copy(p, u.piece)
	if u.piece = u.piece[n:]; u.ended && len(u.piece) == 0 {
		return n, io.EOF
	}
	return n, nil
}

// Close leaves the body alone, as another attempt may need it.
func (u *upload) Close() error { return nil }

func (u *upload) enter() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	if !u.joined {
		u.reading = make(chan struct{})
	}
	return !u.joined
}

func (u *upload) leave() {
	u.mu.Lock()
	defer u.mu.Unlock()
	close(u.reading)
	u.reading = nil
}

func (u *upload) waiting() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.reading != nil
}

func (u *upload) join(grace time.Duration) {
	u.mu.Lock()
	reading := u.reading
	u.joined = true
	u.mu.Unlock()
	if reading != nil {
		wire.JoinUpload(u.ex.Client, reading, grace)
	}
}
