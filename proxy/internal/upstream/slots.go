package upstream

import (
	"container/list"
	"net/http"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/exchange"
)

// queueWait is how long a request waits for a slot.
const queueWait = time.Second

var errOverloaded = &exchange.Error{
	Status:  http.StatusServiceUnavailable,
	Type:    "connection_limit_reached",
	Message: "too many requests are waiting for this backend",
}

// slots caps a backend's requests in flight, so that a slow one cannot take the
// memory and descriptors of the others. A quarter as many again may queue.
type slots struct {
	mu          sync.Mutex
	limit, used int
	queue       list.List // of chan struct{}, closed to hand over a slot
}

func (s *slots) resize(limit int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.limit = limit
	s.admit()
}

func (s *slots) acquire(ex *exchange.Exchange) error {
	s.mu.Lock()
	switch {
	case s.used < s.limit:
		s.used++
		s.mu.Unlock()
		return nil
	case s.queue.Len() >= max(1, s.limit/4):
		s.mu.Unlock()
		return errOverloaded
	}
	granted := make(chan struct{})
	place := s.queue.PushBack(granted)
	s.mu.Unlock()

	err := await(ex, granted, queueWait, errOverloaded)
	s.mu.Lock()
	defer s.mu.Unlock()
	select {
	case <-granted: // perhaps only just now
		return nil
	default:
		s.queue.Remove(place)
		return err
	}
}

// Release implements [exchange.Resource].
func (s *slots) Release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.used--
	s.admit()
}

func (s *slots) admit() {
	for s.queue.Len() > 0 && s.used < s.limit {
		s.used++
		close(s.queue.Remove(s.queue.Front()).(chan struct{}))
	}
}

// await waits for done. It returns late after timeout, or why the exchange was cancelled.
func await(ex *exchange.Exchange, done <-chan struct{}, timeout time.Duration, late error) error {
	timer := time.NewTimer(timeout)
	defer timer.Stop()
	select {
	case <-done:
		return nil
	case <-timer.C:
		return late
	case <-ex.Context().Done():
		return ex.Err()
	}
}
