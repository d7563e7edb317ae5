package blocks

import (
	"time"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
)

// throttleSteps is into how many pieces a second's bytes are cut.
const throttleSteps = 10

type throttle struct{ *route.Throttle }

func newThrottle(settings *route.Throttle, _ Env) (Block, error) {
	return throttle{settings}, settings.Validate()
}

func (b throttle) Handle(ex *exchange.Exchange, next exchange.Handler) error {
	if err := next.Handle(ex); err != nil {
		return err
	}
	if r := &ex.Response; r.Body != nil && (r.Length == exchange.NoLength || r.Length > int64(b.After)) {
		r.Body = &throttledBody{src: r.Body, ex: ex, rate: int64(b.Rate), free: int64(b.After)}
	}
	return nil
}

// throttledBody hands out a piece, and the next only once that one's time has passed.
type throttledBody struct {
	src        exchange.Body
	ex         *exchange.Exchange
	rate, free int64
	due        time.Time
	// rest and err are what is left of the source's last result.
	rest []byte
	err  error
}

// Ready implements [exchange.Body].
func (b *throttledBody) Ready() bool {
	return time.Until(b.due) <= 0 && (len(b.rest) > 0 || b.src.Ready())
}

// Next implements [exchange.Body].
func (b *throttledBody) Next() ([]byte, error) {
	if len(b.rest) == 0 && b.err == nil {
		b.rest, b.err = b.src.Next()
	}
	size := int64(len(b.rest))
	if b.free > 0 {
		size = min(size, b.free)
		b.free -= size
	} else if size > 0 {
		size = min(size, max(1, b.rate/throttleSteps))
		if err := b.await(size); err != nil {
			return nil, err
		}
	}
	piece := b.rest[:size]
	if b.rest = b.rest[size:]; len(b.rest) > 0 {
		return piece, nil
	}
	return piece, b.err
}

// await waits until size more bytes may be sent.
func (b *throttledBody) await(size int64) error {
	now := time.Now()
	switch wait := b.due.Sub(now); {
	case wait > 0:
		select {
		case <-time.After(wait):
			b.ex.Progress.Touch() // the pause is no fault of either end
		case <-b.ex.Context().Done():
			return b.ex.Err()
		}
	case wait < -time.Second/throttleSteps: // a late timer is made up for, but a pause earns no burst
		b.due = now
	}
	b.due = b.due.Add(time.Duration(float64(size) / float64(b.rate) * float64(time.Second)))
	return nil
}
