package cache

import (
	"bytes"
	"errors"
	"io"
	"sync"

	"github.com/sluice/sluice/internal/exchange"
)

// segmentSize is the unit in which bodies are kept, so that one can grow without being moved.
const segmentSize = 32 << 10

// errOutgrown ends a body that became too large to keep. Its one reader goes on with the rest.
var errOutgrown = errors.New("the body is too large for the cache")

// body is the content of a reply. One goroutine fills it, while any number read it at their own pace.
type body struct {
	// The cache's mutex guards these.
	holders int
	charged int64
	filler  *fetch // nil once the body is whole

	mu sync.Mutex
	// length is [exchange.NoLength] until the end, unless the reply declared it.
	length, size int64
	segments     [][]byte
	trailer      exchange.Header
	err          error // io.EOF once the body is whole
	rest         exchange.Body
	grown        chan struct{} // made by a reader that waits
}

func (b *body) append(piece []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(piece) > 0 {
		if b.size%segmentSize == 0 {
			room := int64(segmentSize)
			if b.length != exchange.NoLength {
				room = min(room, b.length-b.size)
			}
			b.segments = append(b.segments, make([]byte, 0, room))
		}
		last := &b.segments[len(b.segments)-1]
		n := min(len(piece), segmentSize-len(*last))
		*last, piece = append(*last, piece[:n]...), piece[n:]
		b.size += int64(n)
	}
	b.wake()
}

// complete records the clean end.
func (b *body) complete(trailer *exchange.Header) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if last := len(b.segments) - 1; last >= 0 && b.length == exchange.NoLength {
		b.segments[last] = bytes.Clone(b.segments[last])
	}
	b.length, b.trailer, b.err = b.size, clone(trailer), io.EOF
	b.wake()
}

// breakOff records any other end. Rest goes with [errOutgrown].
func (b *body) breakOff(err error, rest exchange.Body) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.err, b.rest = err, rest
	b.wake()
}

func (b *body) wake() {
	if b.grown != nil {
		close(b.grown)
		b.grown = nil
	}
}

func (b *body) shape() (length int64, hasTrailer bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.length, len(b.trailer.Fields) > 0
}

// reader is one client's way through a body.
type reader struct {
	ex   *exchange.Exchange
	body *body
	// span is what is left to read. Its end is [exchange.NoLength] for all, with the trailer.
	span
	rest exchange.Body
}

// Ready implements [exchange.Body].
func (r *reader) Ready() bool {
	b := r.body
	b.mu.Lock()
	defer b.mu.Unlock()
	if r.start == b.size && b.rest != nil {
		return b.rest.Ready()
	}
	return r.start < b.size || r.start == r.end || b.err != nil
}

// Next implements [exchange.Body].
func (r *reader) Next() ([]byte, error) {
	for r.rest == nil {
		piece, grown, err := r.read()
		if grown == nil {
			return piece, err
		}
		select {
		case <-grown:
		case <-r.ex.Context().Done():
			return nil, r.ex.Err()
		}
	}
	return r.rest.Next()
}

// read returns what is at hand, or else what to wait for.
func (r *reader) read() (piece []byte, grown <-chan struct{}, _ error) {
	b := r.body
	b.mu.Lock()
	defer b.mu.Unlock()
	if r.start < b.size {
		piece = b.segments[r.start/segmentSize][r.start%segmentSize:]
		if r.end != exchange.NoLength {
			piece = piece[:min(int64(len(piece)), r.end-r.start)]
		}
		r.start += int64(len(piece))
	}
	switch {
	case r.start == r.end:
		return piece, nil, io.EOF
	case r.start == b.size && b.err == io.EOF: //nolint:errorlint // set here, never wrapped
		if trailer := &r.ex.Response.Trailer; len(trailer.Fields) == 0 {
			trailer.AddAll(&b.trailer)
		}
		return piece, nil, io.EOF
	case piece != nil:
		return piece, nil, nil
	case b.rest != nil:
		r.rest = b.rest
		return nil, nil, nil
	case b.err != nil:
		return nil, nil, b.err
	}
	if b.grown == nil {
		b.grown = make(chan struct{})
	}
	return nil, b.grown, nil
}

// relay is the body of a fork's reply, for the client that the fork was made for.
type relay struct {
	fork    *exchange.Exchange
	trailer *exchange.Header
	// piece and err have been read from the fork, and not yet passed on.
	piece []byte
	err   error
}

// Ready implements [exchange.Body].
func (r *relay) Ready() bool { return r.piece != nil || r.err != nil || r.fork.Response.Body.Ready() }

// Next implements [exchange.Body].
func (r *relay) Next() (piece []byte, _ error) {
	if r.piece == nil && r.err == nil {
		r.fork.Progress.Touch()
		r.piece, r.err = r.fork.Response.Body.Next()
	}
	if r.err == io.EOF && len(r.trailer.Fields) == 0 { //nolint:errorlint // the contract of a body
		r.trailer.AddAll(&r.fork.Response.Trailer)
	}
	piece, r.piece = r.piece, nil
	return piece, r.err
}
