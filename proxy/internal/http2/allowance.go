package http2

import (
	"time"

	"github.com/sluice/sluice/internal/monotonic"
)

// allowance bounds what a client may do that serves no request. Useful work
// earns it back as well as time, which a rate limiter has no way to say.
type allowance struct {
	burst, perSecond int64
	spent            int64
	second           time.Duration // the last that has been credited
}

func (a *allowance) earn(n int64) { a.spent = max(0, a.spent-n) }

// spend reports whether there was enough.
func (a *allowance) spend(n int) bool {
	now := monotonic.Now().Truncate(time.Second)
	a.earn(int64((now-a.second)/time.Second) * a.perSecond)
	a.second, a.spent = now, a.spent+int64(n)
	return a.spent <= a.burst
}
