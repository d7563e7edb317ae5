package http1

import (
	"errors"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/proxy/internal/wire"
)

const watchTick = 200 * time.Millisecond

// watch cancels a request whose client has left. Listening for that takes a
// goroutine, so it starts only for a request that has lasted from one tick to
// the next. The timer runs across requests, and a quick one never touches it.
type watch struct {
	conn *wire.Conn
	body *requestBody

	mu        sync.Mutex
	timer     *time.Timer
	ticking   bool
	ex        *exchange.Exchange // nil between requests
	seen      bool               // ex was there at the last tick
	listening chan struct{}      // closed when the listening goroutine ends
}

func (w *watch) start(ex *exchange.Exchange) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ex, w.seen = ex, false
	switch {
	case w.ticking:
	case w.timer == nil:
		w.timer = time.AfterFunc(watchTick, w.tick)
	default:
		w.timer.Reset(watchTick)
	}
	w.ticking = true
}

func (w *watch) tick() {
	ex, done := w.slowRequest()
	if ex == nil {
		return
	}
	defer close(done)
	w.conn.LimitReads(wire.Limit{})
	if err := w.conn.Peek(); err != nil && !errors.Is(err, wire.ErrInterrupted) {
		ex.Cancel(exchange.ErrClientGone)
	}
}

// slowRequest returns the request to listen for, if it is time.
func (w *watch) slowRequest() (*exchange.Exchange, chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	// Until the body has ended, the connection belongs to whoever reads that.
	if w.ex != nil && (!w.seen || !w.body.ended.Load()) {
		w.seen = true
		w.timer.Reset(watchTick)
		return nil, nil
	}
	w.ticking = false
	if w.ex != nil {
		w.listening = make(chan struct{})
	}
	return w.ex, w.listening
}

func (w *watch) cancel() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ex != nil {
		w.ex.Cancel(exchange.ErrClientGone)
	}
}

// stop returns once the watch has let go of the request and the connection.
func (w *watch) stop() {
	w.mu.Lock()
	listening := w.listening
	w.ex, w.listening = nil, nil
	w.mu.Unlock()
	if listening != nil {
		w.conn.Interrupt()
		<-listening
		w.conn.Resume()
	}
}

func (w *watch) close() {
	if w.timer != nil {
		w.timer.Stop()
	}
}
