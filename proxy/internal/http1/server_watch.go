package http1

import (
	"errors"
	"log/slog"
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
	log  *slog.Logger

	mu        sync.Mutex
	timer     *time.Timer
	ticking   bool
	ex        *exchange.Exchange // nil between requests
	stage     watchStage
	listening chan struct{} // closed when the listening goroutine ends
	// lastUsed is the last start or tick of a request, so no request reads the clock for it.
	lastUsed time.Time
	evicted  bool
}

type watchStage uint8

const (
	off     watchStage = iota
	young              // the request has not seen a tick
	slow               // it has, so the watch listens as soon as it may
	polling            // unread bytes hide a close from a read, so each tick asks the kernel
)

func (w *watch) start(ex *exchange.Exchange) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ex, w.stage, w.lastUsed = ex, young, ex.Start
	if w.evicted { // just as the head arrived, and a request that cannot be answered must not run
		ex.Cancel(exchange.ErrClientGone)
	}
	w.wind()
}

func (w *watch) wind() {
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
	defer wire.Contain(w.log, w.conn.Reset)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ticking = false
	switch {
	case w.stage == off:
	case w.stage == young:
		w.stage = slow
	case w.stage == slow && w.body.ended.Load(): // until then, the connection belongs to the body's reader
		w.listen()
	case w.conn.HungUp():
		w.ex.Cancel(exchange.ErrClientGone)
	}
	if w.stage != off {
		w.lastUsed = time.Now()
		w.wind()
	}
}

// listen waits, without the lock, until the client sends or closes, or until stop.
func (w *watch) listen() {
	done := make(chan struct{})
	defer close(done)
	w.listening = done
	w.mu.Unlock()
	err := w.peek()
	w.mu.Lock()
	w.lastUsed = time.Now()
	if w.stage == off {
		return
	}
	if w.stage = polling; err != nil && !errors.Is(err, wire.ErrInterrupted) {
		w.ex.Cancel(exchange.ErrClientGone)
	}
}

func (w *watch) peek() (err error) {
	defer wire.Contain(w.log, func() { err = wire.ErrPanic })
	w.conn.LimitReads(wire.Limit{})
	return w.conn.Peek()
}

func (w *watch) cancel() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ex != nil {
		w.ex.Cancel(exchange.ErrClientGone)
	}
}

// stop returns once the watch has let go of the connection. Afterwards cancel
// reaches only keep, which may be nil.
func (w *watch) stop(keep *exchange.Exchange) {
	w.mu.Lock()
	listening := w.listening
	w.ex, w.stage, w.listening = keep, off, nil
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
