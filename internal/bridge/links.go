package bridge

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/sluice/sluice/internal/bridge/internal/link"
)

// maxLinks bounds those with one router. It has more than one only while old ones carry their last connections.
const maxLinks = 16

// links holds a router's open links, by the id of the other end and from the oldest to the newest.
type links struct {
	mu   sync.Mutex
	with map[string][]*link.Link
}

// add holds a link until remove is called.
func (s *links) add(id string, l *link.Link) (remove func()) {
	s.mu.Lock()
	if s.with == nil {
		s.with = map[string][]*link.Link{}
	}
	s.with[id] = append(s.with[id], l)
	surplus := slices.Clone(s.with[id][:max(0, len(s.with[id])-maxLinks)])
	s.mu.Unlock()
	for _, old := range surplus {
		old.Close()
	}
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.with[id] = slices.DeleteFunc(s.with[id], func(other *link.Link) bool { return other == l }); len(s.with[id]) == 0 {
			delete(s.with, id)
		}
	}
}

// to returns the newest usable link with a router, or nil.
func (s *links) to(id string) *link.Link {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range slices.Backward(s.with[id]) {
		if l.Usable() {
			return l
		}
	}
	return nil
}

// of returns the links with the chosen routers.
func (s *links) of(chosen func(id string) bool) (found []*link.Link) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, all := range maps.All(s.with) {
		if chosen(id) {
			found = append(found, all...)
		}
	}
	return found
}

// retire closes each link once all that it was given has arrived.
func (s *links) retire(ctx context.Context) {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	for _, l := range s.of(func(string) bool { return true }) {
		if l.Usable() {
			tasks.Go(func() { l.Retire(ctx, 0) })
		}
	}
}
