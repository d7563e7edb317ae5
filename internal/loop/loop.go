// Package loop has the two things that background loops share: pausing, and being woken.
package loop

import (
	"context"
	"time"
)

// Wake tells whoever receives from c that there is work, and never blocks.
// With room for one value in c no call is lost, and many count as one.
func Wake(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Sleep reports whether the whole time passed before ctx ended.
func Sleep(ctx context.Context, d time.Duration) bool { return Doze(ctx, nil, d) }

// Doze is a [Sleep] that a value from wake cuts short as well.
func Doze(ctx context.Context, wake <-chan struct{}, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-wake:
	case <-ctx.Done():
	}
	return false
}
