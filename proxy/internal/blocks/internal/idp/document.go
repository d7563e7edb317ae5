package idp

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/sluice/sluice/internal/loop"
)

// Requests can cause this many fetches at once, and then one in each pause.
const (
	refetchBurst = 3
	refetchPause = 5 * time.Second
)

// ErrUnavailable means that a provider has not answered yet, so that nothing can be verified.
var ErrUnavailable = errors.New("the provider has not been reached yet")

// document is a copy of something that a provider publishes. It outlasts an outage.
type document[T any] struct {
	fetch    func(context.Context) (*T, error)
	complain func(error)
	budget   Budget
	// held pays for the latest copy, until ended is set.
	held  atomic.Pointer[meter]
	ended atomic.Bool

	latest   atomic.Pointer[T]
	attempts atomic.Int64
	// turn is a lock around fetch that a context can stop waiting for.
	turn    chan struct{}
	demands *rate.Limiter
}

func newDocument[T any](fetch func(context.Context) (*T, error), budget Budget, complain func(error)) *document[T] {
	return &document[T]{fetch: fetch, budget: budget, complain: complain, turn: make(chan struct{}, 1), demands: rate.NewLimiter(rate.Every(refetchPause), refetchBurst)}
}

// follow fetches now and at each interval, until ctx ends.
func (d *document[T]) follow(ctx context.Context, interval time.Duration) {
	defer func() {
		d.ended.Store(true)
		d.held.Swap(nil).release()
	}()
	for {
		d.inTurn(ctx, func() { d.update(ctx) })
		if !loop.Sleep(ctx, interval) {
			return
		}
	}
}

// get returns the copy, and fetches only if there is none.
func (d *document[T]) get(ctx context.Context) (*T, error) {
	if latest := d.latest.Load(); latest != nil {
		return latest, nil
	}
	return d.refetch(ctx)
}

// refetch returns a fresh copy if the rate allows and the provider answers, else the last one.
func (d *document[T]) refetch(ctx context.Context) (*T, error) {
	d.inTurn(ctx, func() {
		if d.demands.Allow() {
			// Otherwise clients that hang up could use up the rate, and no fetch would ever end.
			d.update(context.WithoutCancel(ctx))
		}
	})
	if latest := d.latest.Load(); latest != nil {
		return latest, nil
	}
	return nil, ErrUnavailable
}

// inTurn runs work, unless another's fetch ends while it waits.
func (d *document[T]) inTurn(ctx context.Context, work func()) {
	before := d.attempts.Load()
	select {
	case d.turn <- struct{}{}:
		defer func() { <-d.turn }()
		if d.attempts.Load() == before {
			work()
		}
	case <-ctx.Done():
	}
}

func (d *document[T]) update(ctx context.Context) {
	m := &meter{budget: d.budget}
	fetched, err := d.fetch(context.WithValue(ctx, meterKey{}, m))
	if err == nil {
		m = d.held.Swap(m)
	}
	m.release()
	if d.ended.Load() {
		d.held.Swap(nil).release()
	}
	switch {
	case err == nil:
		d.latest.Store(fetched)
	case ctx.Err() != nil:
		return // says nothing of the provider, so whoever waits tries for itself
	default:
		d.complain(err)
	}
	d.attempts.Add(1)
}
