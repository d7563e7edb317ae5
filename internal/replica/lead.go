package replica

import (
	"context"
	"errors"
	"time"
)

// contendEvery is how often a replica asks for a lease that another holds.
const contendEvery = 5 * time.Second

// Lead runs work whenever this replica can hold a lease, until ctx ends. Work must
// go on until its own context ends, and is started anew if the lease comes back.
func (m *Mirror) Lead(ctx context.Context, lease string, work func(context.Context)) {
	for ctx.Err() == nil {
		err := m.Hold(ctx, lease, func(held context.Context) error {
			m.log.Info("holding a lease", "lease", lease)
			if work(held); ctx.Err() == nil {
				m.log.Warn("no longer holding a lease", "lease", lease, "reason", context.Cause(held))
			}
			return nil
		})
		if errors.Is(err, ErrHeld) {
			wait(ctx, nil, contendEvery)
		} else {
			wait(ctx, nil, time.Second) // the mirror itself reports a store that is down
		}
	}
}
