package replica

import (
	"context"
	"errors"
	"time"

	"github.com/sluice/sluice/internal/store"
)

const (
	leaseTTL   = 15 * time.Second
	renewEvery = 3 * time.Second
	// leaseMargin is how long before a lease can lapse its holder stops working.
	leaseMargin = 5 * time.Second
)

// Why [Mirror.Hold] does not run its work, or stops it.
var (
	ErrHeld      = errors.New("another replica holds the lease")
	ErrLeaseLost = errors.New("the lease could not be renewed")
)

// Hold runs work under a lease, or fails with [ErrHeld] or [ErrUnavailable]. The
// mirror is current when work starts. If the lease cannot be renewed, work's
// context ends with [ErrLeaseLost] well before another replica can take it. So it
// does once the store is found replaced, as the lease may have gone with it.
func (m *Mirror) Hold(ctx context.Context, lease string, work func(context.Context) error) error {
	if err := m.Health().Err; err != nil {
		return unavailable(err)
	}
	if _, held := m.holding.LoadOrStore(lease, true); held {
		return ErrHeld
	}
	defer m.holding.Delete(lease)
	asked := time.Now()
	if err := m.acquire(ctx, lease); err != nil {
		return err
	}
	ctx, stop := context.WithCancelCause(ctx)
	lapse := time.AfterFunc(leaseTTL-leaseMargin-time.Since(asked), func() { stop(ErrLeaseLost) })
	renewing := make(chan struct{})
	go func() {
		defer close(renewing)
		for wait(ctx, nil, renewEvery); ctx.Err() == nil; wait(ctx, nil, renewEvery) {
			asked := time.Now()
			if err := m.acquire(ctx, lease); err == nil {
				lapse.Reset(leaseTTL - leaseMargin - time.Since(asked))
			} else if errors.Is(err, ErrHeld) || errors.Is(err, store.ErrReplaced) {
				stop(ErrLeaseLost)
			}
		}
	}()
	defer func() {
		stop(nil)
		<-renewing
		lapse.Stop()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = m.store.Release(ctx, lease, m.ID) // otherwise it lapses
	}()
	if err := m.Refresh(ctx); err != nil {
		return err
	}
	return work(ctx)
}

func (m *Mirror) acquire(ctx context.Context, lease string) error {
	if err := m.Health().Err; errors.Is(err, store.ErrReplaced) {
		return unavailable(err)
	}
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	switch held, err := m.store.Acquire(ctx, lease, m.ID, leaseTTL); {
	case err != nil:
		return unavailable(err)
	case !held:
		return ErrHeld
	}
	return nil
}
