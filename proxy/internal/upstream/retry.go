package upstream

import (
	"io"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/proxy/internal/wire"
)

// maxTries bounds all attempts, while a location's setting counts only those that
// cost an upstream work or the client time. One that is refused at once is nearly
// free, and many come together when several pods stop.
const maxTries = 10

// mayRepeat reports whether a request can safely be sent again after that failure.
func mayRepeat(failure *wire.UpstreamError, idempotent, onTimeout bool) bool {
	if failure.Stage < wire.Unanswered {
		return true
	}
	// After a timeout the client has usually waited enough, and the upstreams are busy enough.
	return idempotent && (onTimeout || !wire.IsTimeout(failure))
}

// Each request earns one credit, so retries stay under a tenth of them.
const (
	retryCost    = 11
	retryReserve = 10   // retries that a new backend starts with
	retrySavings = 1000 // retries that can be saved up
)

// budget limits the retries of delivered requests, which add load when it hurts most.
type budget struct {
	credit atomic.Int64
}

func (b *budget) earn() {
	if b.credit.Load() < retrySavings*retryCost {
		b.credit.Add(1)
	}
}

func (b *budget) spend() bool {
	if b.credit.Add(-retryCost) >= 0 {
		return true
	}
	b.credit.Add(retryCost)
	return false
}

// maxReplay is the largest request body that is kept for another attempt.
const maxReplay = wire.LargeBuffer

// replay is a request's body that remembers what was read of it, while that is little.
type replay struct {
	src     exchange.Body
	length  int64
	kept    []byte
	whole   atomic.Bool // all of it has been read, and is kept
	lost    bool        // more was read than is kept
	rewound bool
	// borrowed says that kept is the source's.
	borrowed bool
	err      error
}

var replays = sync.Pool{New: func() any { return new(replay) }}

// keepBody puts a replay in place of the request's body. It returns nil if there is no body.
func keepBody(ex *exchange.Exchange) *replay {
	if ex.Request.Body == nil {
		return nil
	}
	r := replays.Get().(*replay)
	r.src, r.length = ex.Request.Body, ex.Request.Length
	ex.Request.Body = r
	ex.Hold(r)
	return r
}

// isWhole is the only method that may be called while an upload is running.
func (r *replay) isWhole() bool { return r == nil || r.whole.Load() }

// rewind reports whether the body can be read again from its start.
func (r *replay) rewind() bool {
	if r == nil {
		return true
	}
	r.rewound = len(r.kept) > 0
	return !r.lost && (r.err == nil || r.err == io.EOF) //nolint:errorlint // the contract of a body
}

// Ready implements [exchange.Body].
func (r *replay) Ready() bool { return r.rewound || r.err != nil || r.src.Ready() }

// Next implements [exchange.Body].
func (r *replay) Next() (piece []byte, _ error) {
	switch {
	case r.rewound:
		piece, r.rewound = r.kept, false
	case r.err == nil:
		piece, r.err = r.src.Next()
		// A body that comes in one piece needs no copy, as no later call ends its loan.
		if r.borrowed = r.err == io.EOF && r.kept == nil && !r.lost; r.borrowed { //nolint:errorlint // the contract of a body
			r.kept = piece
		} else {
			r.keep(piece)
		}
		r.whole.Store(r.err == io.EOF && !r.lost) //nolint:errorlint // the contract of a body
	}
	return piece, r.err
}

func (r *replay) keep(piece []byte) {
	size := len(r.kept) + len(piece)
	switch {
	case r.lost || len(piece) == 0:
		return
	case size > maxReplay || r.length > maxReplay:
		wire.PutBuffer(r.kept)
		r.kept, r.lost = nil, true
		return
	case size > cap(r.kept):
		old := r.kept
		r.kept = append(wire.GetBuffer(max(size, int(r.length))), old...)
		wire.PutBuffer(old)
	}
	r.kept = append(r.kept, piece...)
}

// Release implements [exchange.Resource].
func (r *replay) Release() {
	if !r.borrowed {
		wire.PutBuffer(r.kept)
	}
	*r = replay{}
	replays.Put(r)
}
