package wire

import (
	"time"

	"github.com/sluice/sluice/internal/exchange"
)

// Server is what a connection needs from its listener.
type Server interface {
	exchange.Handler
	exchange.Observer
	// Timeouts returns how long a head may take, and how long to wait for the next.
	Timeouts() (head, idle time.Duration)
	// Draining reports that connections should end after their current request.
	Draining() bool
	// Leaving reports that clients should reconnect after a reply, as a drain is near or has begun.
	Leaving() bool
}

// DrainGrace is how long an idle connection stays open once its server drains.
// A request that is already on its way is answered instead of being lost.
const DrainGrace = 500 * time.Millisecond
