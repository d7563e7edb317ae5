package exchange

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/monotonic"
)

// Aborter is a blocking operation that another goroutine can end.
type Aborter interface {
	Abort()
}

// cancellation is a context that costs no allocation until somebody needs a real one.
type cancellation struct {
	mu      sync.Mutex
	err     error
	aborter Aborter
	ctx     context.Context //nolint:containedctx // this type is the request's context
	cancel  context.CancelCauseFunc
}

// Cancel stops the work on the exchange, because its client has gone.
func (c *cancellation) Cancel(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err != nil {
		return
	}
	c.err = cause
	if c.aborter != nil {
		c.aborter.Abort()
	}
	if c.cancel != nil {
		c.cancel(cause)
	}
}

// Err returns the cause given to Cancel, if any.
func (c *cancellation) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.err
}

// OnCancel names what Cancel must abort, in place of what was named before; nil
// names nothing. If the exchange is already cancelled, it returns the cause.
func (c *cancellation) OnCancel(a Aborter) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.aborter = a
	return c.err
}

// Context returns a context that ends with Cancel or with the exchange.
func (c *cancellation) Context() context.Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx == nil {
		c.ctx, c.cancel = context.WithCancelCause(context.Background())
		if c.err != nil {
			c.cancel(c.err)
		}
	}
	return c.ctx
}

func (c *cancellation) resetCancellation() {
	if c.cancel != nil {
		c.cancel(nil)
	}
	c.err, c.aborter, c.ctx, c.cancel = nil, nil, nil, nil
}

// Progress records when a body last moved. Both directions share one, so that
// a quiet upload does not end a stream whose reply is flowing, nor the reverse.
type Progress struct {
	last atomic.Int64
}

// Touch records progress now.
func (p *Progress) Touch() { p.last.Store(int64(monotonic.Now())) }

// Last returns the [monotonic] time of the latest progress.
func (p *Progress) Last() time.Duration { return time.Duration(p.last.Load()) }
