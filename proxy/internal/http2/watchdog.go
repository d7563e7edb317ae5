package http2

import (
	"sync"
	"time"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/monotonic"
)

// watchdog ends a blocking call when the exchange makes no progress.
type watchdog struct {
	progress *exchange.Progress
	abort    func()

	mu      sync.Mutex
	timer   *time.Timer
	timeout time.Duration // zero while disarmed
	since   time.Duration
	fired   bool
}

func (w *watchdog) arm(timeout time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.timeout, w.since = timeout, monotonic.Now()
	if w.timer == nil {
		w.timer = time.AfterFunc(timeout, w.check)
	} else {
		w.timer.Reset(timeout)
	}
}

// disarm reports whether the watchdog has ever aborted.
func (w *watchdog) disarm() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.timeout = 0; w.timer != nil {
		w.timer.Stop()
	}
	return w.fired
}

func (w *watchdog) check() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.timeout == 0 {
		return
	}
	if left := max(w.since, w.progress.Last()) + w.timeout - monotonic.Now(); left > 0 {
		w.timer.Reset(left)
		return
	}
	w.fired = true
	w.abort()
}
