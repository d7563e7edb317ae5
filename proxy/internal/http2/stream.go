package http2

import (
	"cmp"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/monotonic"
	"github.com/sluice/sluice/proxy/internal/wire"
)

// stream carries one exchange after another over its link, whose lock guards it.
type stream struct {
	link *link
	// changed wakes whoever sends, and whoever receives.
	changed sync.Cond
	// alarm is when the timer rings, or zero. As for a socket, it is moved only if that would be too late.
	alarm time.Duration
	timer *time.Timer
	// head and trailer take what arrives for an exchange that another goroutine is working on. A server needs no head.
	head, trailer exchange.Header

	usage
}

// usage is the part of a stream that lasts for one exchange.
type usage struct {
	id uint32
	ex *exchange.Exchange // nil between exchanges
	// err is set once nothing more can be sent.
	err error
	in  inbound
	// status is that of the final reply, and zero until that has been queued or has arrived.
	status int
	replyState

	window  int64 // for sending
	queued  bool  // for a turn to send
	blocked bool  // waiting to send
	sentEnd bool
}

func (s *stream) join(c *link) { s.link, s.changed.L = c, &c.mu }

func (s *stream) open(id uint32) {
	s.id, s.window = id, s.link.out.streamWindow
	s.link.open[id] = s
}

func (s *stream) isOpen() bool { return s.link.open[s.id] == s }

// closeIfEnded forgets a stream that both sides have ended, so that it counts against no limit.
func (s *stream) closeIfEnded() {
	if s.sentEnd && s.in.ended {
		delete(s.link.open, s.id)
	}
}

// fail closes the stream, and wakes whoever waits for it.
func (s *stream) fail(cause error) {
	delete(s.link.open, s.id)
	s.err = cmp.Or(s.err, cause)
	s.changed.Broadcast()
}

// recycle lets go of what a closed stream holds.
func (s *stream) recycle() {
	s.setQueued(false)
	s.in.discard()
	wire.PutBuffer(s.in.lent)
	if s.in.bulk {
		s.link.in.bulkStreams--
	}
	s.head.Reset()
	s.trailer.Reset()
	s.usage = usage{}
	s.link.leave()
}

func (s *stream) stopTimer() {
	if s.timer != nil {
		s.timer.Stop()
	}
}

// wait sleeps until something changes, with waiting set. It reports false, at once,
// if the exchange has made no progress for that long since the first call.
func (s *stream) wait(timeout time.Duration, since *time.Duration, waiting *bool) bool {
	now := monotonic.Now()
	*since = cmp.Or(*since, now)
	due := max(*since, s.ex.Progress.Last()) + timeout
	switch {
	case due <= now:
		return false
	case s.timer == nil:
		s.alarm, s.timer = due, time.AfterFunc(due-now, s.ring)
	case s.alarm == 0 || due < s.alarm:
		s.alarm = due
		s.timer.Reset(due - now)
	}
	*waiting = true
	s.changed.Wait()
	*waiting = false
	return true
}

func (s *stream) ring() {
	s.link.mu.Lock()
	defer s.link.mu.Unlock()
	s.alarm = 0
	s.changed.Broadcast()
}
