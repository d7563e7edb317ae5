package http2

import (
	"time"

	"github.com/sluice/sluice/internal/monotonic"
)

// allowance bounds what a client may do that serves no request. Time and useful work earn it back.
type allowance struct {
	burst, perSecond int
	spent            int
	counted          time.Duration // the time that has been credited
}

func (a *allowance) earn(n int) { a.spent = max(0, a.spent-n) }

// spend reports whether there was enough.
func (a *allowance) spend(n int) bool {
	if a.spent += n; a.spent <= a.burst {
		return true
	}
	seconds := (monotonic.Now() - a.counted) / time.Second
	a.counted += seconds * time.Second
	a.earn(int(min(seconds, time.Hour/time.Second)) * a.perSecond)
	return a.spent <= a.burst
}
